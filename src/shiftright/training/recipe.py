"""Every setting of a training run, the presets that fill them in, and their checks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.inputs.kinds import SWITCH, check_named, number, one_of, whole


@dataclass(frozen=True)
class Recipe:
    """A run's settings. The defaults are the base model of "Attention Is All You Need"."""

    # The model, when it is trained from scratch.
    vocabulary: int = 37_000
    width: int = 512
    feed_forward: int = 2048
    heads: int = 8
    encoder_layers: int = 6  # 0 for a decoder-only model
    decoder_layers: int = 6
    norm_first: bool = False
    activation: str = "relu"
    # The budget. Training ends when the first of these is spent.
    minutes: float | None = None
    steps: int | None = 100_000
    epochs: float | None = None
    # Batches.
    batch_tokens: int = 5000
    accumulate: int = 5
    max_length: int = 256
    seed: int = 0
    # Learning.
    optimizer: str = "adamw"
    learning_rate: float = 512**-0.5 * 4000**-0.5
    schedule: str = "inverse-sqrt"
    warmup_steps: int = 4000
    weight_decay: float = 0.0
    clip: float = 0.0
    dropout: float | None = 0.1  # None keeps a checkpoint's own
    dropout_epochs: int = 0  # over which dropout grows from nothing
    label_smoothing: float = 0.1
    shortlist: int = 0  # tokens that a batch scores; 0 for the whole vocabulary
    average: float = 0.05
    # Checks along the way.
    valid_every: int | None = None  # None: after each tenth of the budget
    valid_pairs: int = 3000
    keep_best: str = "bleu"
    save_every: int | None = None  # None: every two minutes
    # Adapters.
    lora_rank: int | None = None  # None: all weights learn
    merge: bool = False  # save a whole model, with the adapters added to its weights


PRESETS = {
    "base": Recipe(),
    "tiny": Recipe(
        vocabulary=6000,
        width=160,
        feed_forward=384,
        heads=5,
        encoder_layers=3,
        decoder_layers=3,
        norm_first=True,
        minutes=15,
        steps=None,
        batch_tokens=2048,
        accumulate=1,
        optimizer="muon",
        learning_rate=5e-3,
        schedule="linear",
        warmup_steps=100,
        weight_decay=0.2,
        clip=1.0,
        dropout=0.2,
        dropout_epochs=6,
        shortlist=1536,
        average=0.1,
    ),
    "fine-tune": Recipe(
        steps=None,
        epochs=1,
        batch_tokens=1024,
        accumulate=1,
        max_length=512,
        learning_rate=2e-4,
        schedule="linear",
        warmup_steps=100,
        clip=1.0,
        dropout=None,
    ),
}
PRESETS["tiny-decoder"] = replace(
    PRESETS["tiny"],
    encoder_layers=0,
    decoder_layers=4,
    activation="silu",
    minutes=5,
    label_smoothing=0.0,
    keep_best="loss",
)

# What changes in fine-tuning's defaults.
_WITH_LORA: dict[str, Any] = {"epochs": 3, "learning_rate": 2e-3}
_WITHOUT_ENCODER: dict[str, Any] = {"max_length": 2048, "label_smoothing": 0.0}
_WITHOUT_TRANSLATION: dict[str, Any] = {
    "label_smoothing": 0.0,
    "keep_best": "loss",
    "valid_pairs": 500,
}
_MIN_BATCHES = 32  # per epoch: a small data set in large batches would get too few updates

BUDGETS = ("minutes", "steps", "epochs")
_NAMES = [field.name for field in fields(Recipe)]
_ARCHITECTURE = _NAMES[: _NAMES.index("minutes")]
_FIXED_ONCE_STARTED = (*_ARCHITECTURE, "batch_tokens", "max_length", "seed", "optimizer", "dropout")
_FIXED_ONCE_STARTED += ("lora_rank", "merge")
_POSITIVE = number("above 0", lambda x: 0 < x < math.inf)
_FROM_ZERO = number("from 0", lambda x: 0 <= x < math.inf)
_FRACTION = number("from 0 to below 1", lambda x: 0 <= x < 1)
_KINDS = {
    "vocabulary": whole(258, 1_000_000),  # every byte, and two special tokens
    "width": whole(4, 16_384),
    "feed_forward": whole(1, 65_536),
    "heads": whole(1, 256),
    "encoder_layers": whole(1, 256),
    "decoder_layers": whole(1, 256),
    "steps": whole(1, 10**12),
    "batch_tokens": whole(1, 10**7),
    "accumulate": whole(1, 10**5),
    "max_length": whole(2, 8192),
    "seed": whole(0, 2**63 - 1),
    "warmup_steps": whole(0, 10**12),
    "dropout_epochs": whole(0, 10**6),
    "shortlist": whole(0, 1_000_000),
    "valid_every": whole(1, 10**12),
    "valid_pairs": whole(1, 10**6),
    "save_every": whole(1, 10**12),
    "lora_rank": whole(1, 1024),
    "merge": SWITCH,
    "norm_first": SWITCH,
    "activation": one_of("relu", "gelu", "silu"),
    "optimizer": one_of("adamw", "muon"),
    "schedule": one_of("linear", "inverse-sqrt", "constant"),
    "keep_best": one_of("bleu", "loss"),
    "minutes": _POSITIVE,
    "epochs": _POSITIVE,
    "learning_rate": _POSITIVE,
    "weight_decay": _FROM_ZERO,
    "clip": _FROM_ZERO,
    "dropout": _FRACTION,
    "label_smoothing": _FRACTION,
    "average": _FRACTION,
}


def new_recipe(preset: str | None, fine_tuning: bool, given: Mapping[str, Any]) -> Recipe:
    preset = ("fine-tune" if fine_tuning else "tiny") if preset is None else preset
    offered = ["fine-tune"] if fine_tuning else ["tiny-decoder", "tiny", "base"]
    if preset not in offered:
        raise ShiftrightError(
            f"{'With' if fine_tuning else 'Without'} a model to fine-tune, the preset must be "
            f"{' or '.join(offered)}, not {preset!r}."
        )
    given = check_settings(given)
    if fine_tuning and (sizes := [name for name in _ARCHITECTURE if name in given]):
        raise ShiftrightError(f"A model that is fine-tuned keeps its {sizes[0]}. Leave it out.")
    if "lora_rank" in given and not fine_tuning:
        raise ShiftrightError("LoRA adapts a trained model. Name one with --model.")
    recipe = replace(PRESETS[preset], **(_WITH_LORA if "lora_rank" in given else {}))
    if not recipe.encoder_layers and (
        "encoder_layers" in given or given.get("norm_first") is False
    ):
        raise ShiftrightError(f"The preset {preset} has no encoder, and its norms come first.")
    recipe = _overridden(recipe, given)
    if recipe.merge and not recipe.lora_rank:
        raise ShiftrightError("--merge adds adapters to the weights, so it needs --lora-rank.")
    if recipe.lora_rank and recipe.optimizer != "adamw":
        raise ShiftrightError("Adapters learn with adamw. Leave --optimizer out.")
    if recipe.width % 2 or recipe.width % recipe.heads or recipe.width > 1024 * recipe.heads:
        raise ShiftrightError(
            f"width must be even, and a multiple of heads up to 1024 times it. "
            f"They are {recipe.width} and {recipe.heads}."
        )
    if not recipe.encoder_layers and recipe.width // recipe.heads % 2:
        raise ShiftrightError(
            "Rotary positions turn pairs of channels: width / heads must be even."
        )
    return recipe


def fitted_to_task(
    recipe: Recipe, given: Mapping[str, Any], has_encoder: bool, translates: bool
) -> Recipe:
    """Adjust fine-tuning's defaults for a decoder-only model, or a task other than translation."""
    defaults = {} if has_encoder else _WITHOUT_ENCODER
    defaults = defaults | ({} if translates else _WITHOUT_TRANSLATION)
    return replace(recipe, **{k: v for k, v in defaults.items() if given.get(k) is None})


def fitted_to_corpus(recipe: Recipe, given: Mapping[str, Any], tokens: int) -> Recipe:
    if given.get("batch_tokens") is not None:
        return recipe
    return replace(recipe, batch_tokens=min(recipe.batch_tokens, -(-tokens // _MIN_BATCHES)))


def resumed_recipe(saved: Recipe, given: Mapping[str, Any]) -> Recipe:
    given = check_settings(given)
    for name in _FIXED_ONCE_STARTED:
        if name in given and given[name] != getattr(saved, name):
            raise ShiftrightError(
                f"This run began with {name} {getattr(saved, name)}, which cannot change to "
                f"{given[name]}. Leave it out, or start a run in another folder."
            )
    return _overridden(saved, given)


def check_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """Check the settings, and return those that have a value."""
    return {
        name: check_named(_KINDS, name, value, "training setting")
        for name, value in given.items()
        if value is not None or name not in _KINDS
    }


def _overridden(recipe: Recipe, given: Mapping[str, Any]) -> Recipe:
    cleared: dict[str, Any] = dict.fromkeys(BUDGETS) if given.keys() & BUDGETS else {}
    return replace(recipe, **{**cleared, **given})
