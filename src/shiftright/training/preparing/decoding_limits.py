"""A checkpoint's limits on its outputs, which a model that learns another task must not keep."""

from collections.abc import Callable, Sequence
from pathlib import Path

from shiftright.checkpoint.folder import read_json
from shiftright.checkpoint.saving import write_json
from shiftright.checkpoint.settings import Settings
from shiftright.training.data.corpus import EncodedExample

_MAX_RULED_OUT = 0.05  # of the targets


def _repeats(labels: list[int], size: int) -> bool:
    runs = [tuple(labels[start : start + size]) for start in range(len(labels) - size + 1)]
    return size > 0 and len(set(runs)) < len(runs)


# Whether a setting's value rules out these labels.
_RULES_OUT: dict[str, Callable[[list[int], int], bool]] = {
    "min_length": lambda labels, least: len(labels) < least,
    "min_new_tokens": lambda labels, least: len(labels) <= least,
    "max_length": lambda labels, most: len(labels) >= most,
    "max_new_tokens": lambda labels, most: len(labels) > most,
    "no_repeat_ngram_size": _repeats,
}


def lift_limits(
    folder: Path, settings: Settings, examples: Sequence[EncodedExample], max_length: int
) -> list[str]:
    """Lift an encoder-decoder's settings that rule out many targets, and return their names."""
    lifted = {}
    for name, rules_out in _RULES_OUT.items():
        if isinstance(value := settings.defaults.get(name), int):
            count = sum(rules_out(labels, value) for _, labels in examples)
            if count > _MAX_RULED_OUT * len(examples):
                lifted[name] = max_length if name.startswith("max") else 0
    if lifted:
        path = folder / "generation_config.json"
        write_json(path, {**(read_json(path) or settings.defaults), **lifted})
    return list(lifted)
