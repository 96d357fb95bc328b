"""Words in capitals within a sentence, as in "I said DO NOT TOUCH it", are like a tag pair."""

from collections.abc import Callable

import regex

from shiftright.translation.casing import CountTokens
from shiftright.translation.passages import Mark, Passage, PassagePart, Role, tidied

OPENING, CLOSING = Mark("", Role.OPEN, "capitals"), Mark("", Role.CLOSE, "capitals")
# Fewer words are mostly abbreviations or keywords, which stay as they are.
_RUN = regex.compile(r"\b\p{Lu}{2,}+(?:['’]\p{Lu}+)?(?:,? \p{Lu}++(?:['’]\p{Lu}+)?){2,30}\b")


def with_capitals_paired(sentence: Passage, count_tokens: CountTokens) -> list[PassagePart]:
    """Put tags around each run of capitals that the model knows better in small letters."""
    parts: list[PassagePart] = []
    for part in sentence:
        if isinstance(part, Mark):
            parts.append(part)
            continue
        position = 0
        for run in _RUN.finditer(part):
            if count_tokens(run[0].lower()) < count_tokens(run[0]):
                parts += [part[position : run.start()], OPENING, run[0], CLOSING]
                position = run.end()
        parts.append(part[position:])
    return tidied(parts)


def with_capitals_restored(translation: Passage, upper: Callable[[str], str]) -> list[PassagePart]:
    parts: list[PassagePart] = []
    is_inside = False
    for part in translation:
        if part in (OPENING, CLOSING):
            is_inside = part == OPENING
        else:
            parts.append(upper(part) if is_inside and isinstance(part, str) else part)
    return tidied(parts)
