"""Gives each unit of a new source its translation. Documents and catalogs share this.

A person's unit comes first, then the memory, what the model made earlier, a correction that has
lost its place, and last the model.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from shiftright.documents.translating import member_name
from shiftright.documents.update.align import align, matches, with_neighbours
from shiftright.documents.update.checks import fits
from shiftright.documents.update.cutting import joined_unit, units_of
from shiftright.documents.update.judging import is_rather_for, is_translation
from shiftright.documents.update.refitting import refitted, spaced_like
from shiftright.documents.update.units import (
    Removed,
    Snapshot,
    SourceFile,
    Unit,
    UnitGroup,
    UnitState,
    ambiguous_edit,
)
from shiftright.documents.update.wording import (
    flat,
    marks_of,
    own_words,
    plain,
    source_key,
    trimmed,
)
from shiftright.translation.memory import TranslationMemory
from shiftright.translation.passages import Passage, Role, joined
from shiftright.translation.pipeline import Translated
from shiftright.translation.records import Place, excerpt
from shiftright.translation.segments import TextSegment
from shiftright.translation.translator import Translator

BOTH_CHANGED = "has changed, and so has its translation. Check that they agree"
BOTH_ADDED = "is new, and so is the text that was taken for its translation. Check that they agree"


class Merger:
    """Fills one file's units. `displaced` are corrections whose sentences have left their place."""

    def __init__(
        self,
        translator: Translator,
        file: SourceFile,
        old: Snapshot,
        displaced: Mapping[str, str],
        keeps_model: bool,
    ) -> None:
        self.translator, self.file, self.old = translator, file, old
        self.displaced, self.keeps_model = displaced, keeps_model
        self.missing: dict[Unit, Place] = {}  # for the model or the memory
        self.removed: list[Removed] = []
        self.saved: list[Removed] = []  # corrections that stay in the file, for another source
        self._candidates: dict[Unit, Unit] = {}  # a person's, unless the model writes the same
        self._displaced_memory = TranslationMemory(displaced, file.languages)
        units = [unit for block in old.blocks for unit in block.units]
        self._machine = {unit.key: unit for unit in units if unit.state is UnitState.MACHINE}
        self._peoples = {unit.key for unit in units if unit.state is not UnitState.MACHINE}
        wholes = (unit.key for unit in units if unit.is_joined or unit.author == "memory")
        self._wholes = sorted({*wholes, *(source_key([source]) for source in displaced)})

    def block(self, passage: Passage, line: int, member: str = "", note: str = "") -> UnitGroup:
        """Cut a passage of the new source into units, which have no translation yet."""
        place = Place(member_name(self.file.name, member), line, note)
        pipeline = self.translator.pipeline
        units = self._units(replace(pipeline, memory=None).segments(passage, place), line)
        if pipeline.memory and self._peoples.isdisjoint(unit.key for unit in units):
            units = self._units(pipeline.segments(passage, place), line)
        elif pipeline.memory:  # a match for the whole would take a correction's place
            for unit in units:
                unit.source = unit.source._replace(
                    match=pipeline.memory.match(unit.source.sentence)
                )
        for unit in units:
            if unit.author != "nobody":
                self.missing[unit] = Place(place.name, line + unit.line)
        return UnitGroup(units, member=member, line=line)

    def merge(self, regions: Sequence[tuple[Sequence[UnitGroup], Sequence[UnitGroup]]]) -> None:
        """Reuse old translations. Each region has old blocks and the new ones that they became."""
        sides = [(_sourced(olds), _sourced(news)) for olds, news in regions]
        partners: dict[Unit, Unit] = {}  # from old to new
        for olds, news in sides:
            pairs = matches([unit.key for unit in olds], [unit.key for unit in news])
            partners |= {olds[i]: news[j] for i, j in pairs}
        taken, waiting = set(partners.values()), defaultdict[str, deque[Unit]](deque)
        for new in (unit for _, news in sides for unit in news if unit not in taken):
            waiting[new.key].append(new)
        for old in (unit for olds, _ in sides for unit in olds if unit not in partners):
            if waiting[old.key]:  # it has moved
                partners[old] = waiting[old.key].popleft()
        earlier = {new: old for old, new in partners.items()}
        for new in (unit for _, news in sides for unit in news):
            self._reuse(earlier.get(new), new)
        homes = {unit: block for _, news in regions for block in news for unit in block.units}
        unmatched = {key for key, news in waiting.items() if news}
        for olds, news in sides:
            gone = [unit for unit in olds if unit not in partners]
            come = [unit for unit in news if unit not in earlier]
            self._resolve_changed(gone, come, partners, homes, unmatched)
        for old_blocks, new_blocks in regions:
            for block in old_blocks:
                self._place_additions(block, new_blocks, partners, homes)

    def offer(self, candidate: Unit, new: Unit, warning: str) -> None:
        """Take a person's text for a new source, and flag it."""
        own = replace(
            candidate, source=new.source, state=UnitState.STALE, author="person", line=new.line
        )
        own.translation = spaced_like(new.source, candidate.translation)
        own.warnings, own.is_new = (warning,), True
        self._candidates[new] = own
        if new not in self.missing:
            self._prefer_persons_text(new)

    def is_for_new_source(self, old: Unit, source: Passage) -> bool:
        """Whether a person wrote their edit for the new source, when both have changed."""
        text, file = old.translation.sentence, self.file
        if fits(old.source.sentence, text, file) and not fits(source, text, file):
            return False
        texts = plain(text), plain(own_words(old.source.sentence)), plain(own_words(source))
        if old.is_joined:  # a part of it may be for a sentence that has not changed
            return is_rather_for(self.translator, texts[0], texts[2], texts[1])
        return not is_rather_for(self.translator, *texts)

    def translates(self, text: Passage, source: Passage) -> bool:
        """Whether text that a person has added is a translation of what the source has added."""
        texts = plain(text), plain(own_words(source))
        return fits(source, text, self.file) and is_translation(self.translator, *texts)

    def drop(self, unit: Unit) -> None:
        """Let a unit leave the file. A person's text in it is saved."""
        source, text = unit.texts
        if unit.author == "person":
            self.removed.append(Removed(source, text, unit.is_correction))
        elif unit.state is UnitState.EDITED:  # only its markup, perhaps around the sentence
            self.removed.append(Removed(source, joined(trimmed(unit.translation.parts).sentence)))

    def finish(self, translations: Iterator[Translated]) -> None:
        """Take a translation for each missing unit."""
        for unit in self.missing:
            _, passage, record = next(translations)
            assert record is not None
            unit.translation = unit.source._replace(sentence=flat(passage))
            unit.author, unit.is_new = "memory" if record.is_reused else "model", True
            unit.confidence, unit.alternatives = record.confidence, record.alternatives
            unit.warnings = record.warnings
            self._prefer_persons_text(unit)

    def _prefer_persons_text(self, unit: Unit) -> None:
        own = self._candidates.get(unit)
        if own and plain(own.translation.sentence) != plain(unit.translation.sentence):
            unit.become(replace(own, alternatives=(unit.texts[1],)))

    def _units(self, placed: Iterable[tuple[TextSegment, Place]], line: int) -> list[Unit]:
        units = units_of(placed, line)
        return list(self._with_wholes(units)) if self._wholes else units

    def _with_wholes(self, units: list[Unit]) -> Iterator[Unit]:
        """Join the sentences that have one translation."""
        start = 0
        while start < len(units):
            longest, size = units[start], 1
            for end in range(start + 1, len(units) + 1):
                whole = units[start] if end == start + 1 else joined_unit(units[start:end])
                at = bisect_left(self._wholes, whole.key)
                if at == len(self._wholes) or not self._wholes[at].startswith(whole.key):
                    break
                is_known = whole.key in self._peoples or whole.key in self._machine
                if self._wholes[at] == whole.key and (is_known or self._displaced_unit(whole)):
                    longest, size = whole, end - start
            yield longest
            start += size

    def _reuse(self, old: Unit | None, new: Unit) -> None:
        if old is None or old.state is UnitState.MACHINE:
            if new.author == "nobody" or (new.source.match and new.source.match.passage):
                return
            history = old.history if old else ()
            old = old or self._machine.get(new.key)
            if not (old and self._is_reusable(old, new)):
                old = self._displaced_unit(new)
            if not old:
                new.history = history
        if old:
            self.missing.pop(new, None)
            text = refitted(old, new.source, self.removed)
            new.become(
                replace(old, source=new.source, translation=text, line=new.line, is_new=False)
            )

    def _is_reusable(self, old: Unit, new: Unit) -> bool:
        is_same = self.keeps_model and _steering(old) == _steering(new)
        return is_same or old.author == "memory"

    def _displaced_unit(self, new: Unit) -> Unit | None:
        match = self._displaced_memory.match(new.source.sentence) if self.displaced else None
        if not (match and match.passage):
            return None
        translation = new.source._replace(sentence=flat(match.passage))
        return Unit(new.source, translation, UnitState.EDITED, "person")

    def _resolve_changed(
        self,
        gone: list[Unit],
        come: list[Unit],
        partners: dict[Unit, Unit],
        homes: Mapping[Unit, UnitGroup],
        unmatched: set[str],
    ) -> None:
        """Decide on the units whose source has changed or gone."""
        olds = [plain(own_words(unit.source.sentence)) for unit in gone]
        news = [plain(own_words(unit.source.sentence)) for unit in come]
        regions = {
            i: one for one in with_neighbours(align(olds, news), olds, news) for i in one.old
        }
        for index, old in enumerate(gone):
            successors = [come[j] for j in regions[index].new]
            is_written = old.author == "person" and bool(old.translation.sentence)
            for new in successors:
                new.history = old.with_own_history
                new.earlier = plain(old.translation.sentence) if old.author == "model" else ""
            may_be_for_new = is_written and old.is_new and len(regions[index].old) == 1
            if may_be_for_new and successors and _are_neighbours(successors, homes):
                whole = joined_unit(successors) if successors[1:] else successors[0]
                if self.is_for_new_source(old, whole.source.sentence):
                    partners[old] = new = self.join(successors, homes[successors[0]])
                    text = refitted(old, new.source, self.removed)
                    self.offer(replace(old, translation=text), new, BOTH_CHANGED)
                    continue
            is_entangled = old.is_joined and old.state is UnitState.EDITED
            if is_entangled and any(key in old.key for key in unmatched):
                raise ambiguous_edit(old.texts[1])
            if old.translation.sentence or successors:
                self.drop(old)
            if is_written and successors:
                successors[0].replaced = old.texts[1]

    def join(self, units: list[Unit], block: UnitGroup) -> Unit:
        """Make one unit of neighbours in a new block."""
        first, units = units[0], list(units)
        if units[1:]:
            first.become(joined_unit(units))
            for unit in units[1:]:
                self.missing.pop(unit, None)
                block.units.remove(unit)
        return first

    def _place_additions(
        self,
        block: UnitGroup,
        news: Sequence[UnitGroup],
        partners: Mapping[Unit, Unit],
        homes: dict[Unit, UnitGroup],
    ) -> None:
        """Put each sentence that a person has added beside its old neighbour."""
        placed = dict(partners)
        for index, added in enumerate(block.units):
            if added.source.parts:
                continue
            neighbours = [(one, True) for one in reversed(block.units[:index])]
            neighbours += [(one, False) for one in block.units[index:]]
            anchors = ((placed[one], is_before) for one, is_before in neighbours if one in placed)
            anchor, follows = next(anchors, (None, False))
            if anchor is None and not news:
                self.drop(added)
                continue
            home = homes[anchor] if anchor else news[0]
            at = home.units.index(anchor) + follows if anchor else len(home.units)
            other_side = at if follows else at - 1
            rival = home.units[other_side] if anchor and 0 <= other_side < len(home.units) else None
            if rival and added.is_new and rival in self.missing and rival not in placed.values():
                if self.translates(added.translation.sentence, rival.source.sentence):
                    self.offer(added, rival, BOTH_ADDED)
                    placed[added] = rival
                    continue
                self.warn_of_double(added.texts[1])
            home.units.insert(at, added)
            placed[added], homes[added] = added, home

    def warn_of_double(self, text: str) -> None:
        self.translator.warn(
            f"{self.file.name}: {excerpt(text)!r} was added to the translation, and new text from "
            "the source now stands beside it. Check that they do not say the same."
        )


def _steering(unit: Unit) -> list[tuple[str, int | None]]:
    """Return the glossary's terms and a plural's count, which are part of what the model read."""
    marks = marks_of(unit.source.sentence)
    terms = [(mark.raw, mark.example) for mark in marks if mark.role is Role.TERM]
    return terms + [("", mark.example) for mark in marks if mark.example is not None]


def _sourced(blocks: Iterable[UnitGroup]) -> list[Unit]:
    return [unit for block in blocks for unit in block.units if unit.source.parts]


def _are_neighbours(units: Sequence[Unit], homes: Mapping[Unit, UnitGroup]) -> bool:
    own = homes[units[0]].units
    return own[(start := own.index(units[0])) : start + len(units)] == list(units)
