"""Which translation of a sentence counts, where an update knows several.

First comes a correction in the file, then the caller's memory, then what the model made earlier,
and last a correction that has lost its place.
"""

from collections.abc import Iterable, Mapping

from shiftright.translation.memory import Match, Memory
from shiftright.translation.passages import Mark, Passage, Role, unfused
from shiftright.translation.translator import Translator


def is_remembered(translator: Translator, source: str) -> bool:
    """Whether the translator's own memory has a translation."""
    memory = translator.memory
    return bool(memory and (match := memory.match([source])) and match.passage)


def falling_back_on(translator: Translator, pairs: Mapping[str, str]) -> Translator:
    """Like `remembering`, except that the translator's own memory comes first."""
    wanted = {s: text for s, text in pairs.items() if not is_remembered(translator, s)}
    return translator.remembering(wanted) if wanted else translator


def keeping_apart(translator: Translator, neighbours: Iterable[tuple[str, str]]) -> Translator:
    """A match for a whole paragraph would take the place of a corrected sentence in it."""
    if translator.memory is None:
        return translator
    memory = _Apart(translator, [letters_of(one + other) for one, other in neighbours])
    return translator.with_memory(memory)


def letters_of(text: str) -> str:
    """A format adds escapes, line breaks and access keys to a sentence."""
    return "".join(filter(str.isalnum, text))


class _Apart(Memory):
    def __init__(self, translator: Translator, joints: list[str]) -> None:
        super().__init__({}, translator.languages, translator.memory)
        self._joints = joints

    def match(self, passage: Passage) -> Match | None:
        if (match := super().match(passage)) is None:
            return None
        letters = letters_of("".join(map(_as_written, unfused(passage))))
        return None if any(joint in letters for joint in self._joints) else match


def _as_written(part: str | Mark) -> str:
    if isinstance(part, str):
        return part
    is_timing = part.role is Role.SEAM and "\n" in part.raw
    return part.name if part.role is Role.TERM else "" if is_timing else part.raw
