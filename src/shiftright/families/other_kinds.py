"""Kinds of model that are well known and do not run here, so that a refusal can say what it is."""

from collections.abc import Mapping
from typing import Any

from shiftright.errors import ShiftrightError

_EXPERT_COUNTS = (
    "num_local_experts",
    "num_experts",
    "n_routed_experts",
    "moe_num_experts",
    "num_experts_per_tok",
)
_ENCODERS = {"canine", "electra", "esm", "funnel", "layoutlm", "longformer", "mpnet", "xlm"}
_ENCODER_CLASSES = ("ForMaskedLM", "EncoderModel")


def refuse_other_kinds(config: Mapping[str, Any], has_family: bool) -> None:
    """Refuse a mixture of experts or an encoder-only model, and say which it is.

    A type that has a family is dense, whatever stray keys its config has.
    """
    model_type = str(config.get("model_type"))
    if not has_family and _has_experts(config):
        raise ShiftrightError(
            f"This {model_type} model is a mixture of experts, which is not supported. "
            "Choose a dense model, such as Qwen/Qwen3-4B."
        )
    if _is_encoder(model_type, config.get("architectures")):
        raise ShiftrightError(
            f"This {model_type} model is encoder-only: it classifies or embeds text, and has no "
            "decoder to write any. Choose one that generates text, such as google/flan-t5-small."
        )
    if config.get("use_bidirectional_attention") is True:
        raise ShiftrightError(
            f"This {model_type} model is encoder-only: it attends both ways to embed text, and "
            "cannot write any. Choose one that generates text, such as google/gemma-3-270m-it."
        )


def _has_experts(config: Mapping[str, Any]) -> bool:
    text = config.get("text_config")
    counts = [config.get(key) for key in _EXPERT_COUNTS]
    return (
        any(type(count) is int and count > 1 for count in counts)
        or "moe" in str(config.get("model_type")).replace("-", "_").split("_")
        or (isinstance(text, Mapping) and _has_experts(text))
    )


def _is_encoder(model_type: str, classes: object) -> bool:
    names = list(map(str, classes)) if isinstance(classes, list) else []
    if any(name.endswith(_ENCODER_CLASSES) for name in names):
        return True
    is_bert = "bert" in model_type and not model_type.endswith(("decoder", "generation"))
    return (is_bert and "hubert" not in model_type) or model_type in _ENCODERS
