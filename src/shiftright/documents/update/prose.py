"""Updates a document that has no keys: text, Markdown, HTML, subtitles, Word and EPUB."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from shiftright.documents.formats import ParsedFile, parse_file
from shiftright.documents.formats.document import Slot, line_end_of
from shiftright.documents.translating import member_name, warn_of_signature, warn_of_unwritable
from shiftright.documents.update import word
from shiftright.documents.update.align import align, matches
from shiftright.documents.update.cutting import translated
from shiftright.documents.update.edits import Edits, split_edges_like, translation_of
from shiftright.documents.update.history import short_digest
from shiftright.documents.update.layout import (
    MEMBER,
    LayoutItem,
    LayoutMerge,
    markup_key,
    members_of,
    paragraph_at,
    parse_translation,
    rendering_of,
    renumbered,
    text_of,
    tokens_of,
)
from shiftright.documents.update.merge import BOTH_ADDED, Merger
from shiftright.documents.update.units import (
    PlacedParagraph,
    Snapshot,
    Unit,
    UnitGroup,
    ambiguous_edit,
)
from shiftright.documents.update.wording import plain, signature, without_marks
from shiftright.errors import Unreadable
from shiftright.files.manifest import Conflict
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import Passage
from shiftright.translation.segments import TextSegment

_MAX_DELETED = 50  # paragraphs that are recognised if they come back
_LONGEST_LEAD = 80  # characters of markup before a paragraph that are looked at


class SlotPosition(NamedTuple):
    """Where a slot stands in a translation, and the number of its first block."""

    start: int
    end: int
    block: int


class ProseUpdate:
    """Call `plan` once the old snapshot holds the edits, and `write` when no unit is missing."""

    def __init__(self, merger: Merger, source: str | bytes, edits: Edits | None = None) -> None:
        self.merger, self._edits = merger, edits
        self._file, self._old = merger.file, merger.old
        self._anchors: dict[str, bool] = {}
        site = self._file.context.site._replace(asked=self._anchors)
        context = replace(self._file.context, site=site)
        self._source = parse_file(source, self._file.format, self._file.name, context)
        self._slots: dict[int, tuple[str, Slot]] = {}  # by the number of their first block
        self._blocks: list[UnitGroup] = []
        self._passages: list[Passage] = []
        self._read_source()
        self._successors: dict[int, int] = {}  # from old blocks to new ones
        self._gone: list[UnitGroup] = []
        self._taken: set[int] = set()
        self.problems: list[str] = []

    def plan(self) -> None:
        """Find what can be reused, which leaves the other units missing."""
        warn_of_signature(self.merger.translator, self._file.name, self._source)
        old, new = self._old.blocks, self._blocks
        if self._old.has_guessed_marks:
            from shiftright.documents.update.snapshot_format_1 import bind

            bind(self._old, new, self._file)
        self._keys = (
            [" ".join(unit.key for unit in block.units if unit.key) for block in old],
            [" ".join(unit.key for unit in block.units) for block in new],
        )
        olds, news = ([without_marks(key) for key in keys] for keys in self._keys)
        regions = align(olds, news, ([b.key for b in old], [b.key for b in new]))
        self._successors = {one.old[0]: one.new[0] for one in regions if one.is_pair}
        for number in (j for one in regions if old and not one.old for j in one.new):
            new[number].is_recent = True
        self._gone = [old[i] for one in regions if not one.new for i in one.old]
        self._check_equal_sentences()
        self.merger.merge(
            [([old[i] for i in one.old], [new[j] for j in one.new]) for one in regions]
        )
        if self._edits:
            self._take_added_paragraphs(self._edits)

    def write(self) -> tuple[bytes | None, Snapshot]:
        """Return the new file, or None if it stays as it is, and its snapshot."""
        format, unwritable = self._file.format, set[int]()
        texts, spans = self._rendered(unwritable)
        content = self._source.packed(texts)
        gone = (
            short_digest(plain(translation_of(block))) for block in self._gone if block.is_machine
        )
        unsourced = [*self._old.unsourced, *gone][-_MAX_DELETED:] or ()
        snapshot = Snapshot(self._blocks, anchors=self._anchors, unsourced=unsourced)
        try:
            parsed = parse_translation(content if self._source.package else texts[""], self._file)
        except Unreadable:  # then any edit makes a conflict
            parsed = ParsedFile({})
        tokens = tokens_of(parsed, format)
        snapshot.layout, snapshot.notes = _layout_of(tokens, spans)
        snapshot.rendering = rendering_of(tokens, format)
        if self._source.package:
            snapshot.looks = [word.look_of(one, format) for one in (parsed, self._source)]
        edits, kept = self._edits, set[int]()
        merged: bytes | None = content
        if edits and self._old.is_edited:
            if edits.conflict and not self._changes_nothing(snapshot):
                raise edits.conflict
            if format == "docx":
                merged = self._merged_word_file(edits, snapshot, tokens, content)
            else:
                merged = self._merged(edits, snapshot, tokens, texts, kept)
        for number in sorted(unwritable - kept):
            if not self._blocks[number].is_machine:
                line = self._blocks[number].line
                raise Conflict(f"its correction to the source's line {line} breaks the markup")
            member, slot = self._slots[number]
            warn_of_unwritable(self.merger.translator, member_name(self._file.name, member), slot)
        return merged, snapshot

    def untranslated_snapshot(self) -> Snapshot:
        """Return a snapshot in which every unit is its own translation, for adopting a file."""
        self.merger.missing.clear()
        return self.write()[1]

    def _read_source(self) -> None:
        format = self._file.format
        for member, document in members_of(self._source, format):
            for slot in (slot for slot in document.slots if slot.passages):
                above = document.text[max(slot.start - _LONGEST_LEAD, 0) : slot.start]
                markup = re.split(r"[\r\n]|(?<=>)(?=<)", above)[-1]
                lead = "" if format == "docx" else markup_key(markup, format)
                source = short_digest(*map(signature, slot.passages))
                blocks = [self.merger.block(one, slot.line, member) for one in slot.passages]
                for block in blocks:
                    block.key, block.source = lead, source
                blocks[0].inner = len(blocks) - 1
                self._slots[len(self._blocks)] = member, slot
                self._blocks += blocks
                self._passages += slot.passages

    def _check_equal_sentences(self) -> None:
        """Raise Conflict if one of two equal sentences has gone, perhaps the corrected one."""
        old, new = (
            [(b.key, unit) for b in blocks for unit in b.units if unit.key]
            for blocks in (self._old.blocks, self._blocks)
        )
        if all(unit.author != "person" for _, unit in old):
            return
        olds, news = ([(lead, unit.key) for lead, unit in side] for side in (old, new))
        forwards = {i for i, _ in matches(olds, news)}
        backwards = {len(old) - 1 - i for i, _ in matches(olds[::-1], news[::-1])}
        lost = Counter(olds) - Counter(news)
        for i in sorted(forwards ^ backwards):
            if old[i][1].author == "person" and olds[i] in lost:
                raise ambiguous_edit(old[i][1].texts[1])

    def _take_added_paragraphs(self, edits: Edits) -> None:
        """Take the paragraphs that a person translated on adding them to the source."""
        added, known = defaultdict(list), set(self._successors.values())
        previous: int | None = -1  # the new block that the last known paragraph has become
        for index, token in enumerate(edits.tokens):
            if index in edits.owners:
                previous = self._successors.get(self._old.piece(edits.owners[index]).block)
            elif previous is not None and not isinstance(token, str) and index not in edits.mixed:
                added[previous].append(index)
        numbers = list(self._slots)
        for previous, own in added.items():
            following = takewhile(
                lambda n: n not in known, numbers[bisect_right(numbers, previous) :]
            )
            news = [n for n in following if self.merger.missing.keys() & self._blocks[n].units]
            texts = {at: with_spans(paragraph_at(edits.tokens, at).slot.passages[0]) for at in own}
            found = self._sources_of(texts, news)
            # Added paragraphs that stand together are taken together, or else all stay.
            if any(at in edits.added and at not in found for at in own):
                for at in own:
                    if news and at in edits.added:
                        self.merger.warn_of_double(plain(texts[at]))
                continue
            self._taken.update(found)
            for at, number in found.items():
                if number is not None:
                    unit = self.merger.join(self._blocks[number].units, self._blocks[number])
                    own_unit = Unit(TextSegment(()), split_edges_like(unit.source, texts[at]))
                    self.merger.offer(own_unit, unit, BOTH_ADDED)

    def _sources_of(self, texts: Mapping[int, Passage], news: list[int]) -> dict[int, int | None]:
        """Find the new block that each text translates, in order. A mere copy of one gets None."""
        sources = {number: signature(with_spans(self._passages[number])) for number in news}
        written = {at: signature(text) for at, text in texts.items()}
        copies = set(sources.values()).intersection(written.values())
        found: dict[int, int | None] = {at: None for at in texts if written[at] in copies}
        remaining = (number for number in news if sources[number] not in copies)
        for at in [at for at in texts if at not in found]:
            fitting = (n for n in remaining if self.merger.translates(texts[at], self._passages[n]))
            if (number := next(fitting, None)) is not None:
                found[at] = number
        return found

    def _rendered(
        self, unwritable: set[int]
    ) -> tuple[dict[str, str], dict[str, list[SlotPosition]]]:
        """Return each member's text, and where in it each slot stands."""
        texts, spans = {}, defaultdict[str, list[SlotPosition]](list)
        numbers = {id(slot): number for number, (_, slot) in self._slots.items()}
        for member, document in self._source.documents.items():
            translations = (
                self._translation(numbers[id(slot)] + index)
                for slot in document.slots
                for index in range(len(slot.passages))
            )
            written = document.pieces(translations, lambda slot: unwritable.add(numbers[id(slot)]))
            pieces = [piece for piece, _ in written]  # each is a slot with the markup before it
            start = source_start = 0
            for slot, piece in zip(document.slots, pieces, strict=False):
                if slot.passages:
                    markup = slot.start - source_start
                    spans[member].append(
                        SlotPosition(start + markup, start + len(piece), numbers[id(slot)])
                    )
                start, source_start = start + len(piece), slot.end
            texts[member] = "".join(pieces)
        return texts, spans

    def _translation(self, number: int) -> Passage:
        block, source = self._blocks[number], self._passages[number]
        passage = translated(block, source)
        is_reworded = self._file.format == "docx" and not block.is_machine
        return word.with_bookmarks_of(source, passage) if is_reworded else passage

    def _counterparts(self, snapshot: Snapshot) -> tuple[dict[int, int], set[int]]:
        """Return the new place of each paragraph of the old layout, and which have not changed."""
        olds, news = self._old.places(), snapshot.places()
        successors, unchanged = dict[int, int](), set[int]()
        for old, new in self._successors.items():
            if len(olds[old]) == len(news[new]):
                successors.update(zip(olds[old], news[new], strict=True))
                if self._keys[0][old] == self._keys[1][new]:
                    unchanged.update(olds[old])
        return successors, unchanged

    def _merged(
        self,
        edits: Edits,
        snapshot: Snapshot,
        tokens: list[LayoutItem],
        texts: dict[str, str],
        kept: set[int],
    ) -> bytes | None:
        """Return the new file with the edits to the old one's layout and markup."""
        format, old = self._file.format, self._old
        if self._source.package and word.look_of(edits.parsed, format) != old.looks[0]:
            raise Conflict("its style sheets, pictures or fonts have been changed")
        successors, unchanged = self._counterparts(snapshot)
        for place in edits.obscured:
            if place not in unchanged:
                raise ambiguous_edit(without_marks(old.piece(place).wording))
        chosen = [text_of([token]) for token in tokens]
        for index, place in edits.owners.items():
            if place not in successors:
                continue
            found = paragraph_at(edits.tokens, index)
            was, now = old.piece(place), snapshot.piece(successors[place])
            is_same = found.wording == now.wording or (
                was.is_edited and self._is_as_it_was(was.block, now.block)
            )
            if is_same and old.blocks[was.block].key == snapshot.blocks[now.block].key:
                chosen[successors[place]] = found.text  # as it is spelled and wrapped now
                now.wording, now.is_edited = found.wording, was.is_edited
                kept.add(now.block)
        for place in unchanged:
            is_absent = old.blocks[old.piece(place).block].is_absent
            for block in snapshot.paragraph(snapshot.piece(successors[place]).block):
                block.is_absent = is_absent
        present = edits.tokens, edits.owners, self._taken
        merge = LayoutMerge(format, old.layout, *present, tokens, chosen, successors, unchanged)
        text = merge.merged()
        self.merger.removed += merge.removed
        gone = {*snapshot.notes, *(paragraph_at(edits.tokens, at).wording for at in self._taken)}
        snapshot.notes += [note for note in old.notes if note not in gone]
        if text == text_of(edits.tokens):  # so it keeps the form in which it was saved
            snapshot.is_edited = True
            return None
        text = renumbered(text, text_of(tokens), format)
        snapshot.is_edited = text != text_of(tokens)
        return self._packed(text, texts)

    def _is_as_it_was(self, old: int, new: int) -> bool:
        """Whether a paragraph has the same source and the same units as before."""
        olds, news = self._old.paragraph(old), Snapshot(self._blocks).paragraph(new)
        if olds[0].source:
            is_same_source = olds[0].source == news[0].source
        else:  # in a snapshot of format 1
            is_same_source = self._keys[0][old] == self._keys[1][new]
        is_shown = not any(block.is_changed for block in olds)
        return is_same_source and is_shown and _wordings(olds) == _wordings(news)

    def _packed(self, text: str, models: dict[str, str]) -> bytes:
        """Give the merged text the line ends of the new translation, and check that it is valid."""
        before, *pieces = re.split(MEMBER.format("([^\0]*)"), text)
        texts = dict(zip(pieces[::2], pieces[1::2], strict=True)) if pieces else {"": before}
        if list(texts) != list(models) or (pieces and before):
            raise Conflict("an edit in it reaches from one chapter into another")
        for member, model in models.items():
            ending = model[len(model.rstrip("\r\n")) :]
            texts[member] = texts[member].rstrip("\n").replace("\n", line_end_of(model)) + ending
        content = self._source.packed(texts)
        try:
            parse_translation(content if self._source.package else texts[""], self._file)
        except Unreadable:
            raise Conflict("with its edits the new translation would not be valid") from None
        return content

    def _changes_nothing(self, snapshot: Snapshot) -> bool:
        same = self._keys[0] == self._keys[1] and self._has_same_look(snapshot)
        return same and all(self._is_as_it_was(n, n) for n in self._slots)

    def _has_same_look(self, snapshot: Snapshot) -> bool:
        return any(old == new for old, new in zip(self._old.looks, snapshot.looks, strict=False))

    def _merged_word_file(
        self, edits: Edits, snapshot: Snapshot, tokens: list[LayoutItem], content: bytes
    ) -> bytes | None:
        """Return the new file, or the person's with new wording if they have changed its look."""
        if not edits.conflict and word.look_of(edits.parsed, "docx") == self._old.looks[0]:
            return content
        snapshot.is_edited = True
        if self._changes_nothing(snapshot):
            snapshot.layout, snapshot.looks = self._old.layout, self._old.looks
            return None
        if not self._has_same_look(snapshot):
            raise Conflict("more than the wording has changed, both in it and in its source")
        has_moved = any(i != j for i, j in self._counterparts(snapshot)[0].items())
        if has_moved or len(edits.tokens) != len(tokens):
            raise Conflict("its formatting has been changed, and the source's paragraphs moved")
        changes = {
            id(paragraph_at(edits.tokens, index).slot): paragraph_at(tokens, index).slot
            for index in range(len(tokens))
        }
        return word.reworded(edits.parsed, changes)


def _layout_of(
    tokens: Sequence[LayoutItem], spans: Mapping[str, list[SlotPosition]]
) -> tuple[list[str | PlacedParagraph], list[str]]:
    """Return the layout, and the paragraphs that are no block's, such as one left untranslated."""
    layout: list[str | PlacedParagraph] = []
    others = []
    for token in tokens:
        if isinstance(token, str):
            layout.append(token)
            continue
        own = spans.get(token.member, [])
        at = bisect_right(own, token.slot.start, key=lambda span: span.end)
        if at < len(own) and own[at].start < token.slot.end:
            layout.append(PlacedParagraph(own[at].block, token.wording))
        else:
            layout.append(token.text)
            others.append(token.wording)
    return layout, others


def _wordings(blocks: Sequence[UnitGroup]) -> list[str]:
    return [plain(unit.translation.sentence) for block in blocks for unit in block.units]
