"""Word errors and segment starts, against a recording's true text and times."""

import json
from collections.abc import Callable
from functools import cache

from rapidfuzz.distance import Levenshtein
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


def normalized_words(language: str, text: str) -> list[str]:
    return _normalizer(language)(text).split()


def word_edits(true: list[str], heard: list[str]) -> int:
    """Count the words to change, drop or add."""
    return Levenshtein.distance(true, heard)


def word_errors(speech: Speech, text: str) -> float:
    """Return the word edits as a share of the true words."""
    true, heard = (normalized_words(speech.language, one) for one in (speech.text, text))
    return word_edits(true, heard) / len(true)


def starts_found(speech: Speech, starts: list[float], within: float = 0.5) -> float:
    """The share of the prompts that a segment starts with."""
    found = [any(abs(one - prompt.start) <= within for one in starts) for prompt in speech.prompts]
    return sum(found) / len(found)
