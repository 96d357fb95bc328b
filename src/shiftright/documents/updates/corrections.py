"""Reads edits as corrections: pairs of a source and its wording, as a translation memory holds."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from shiftright.documents.updates.drafts import Draft, Kind, Sentence, unwrapped
from shiftright.documents.updates.edits import Edit


class Correction(NamedTuple):
    sentences: tuple[int, ...]  # several, if the person has joined or reordered them
    source: str
    translation: str  # empty if the person has removed it


def corrections_in(
    draft: Draft, edits: Sequence[Edit], unescape: Callable[[str, str], str]
) -> list[Correction]:
    """Edits to markup are none, nor are those that reach over several paragraphs."""
    corrections = []
    for start, end, own in _groups(draft, [edit for edit in edits if not edit.is_layout]):
        text = _wording(draft, start, end, own)
        if text is not None and text != _wording(draft, start, end, []):
            numbers = dict.fromkeys(n for unit in draft.units[start:end] for n in unit.sentences)
            source = draft.source(start, end)
            corrections.append(Correction(tuple(numbers), source, unescape(text, source)))
    return corrections


def corrected(sentences: Sequence[Sentence], corrections: Sequence[Correction]) -> list[Sentence]:
    """The sentences as they now stand. What a person has written needs no review."""
    replaced: dict[int, Sentence | None] = {}
    for numbers, source, translation in corrections:
        replaced |= dict.fromkeys(numbers)
        if translation and numbers:
            first = sentences[numbers[0]]
            replaced[numbers[0]] = Sentence(first.member, first.line, source, translation)
    return [now for n, sentence in enumerate(sentences) if (now := replaced.get(n, sentence))]


def _groups(draft: Draft, edits: Sequence[Edit]) -> Iterator[tuple[int, int, list[Edit]]]:
    """Ranges of units that hold whole sentences, each with its edits."""
    firsts: dict[int, int] = {}
    lasts: dict[int, int] = {}
    for index, unit in enumerate(draft.units):
        for number in unit.sentences:
            firsts.setdefault(number, index)
            lasts[number] = index + 1
    start, end, own = 0, 0, list[Edit]()
    for edit in edits:
        numbers = [n for unit in draft.units[edit.start : edit.end] for n in unit.sentences]
        if not numbers:
            continue
        first = min(edit.start, *(firsts[number] for number in numbers))
        if own and first >= end:
            yield start, end, own
            own = []
        start = start if own else first
        end = max(end, edit.end, *(lasts[number] for number in numbers))
        own.append(edit)
    if own:
        yield start, end, own


def _wording(draft: Draft, start: int, end: int, edits: Sequence[Edit]) -> str | None:
    def unedited(first: int, last: int) -> str:
        units = draft.units[first:last]
        return "".join(" " if unit.kind is Kind.BETWEEN else unit.text for unit in units)

    pieces, position = [], start
    for edit in edits:
        units = draft.units[edit.start : edit.end]
        prose = [index for index, unit in enumerate(units) if unit.is_prose]
        edges = [*units[: prose[0]], *units[prose[-1] + 1 :]]
        has_blocks = any(unit.kind is Kind.BETWEEN for unit in units[prose[0] : prose[-1]])
        has_markup = any(unit.text.strip() for unit in edges)
        if not edit.is_certain or (edit.text.strip() and (has_blocks or has_markup)):
            return None
        pieces += [unedited(position, edit.start), edit.text]
        position = edit.end
    return unwrapped("".join([*pieces, unedited(position, end)]))
