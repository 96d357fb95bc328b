"""The small models that share a family's vocabulary, and so can draft for its larger ones."""

from typing import NamedTuple

_PADDING = 512  # rows by which heads for the same vocabulary may differ


class Sibling(NamedTuple):
    name: str
    model_types: tuple[str, ...]
    vocabulary: int
    weights: float


_SIBLINGS = (
    Sibling("HuggingFaceTB/SmolLM2-135M-Instruct", ("llama",), 49_152, 135e6),
    Sibling("meta-llama/Llama-3.2-1B-Instruct", ("llama",), 128_256, 1240e6),
    Sibling("Qwen/Qwen2.5-0.5B-Instruct", ("qwen2",), 151_936, 490e6),
    Sibling("Qwen/Qwen3-0.6B", ("qwen3",), 151_936, 600e6),
    Sibling("google/gemma-3-270m-it", ("gemma3", "gemma3_text"), 262_144, 270e6),
    Sibling("openai-community/gpt2", ("gpt2",), 50_257, 124e6),
)


def find_sibling(model_type: str, vocabulary: int) -> Sibling | None:
    """Find a small model to draft with, by config, so that a fine-tuned copy has one too."""
    for sibling in _SIBLINGS:
        if model_type in sibling.model_types and abs(vocabulary - sibling.vocabulary) <= _PADDING:
            return sibling
    return None
