"""The text model inside a multimodal Gemma 3 checkpoint. Its vision tower is never read."""

from dataclasses import replace

from shiftright.families import gemma3_text
from shiftright.families.family import Architecture, Config

TOKENIZERS = gemma3_text.TOKENIZERS


def describe(config: Config) -> Architecture:
    tying = {"tie_word_embeddings": config.get("tie_word_embeddings", bool, True)}
    architecture = gemma3_text.describe(Config(config.get("text_config", dict, {}) | tying))
    return replace(
        architecture,
        optional_prefix="language_model.model.",
        other_prefixes=("model.language_model.", "language_model.", "model."),
        unread_parts=("vision_tower.", "multi_modal_projector."),
    )
