"""Moves a person's edits from an old draft to a new one."""

from collections.abc import Container, Sequence
from itertools import accumulate, takewhile
from pathlib import Path
from typing import NamedTuple

from shiftright.documents.updates.drafts import Draft, Kind, unwrapped
from shiftright.documents.updates.edits import Edit
from shiftright.documents.updates.matching import keys_of, match_units
from shiftright.documents.updates.separators import words_of

_CLOSERS = ('"', "'", "|")  # what ends an attribute, a quoted setting or a table's cell
_NEARBY = 40  # units in which a changed sentence's successor is looked for


class Uncertain(Exception):
    """The file must stay as it is, for this reason."""

    def message(self, path: Path) -> str:
        return f"{path} was kept, because {self}. To replace it, delete it or give --overwrite."


class Merged(NamedTuple):
    text: str
    placed: list[Edit]  # in the new draft's units
    dropped: dict[Edit, int | None]  # in the old one's, each with the sentence that took its place
    doubled: list[Edit]  # additions where the source has added too, which may say the same


def merge(old: Draft, edits: Sequence[Edit], new: Draft) -> Merged:
    merger = _Merger(old, new)
    forwards, backwards = (merger.merge(edits, step) for step in (1, -1))
    if forwards.text != backwards.text:  # of two equal sentences, either may be the one that went
        for edit in sorted(forwards.dropped.keys() ^ backwards.dropped.keys()):
            raise merger.uncertainty(edit)
    return forwards


def applied(draft: Draft, edits: Sequence[Edit]) -> str:
    pieces, position = [], 0
    for edit in edits:
        pieces += [draft.text(position, edit.start), edit.text]
        position = edit.end
    return "".join([*pieces, draft.text(position)])


class _Merger:
    def __init__(self, old: Draft, new: Draft) -> None:
        self._old, self._new = old, new
        self._old_keys, self._new_keys = keys_of(old), keys_of(new)
        self._old_leads, self._new_leads = _leads(old), _leads(new)
        self._edits: Sequence[Edit] = ()

    def merge(self, edits: Sequence[Edit], step: int) -> Merged:
        self._edits = edits
        self._matches = match_units(self._old, self._new, self._old_keys, self._new_keys, step)
        self._taken = set(self._matches.values())
        self._unmatched_sources = {
            unwrapped(self._new.sentences[number].source)
            for index, unit in enumerate(self._new.units)
            if index not in self._taken
            for number in unit.sentences
        }
        moves, dropped = [], {}
        for edit in edits:
            start = self._place(edit)
            if start is not None and (moved := self._fitted(edit, start)):
                moves.append((moved, edit))
            elif not edit.is_layout:
                self._check_has_gone(edit)
                dropped[edit] = self._successor(edit)
        doubled = [edit for moved, edit in moves if self._is_doubled(edit, moved)]
        moves += self._other_pieces(moves)
        placed: list[Edit] = []
        for moved, edit in sorted(moves, key=lambda move: move[0][:2]):
            if placed and moved.start < placed[-1].end:
                raise self.uncertainty(edit)
            placed.append(moved)
        return Merged(applied(self._new, placed), placed, dropped, doubled)

    def uncertainty(self, edit: Edit) -> Uncertain:
        earlier = [other for other in self._edits if other < edit]
        above = applied(Draft((), self._old.units[: edit.start]), earlier)
        line = above.count("\n") + 1
        return Uncertain(
            f"it is not certain which part of the changed source its edit in line {line} belongs to"
        )

    def _other_pieces(self, moves: Sequence[tuple[Edit, Edit]]) -> list[tuple[Edit, Edit]]:
        """A corrected sentence goes whole, as its words may be shared out anew over subtitles."""
        covered = {index for moved, _ in moves for index in range(moved.start, moved.end)}
        edits = {
            unit.sentences: edit
            for _, edit in moves
            for unit in self._old.units[edit.start : edit.end]
            if unit.is_prose and not edit.is_layout
        }
        return [
            (Edit(new, new + 1, unit.text), edits[unit.sentences])
            for old, new in self._matches.items()
            if (unit := self._old.units[old]).sentences in edits and new not in covered
        ]

    def _is_doubled(self, edit: Edit, moved: Edit) -> bool:
        if edit.start < edit.end or not words_of(edit.text):
            return False
        before = _count_unmatched(self._old, edit.start, self._matches)
        return _count_unmatched(self._new, moved.start, self._taken) > before

    def _place(self, edit: Edit) -> int | None:
        """Where its units are in the new draft, if they are all still together."""
        indexes = range(edit.start, edit.end)
        if not indexes:
            return self._place_between(edit.start, edit.is_certain)
        leader = next((i for i in indexes if self._old.units[i].is_prose), edit.start)
        if leader not in self._matches:
            return None
        start = self._matches[leader] - (leader - edit.start)
        found = self._new_keys[max(start, 0) : start + len(indexes)]
        return start if found == self._old_keys[edit.start : edit.end] else None

    def _place_between(self, index: int, is_certain: bool) -> int | None:
        """An insertion may hold the markup before it again, so the same must stand there."""
        if index == 0:
            return 0
        if index - 1 in self._matches:
            return self._matches[index - 1] + 1
        if is_certain and (start := self._matches.get(index)):
            is_prose = self._old.units[index - 1].is_prose and self._new.units[start - 1].is_prose
            if is_prose or self._old_keys[index - 1] == self._new_keys[start - 1]:
                return start
        return None

    def _fitted(self, edit: Edit, start: int) -> Edit | None:
        """A paragraph may have become a list's item, or a table's cell."""
        moved = edit._replace(start=start, end=start + edit.end - edit.start)
        if moved.start == moved.end:
            return moved
        old, new = self._old.text(edit.start, edit.end), self._new.text(moved.start, moved.end)
        lead = self._new_leads[start]
        is_same_lead = lead == self._old_leads[edit.start]
        if edit.is_layout:
            return moved if is_same_lead and old == new else None
        if is_same_lead or not self._old.units[edit.start].is_prose:
            return moved
        closer, old_closer = lead.rstrip()[-1:], self._old_leads[edit.start].rstrip()[-1:]
        if closer != old_closer and closer in _CLOSERS and closer in edit.text:
            raise self.uncertainty(edit)
        is_one_sentence = edit.is_certain and edit.end - edit.start == 1
        return moved._replace(text=unwrapped(edit.text)) if is_one_sentence else moved

    def _check_has_gone(self, edit: Edit) -> None:
        """An edit may only be dropped if all that it was about has changed, or was deleted."""
        if edit.start == edit.end or not edit.is_certain:
            raise self.uncertainty(edit)
        units = self._old.units[edit.start : edit.end]
        has_prose = any(unit.is_prose for unit in units)
        for index, unit in enumerate(units, edit.start):
            sources = {unwrapped(self._old.sentences[number].source) for number in unit.sentences}
            counts = unit.is_prose if has_prose else bool(words_of(unit.text))
            if (counts and index in self._matches) or sources & self._unmatched_sources:
                raise self.uncertainty(edit)

    def _successor(self, edit: Edit) -> int | None:
        """The new sentence nearby that has most of the old one's words, if any has half."""
        words = set(words_of(self._old.source(edit.start, edit.end)))
        before = range(edit.start - 1, max(edit.start - _NEARBY, -1), -1)
        start = next((self._matches[i] for i in before if i in self._matches), 0)
        shared = {
            number: len(words.intersection(words_of(self._new.sentences[number].source)))
            for index, unit in enumerate(self._new.units[start : start + _NEARBY], start)
            if index not in self._taken
            for number in unit.sentences
        }
        best = max(shared, key=lambda number: shared[number], default=None)
        return best if best is not None and 2 * shared[best] >= len(words) > 0 else None


def _count_unmatched(draft: Draft, index: int, matched: Container[int]) -> int:
    """The sentences near a place, up to the first on each side that is in both drafts."""
    count = 0
    for side in range(index - 1, -1, -1), range(index, len(draft.units)):
        prose = (i for i in side[:_NEARBY] if draft.units[i].is_prose)
        count += sum(1 for _ in takewhile(lambda i: i not in matched, prose))
    return count


def _leads(draft: Draft) -> list[str]:
    """For each unit, the markup that starts its paragraph's first line, such as a bullet."""
    starts = accumulate(
        draft.units,
        lambda lead, unit: unit.text.rpartition("\n")[2] if unit.kind is Kind.BETWEEN else lead,
        initial="",
    )
    return list(starts)
