"""Word errors and segment starts, against a recording's true text and times."""

import json
from collections.abc import Callable
from functools import cache

import numpy as np
from speech_recordings import Speech

WHISPER = "openai/whisper-base"


@cache
def _normalizer(language: str) -> Callable[[str], str]:
    """Whisper's own, which its paper scores with."""
    from huggingface_hub import hf_hub_download
    from transformers.models.whisper import english_normalizer

    if language != "en":
        return english_normalizer.BasicTextNormalizer(remove_diacritics=True)
    with open(hf_hub_download(WHISPER, "normalizer.json"), encoding="utf-8") as spellings:
        return english_normalizer.EnglishTextNormalizer(json.load(spellings))


def word_errors(speech: Speech, text: str) -> float:
    """The words to change, drop or add, as a share of the true ones."""
    true, heard = (_normalizer(speech.language)(one).split() for one in (speech.text, text))
    heard, places = np.array(heard, dtype=str), np.arange(len(heard) + 1)
    distances = places
    for count, word in enumerate(true, 1):
        row = np.minimum(distances[1:] + 1, distances[:-1] + (heard != word))
        distances = np.minimum.accumulate(np.append(count, row) - places) + places  # additions
    return distances[-1] / len(true)


def starts_found(speech: Speech, starts: list[float], within: float = 0.5) -> float:
    """The share of the prompts that a segment starts with."""
    found = [any(abs(one - prompt.start) <= within for one in starts) for prompt in speech.prompts]
    return sum(found) / len(found)
