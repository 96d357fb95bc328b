"""Small changes to a source that keep its meaning, and often stop a copy or a hallucination."""

import re
from enum import Enum, auto

from shiftright.tokenization.scripts import width

_QUOTES = '"“”„«»「」'


class Perturbation(Enum):
    NONE = auto()
    QUOTES = auto()
    DASH = auto()  # as in a dialogue
    NO_STOP = auto()

    def applies_to(self, sentence: str) -> bool:
        if self is Perturbation.QUOTES:
            return not any(sign in sentence for sign in _QUOTES)
        return self is not Perturbation.NO_STOP or bool(re.search(r"\w[.。]$", sentence))

    def apply(self, sentence: str) -> str:
        if self is Perturbation.QUOTES:
            return f'"{sentence}"'
        if self is Perturbation.DASH:
            return f"- {sentence}"
        return (sentence.rstrip(".。") or sentence) if self is Perturbation.NO_STOP else sentence

    def undo(self, translation: str) -> str:
        if self is Perturbation.QUOTES:
            bare = re.sub(rf"«\s|\s»|[{_QUOTES}]", "", translation)
            return re.sub(r"(?<=[.!?])\.$", "", bare) if not bare.endswith("...") else bare
        if self is Perturbation.DASH:
            return translation.lstrip("-–—― ")
        if self is Perturbation.NO_STOP and translation[-1:].isalnum():
            is_wide = width(translation[-1]) == 2 and " " not in translation
            return translation + ("。" if is_wide else ".")
        return translation
