"""Updates a catalog by its keys. A message whose source has not changed keeps its bytes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from shiftright.documents.formats import BILINGUAL
from shiftright.documents.formats.catalogs import CatalogFile, CatalogMessage
from shiftright.documents.formats.document import Slot
from shiftright.documents.update.catalog_edits import (
    history_of,
    read_translation,
    rendering_of,
    source_passage,
    whole_block,
)
from shiftright.documents.update.catalog_keys import match_keys
from shiftright.documents.update.checks import fits
from shiftright.documents.update.cutting import translated
from shiftright.documents.update.history import short_digest
from shiftright.documents.update.merge import BOTH_ADDED, BOTH_CHANGED, Merger
from shiftright.documents.update.units import (
    EARLIER_WORDING,
    Removed,
    Snapshot,
    Unit,
    UnitGroup,
    UnitState,
)
from shiftright.documents.update.wording import as_passage, plain
from shiftright.translation.markup.matching import UnusableTranslation
from shiftright.translation.passages import Passage, joined
from shiftright.translation.segments import TextSegment


class CatalogUpdate:
    """Call `plan` once the old snapshot holds the edits, and `write` when no unit is missing."""

    def __init__(
        self, merger: Merger, source: str, present: CatalogFile | None, adopts: bool
    ) -> None:
        self.merger, self._present, self._adopts = merger, present, adopts
        file = merger.file
        self._file, self._old = file, merger.old
        context = replace(file.context, remembers=merger.translator.remembers)
        self._source = CatalogFile(source, file.format, file.name, context)
        self._wanted, self._found = self._source.messages, present.messages if present else {}
        self._is_in_place = present is not None and present.text == source
        self._olds = {block.key: block for block in self._old.blocks}
        self._match = match_keys(self._old, self._source, present)
        self._settled: dict[str, tuple[UnitGroup, Passage]] = {}  # their wording is known
        self._doubted: list[str] = []  # those of them that may be the model's after all
        self._rendered: defaultdict[str, list[tuple[UnitGroup, Passage]]] = defaultdict(list)
        self._outdated: set[str] = set()
        self._staying: set[UnitGroup] = set()  # old ones
        self.problems = list(self._match.unmatched_lists.values())  # which leave it out of date

    def plan(self) -> None:
        """Decide on each message, which leaves the units of some missing."""
        for key in self._wanted:
            if key not in self._match.untouched:
                self._decide(key)
        old, values = self._old, self._source.constants
        self._outdated |= {key for key, was in old.constants.items() if values.get(key, was) != was}
        if self._file.format == "po":  # the header, whose key is empty, is its translators'
            self._outdated.discard("")
        deleted = {*self._olds, *old.constants} - {*self._wanted, *values}
        # A file that nobody has edited is written anew, and so follows the source's comments too.
        present = self._with_new_sources(self._present) if self._present and old.is_edited else None
        changes = self._outdated, deleted, self._match.unmatched_lists
        self._document = self._source.filled(present, *changes)
        slots = [slot for slot in self._document.slots if slot.key not in self._settled]
        for key in self._doubted:
            _, entry, catalog = self._wanted[key]
            slots += (one for one in catalog.keyed(entry, catalog.slots(entry)) if one.key == key)
        for slot in slots:
            self._rendered[slot.key] += [
                (self.merger.block(p, slot.line, note=slot.note), p) for p in slot.passages
            ]
        others = (b for b in old.blocks if b not in self._staying and not b.is_verbatim)
        by_sentence = {block for block in others if block.key not in self._match.untouched}
        regions = []
        for key, own in self._rendered.items():
            olds = by_sentence.intersection([self._match.predecessors.get(key)])
            by_sentence -= olds
            regions.append(([*olds], [block for block, _ in own]))
        self.merger.merge([*regions, ([b for b in old.blocks if b in by_sentence], [])])

    def write(self) -> tuple[bytes | None, Snapshot]:
        """Return the new file, or None if it stays as it is, and its snapshot."""
        passages = {key: [translated(*pair) for pair in own] for key, own in self._rendered.items()}
        remaining = {key: iter(own) for key, own in passages.items()}
        translations = (
            passage if slot.key in self._settled else next(remaining[slot.key])
            for slot in self._document.slots
            for passage in slot.passages
        )
        text = self._document.render(translations)
        keys = (key for key in self._wanted if key not in self._match.untouched)
        blocks = [self._final_block(key, passages.get(key, [])) for key in keys]
        if written := read_translation(text, self._file):
            written = written.edited(self._rewritings(written))
            if self._file.format in BILINGUAL:
                written = written.edited(self._markings(written, blocks))
            text = written.text
        for block in blocks:
            if written and (found := written.messages.get(block.key)):
                block.wording, block.is_fuzzy = found.text, found.is_fuzzy
        blocks += [block for block in self._old.blocks if block.key in self._match.untouched]
        if self._present and self._old.has_peoples_text:
            self.merger.removed += self._lost(self._present, written, blocks)
        snapshot = Snapshot(blocks, rendering=rendering_of(text), is_edited=self._old.is_edited)
        snapshot.notes = sorted(set(map(short_digest, self._source.catalog.notes())))
        extras = written.messages.items() if written else ()
        snapshot.unsourced = [
            short_digest(key, one.text) for key, one in extras if key not in self._wanted
        ]
        snapshot.constants = self._source.constants
        snapshot.lists = {name: len(items) for name, items in self._source.lists.items()}
        snapshot.lists |= {
            name: self._old.lists.get(name, -1) for name in self._match.unmatched_lists
        }
        return None if self._present and text == self._present.text else text.encode(), snapshot

    def _decide(self, key: str) -> None:
        message, found, given = self._wanted[key], self._found.get(key), self._given.get(key)
        old = self._match.predecessors.get(key)
        if key in self._match.mirrored and found:
            if same := self._match.mirrored[key]:
                self._keep(key, same, found.passage)
            else:
                self._take(key, found, UnitState.STALE, BOTH_ADDED)
        elif given and (found is None or (old and given.text != old.given)):
            self._outdated.add(key)
            block = whole_block(key, message.passage, given, UnitState.MACHINE, "memory")
            self._settled[key] = block, given.passage
        elif found and key not in self._olds and old is None:
            self._decide_unknown(key, found)
        elif old and old.source == message.text and (passage := self._wording_to_keep(key, old)):
            if key != old.key:
                self._outdated.add(key)
            self._keep(key, old, passage)
        elif not (old and old.source != message.text and self._keeps_for_new_source(key, old)):
            self._outdated.add(key)
            if not (old and old.source == message.text and not old.is_absent):
                self._reuse_whole(key)

    def _decide_unknown(self, key: str, found: CatalogMessage) -> None:
        """Decide on a translation that no snapshot knows."""
        message = self._wanted[key]
        sources = found.catalog.sources(key.partition("/")[0], found.entry)
        declared = sources.get(key, found.entry.message) or ""
        is_alike = found.declared_source == message.declared_source
        if not is_alike and declared != message.text:
            old = whole_block(key, source_passage(declared, self._file.format), found)
            self._match.predecessors[key] = old
            self._keeps_for_new_source(key, old)
            return
        if (
            short_digest(key, found.text) in self._old.unsourced
            and self._file.format not in BILINGUAL
        ):
            self._take(key, found, UnitState.STALE, EARLIER_WORDING)
            return
        is_fit = fits(message.passage, found.passage, self._file, self._source.plurals.get(key, ""))
        is_approved = self._adopts and is_fit and not found.is_fuzzy
        self._take(key, found, UnitState.APPROVED if is_approved else UnitState.EDITED)
        if self._old.rendering and not self._is_in_place:  # as after a merge of two branches
            self._doubted.append(key)

    def _wording_to_keep(self, key: str, old: UnitGroup) -> Passage:
        """Return the wording of a message whose source is the same, unless it is written anew."""
        if old.is_absent:
            return ()
        if old.is_changed:
            unit, *others = old.units
            if not old.is_verbatim or others or unit.texts[0] != old.source:
                old.is_verbatim = False
                return ()
            with suppress(UnusableTranslation):
                return as_passage(self._wanted[key].passage, unit.texts[1])
            return unit.translation.sentence
        if old.is_machine and self.merger.translator.remembers(old.source) and not old.given:
            return ()
        # In a file that people work on, one may have approved a message without changing it.
        is_models = any(u.author == "model" and u.state is UnitState.MACHINE for u in old.units)
        is_whole = old.is_verbatim or all(unit.author == "memory" for unit in old.units)
        stays = self._old.is_edited or (is_whole and (self.merger.keeps_model or not is_models))
        return self._found[old.key].passage if stays else ()

    def _keeps_for_new_source(self, key: str, old: UnitGroup) -> bool:
        """Keep a person's translation of a changed source, if it may fit or can be flagged."""
        unit, found = old.units[0], self._found.get(old.key)
        is_bilingual, source = self._file.format in BILINGUAL, self._wanted[key].passage
        if found is None or old.is_machine or (old.is_changed and not is_bilingual):
            return False
        is_new_edit = old.is_verbatim and unit.is_new
        if is_new_edit and (not old.source or self.merger.is_for_new_source(unit, source)):
            self._take(key, found, UnitState.STALE, BOTH_CHANGED)
            self._doubted.append(key)
        elif is_bilingual:
            warning = f"has changed from {old.source!r}, and still has its translation"
            self._take(key, found, UnitState.STALE, warning)
            corrections = (one for one in old.units if one.is_correction)
            self.merger.saved += [Removed(*one.texts, True) for one in corrections]
        else:
            return False
        if key != old.key and not is_bilingual:
            self._outdated.add(key)
        self._staying.add(old)
        self._old.is_edited = True
        return True

    def _reuse_whole(self, key: str) -> None:
        """Take a person's translation of the same source, from another key or an earlier run."""
        message = self._wanted[key]
        is_one_text = message.catalog.is_one_text(message.entry) and key not in self._source.plurals
        if not is_one_text or self.merger.translator.remembers(message.text):
            return
        wordings, passage = self._peoples_wordings.get(message.text, {}), None
        if len(wordings) == 1:
            (passage,) = wordings.values()
        elif not wordings and message.text in self.merger.displaced:
            with suppress(UnusableTranslation):
                passage = as_passage(message.passage, self.merger.displaced[message.text])
        if passage and fits(message.passage, passage, self._file):
            unit = Unit(
                TextSegment((), message.passage),
                TextSegment((), passage),
                UnitState.EDITED,
                "person",
            )
            self._settled[key] = (
                UnitGroup([unit], key, source=message.text, is_verbatim=True),
                passage,
            )

    def _take(self, key: str, found: CatalogMessage, state: UnitState, warning: str = "") -> None:
        """Take a message of the file as a person's translation of the new source."""
        block = whole_block(key, self._wanted[key].passage, found, state)
        block.units[0].warnings, block.units[0].is_new = (warning,) if warning else (), True
        self._settled[key] = block, found.passage

    def _keep(self, key: str, old: UnitGroup, passage: Passage) -> None:
        self._settled[key] = replace(old, key=key), passage
        self._staying.add(old)

    @cached_property
    def _given(self) -> Mapping[str, CatalogMessage]:
        """The translations that the input itself holds."""
        is_bilingual = self._file.format in BILINGUAL and not self._is_in_place
        own = read_translation(self._source.text, self._file) if is_bilingual else None
        return own.messages if own else {}

    @cached_property
    def _peoples_wordings(self) -> dict[str, dict[str, Passage]]:
        """Map each source to the ways in which people have translated it here."""
        wordings: defaultdict[str, dict[str, Passage]] = defaultdict(dict)
        for key, found in {**self._given, **self._found}.items():
            old, wanted = self._olds.get(key), self._wanted.get(key)
            if old and found.text == old.wording and all(unit.is_correction for unit in old.units):
                wordings[old.source][found.text] = found.passage
            elif found.is_fuzzy or key in self._match.untouched:
                continue
            elif wanted and (old is None or old.given == found.text):
                wordings[wanted.text][found.text] = found.passage
        return wordings

    def _with_new_sources(self, present: CatalogFile) -> CatalogFile:
        """Change a bilingual file's sources in place, so that people's comments stay."""
        if self._file.format not in BILINGUAL:
            return present
        states = {key: block.units[0].state for key, (block, _) in self._settled.items()}
        stale = {
            self._wanted[key].entry for key, state in states.items() if state is UnitState.STALE
        }
        slots, done = list[Slot](), set[object]()
        for key, old in self._match.predecessors.items():
            found, (text, entry, catalog) = self._found.get(old.key), self._wanted[key]
            is_same = (old.source, old.key) == (text, key)
            if found and not (is_same or entry in done or key in self._given):
                change = found.catalog.take_source(found.entry, catalog, entry, entry in stale)
                if change is None:
                    self._outdated.add(key)
                slots += change or ()
                done.add(entry)
        return present.edited(slots)

    def _final_block(self, key: str, translations: Sequence[Passage]) -> UnitGroup:
        message, own = self._wanted[key], [block for block, _ in self._rendered.get(key, ())]
        block, passage = self._settled.get(key, (None, ()))
        models = " ".join(map(joined, translations))
        if block is None or (own and plain([models]) == plain([joined(passage)])):
            units = [replace(u, line=u.line + b.line - own[0].line) for b in own for u in b.units]
            whole = TextSegment((), message.passage)
            block = UnitGroup(
                units or [Unit(whole, whole, author="nobody")], key, source=message.text
            )
        block.line = own[0].line if own else message.entry.line
        block.plural, block.is_changed = self._source.plurals.get(key, ""), False
        block.given = self._given[key].text if key in self._given else ""
        if old := self._match.predecessors.get(key):
            block.history = old.history if old.source == message.text else history_of(old)
            was_persons = old.is_verbatim and old.units[0].author == "person" and not old.is_absent
            if was_persons and key not in self._settled:
                block.units[0].replaced = old.wording
            elif old.source != message.text and old.is_machine:
                block.units[0].earlier = old.wording
        return block

    def _rewritings(self, written: CatalogFile) -> Iterator[Slot]:
        for key, (_, passage) in self._settled.items():
            found = written.messages.get(key)
            if found and found.text != joined(passage) and found.catalog.is_one_text(found.entry):
                yield from found.catalog.rewrite(found.entry, key, passage)

    def _markings(self, written: CatalogFile, blocks: Sequence[UnitGroup]) -> Iterator[Slot]:
        """Flag an entry that is stale, and unflag one that people have read."""
        by_entry = defaultdict(list)
        for block in blocks:
            if found := written.messages.get(block.key):
                by_entry[found.entry].append((block, self._match.predecessors.get(block.key)))
        for entry, own in by_entry.items():
            states = {u.state for block, _ in own for u in block.units if u.author != "nobody"}
            was_read = any(
                old and old.source == b.source and old.is_fuzzy is False for b, old in own
            )
            is_read = was_read and bool(states) and UnitState.MACHINE not in states
            if UnitState.STALE in states or (is_read and written.catalog.is_fuzzy(entry)):
                yield from written.catalog.mark(entry, is_fuzzy=UnitState.STALE in states)

    def _lost(
        self, present: CatalogFile, written: CatalogFile | None, blocks: Sequence[UnitGroup]
    ) -> Iterator[Removed]:
        """Yield people's messages, values and comments that have gone, whatever the cause."""
        texts = {message.text for message in written.messages.values()} if written else set()
        pairs = {(block.source, block.wording) for block in blocks}
        for key, found in present.messages.items():
            old = self._olds.get(key)
            if old is None or (found.text != old.wording and not old.is_changed):
                if found.text not in texts:
                    yield Removed("", found.text)
            elif old.is_verbatim and old.units[0].author == "person" and not old.is_changed:
                stays = old in self._staying and found.text in texts
                if not stays and (old.source, old.wording) not in pairs:
                    yield Removed(old.source, found.text, old.units[0].is_correction)
        values = written.constants if written else {}
        for key, value in present.constants.items():
            was = self._old.constants.get(key, "" if key in present.descriptions else value)
            if value.split() not in (was.split(), values.get(key, "").split()):
                yield Removed(was.strip("\0"), value)
        notes = [*(written.catalog.notes() if written else ()), *self._source.catalog.notes()]
        known = {*self._old.notes, *map(short_digest, notes)}
        yield from (
            Removed("", note) for note in present.catalog.notes() if short_digest(note) not in known
        )
