"""Updates a document that has no keys: text, Markdown, HTML, subtitles, Word and EPUB."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from shiftright.documents.formats import ParsedFile, parse_file
from shiftright.documents.formats.document import Slot, line_end_of
from shiftright.documents.translating import member_name, warn_of_unwritable
from shiftright.documents.update import word
from shiftright.documents.update.align import align, matches
from shiftright.documents.update.edits import Edits, like
from shiftright.documents.update.layout import (
    MEMBER,
    LayoutMerge,
    Paragraph,
    Token,
    markup_key,
    parse_translation,
    rendering_of,
    renumbered,
    text_of,
    tokens_of,
)
from shiftright.documents.update.merge import BOTH_ADDED, Merger, translated, uncertainty
from shiftright.documents.update.units import Block, Draft, Piece, Unit, short
from shiftright.documents.update.wording import plain, signature, without_marks
from shiftright.errors import Unreadable
from shiftright.files.manifest import Conflict
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import Passage
from shiftright.translation.segments import Segment

_LONGEST_LEAD = 80  # characters of markup before a paragraph that are looked at


class ProseUpdate:
    """Made once the old draft holds the edits. `write` follows when no unit is missing."""

    def __init__(
        self, merger: Merger, source: str | bytes, present: str | bytes | None, edits: Edits | None
    ) -> None:
        self.merger, self._present, self._edits = merger, present, edits
        self._file, self._old = merger.file, merger.old
        self._anchors: dict[str, bool] = {}
        context = replace(
            self._file.context, site=self._file.context.site._replace(asked=self._anchors)
        )
        self._source = parse_file(source, self._file.format, self._file.name, context)
        self._slots: dict[int, tuple[str, Slot]] = {}  # by the number of their first block
        self._blocks: list[Block] = []
        self._passages: list[Passage] = []
        self._read_source()
        self._successors: dict[int, int] = {}  # from old blocks to new ones
        self._taken: set[int] = set()
        self.problems: list[str] = []

    def plan(self) -> None:
        """Find what can be reused, which leaves the other units missing."""
        old, new = self._old.blocks, self._blocks
        if self._old.has_guessed_marks:
            from shiftright.documents.update.draft_format_1 import bind

            bind(self._old, new, self._file)
        self._keys = (
            [" ".join(unit.key for unit in block.units if unit.key) for block in old],
            [" ".join(unit.key for unit in block.units) for block in new],
        )
        texts = ([without_marks(key) for key in keys] for keys in self._keys)
        regions = align(next(texts), next(texts), ([b.key for b in old], [b.key for b in new]))
        self._successors = {one.old[0]: one.new[0] for one in regions if one.is_pair}
        self._check_equal_sentences()
        self.merger.merge(
            [([old[i] for i in one.old], [new[j] for j in one.new]) for one in regions]
        )
        if self._edits and self._edits.added:
            self._take_added_paragraphs(self._edits)

    def write(self) -> tuple[bytes | None, Draft]:
        """Return the new file, or None if it stays as it is, and its draft."""
        format, unwritable = self._file.format, set[int]()
        texts, spans = self._rendered(unwritable)
        content: bytes | None = self._source.packed(texts)
        assert content is not None
        draft = Draft(self._blocks, anchors=self._anchors)
        try:
            parsed = parse_translation(content if self._source.package else texts[""], self._file)
        except Unreadable:  # then any edit makes a conflict
            parsed = ParsedFile({})
        tokens = tokens_of(parsed, format)
        draft.layout, draft.notes = layout_of(tokens, spans)
        draft.rendering = rendering_of(tokens, format)
        if self._source.package:
            draft.looks = [word.look_of(one, format) for one in (parsed, self._source)]
        edits, kept = self._edits, set[int]()
        if edits and self._old.is_edited:
            if edits.conflict and not self._changes_nothing(draft):
                raise edits.conflict
            if format == "docx":
                content = self._merged_word_file(edits, draft, tokens, content)
            else:
                content = self._merged(edits, draft, tokens, texts, kept)
        for number in sorted(unwritable - kept):
            if not self._blocks[number].is_machine:
                raise Conflict(
                    f"its correction to line {self._blocks[number].line} of the source does not fit the markup"
                )
            member, slot = self._slots[number]
            warn_of_unwritable(self.merger.translator, member_name(self._file.name, member), slot)
        return content, draft

    def untranslated_draft(self) -> Draft:
        """Return a draft in which every unit is its own translation, for adopting a file."""
        self.merger.missing.clear()
        return self.write()[1]

    def _read_source(self) -> None:
        format = self._file.format
        for member, document in (
            sorted(self._source.documents.items())
            if format == "docx"
            else self._source.documents.items()
        ):
            for slot in (slot for slot in document.slots if slot.passages):
                above = document.text[max(slot.start - _LONGEST_LEAD, 0) : slot.start]
                lead = (
                    ""
                    if format == "docx"
                    else markup_key(re.split(r"[\r\n]|(?<=>)(?=<)", above)[-1], format)
                )
                self._slots[len(self._blocks)] = member, slot
                source = short(*map(signature, slot.passages))
                for index, passage in enumerate(slot.passages):
                    inner = 0 if index else len(slot.passages) - 1
                    self._blocks.append(
                        self.merger.block(
                            passage, slot.line, member, key=lead, source=source, inner=inner
                        )
                    )
                    self._passages.append(passage)

    def _check_equal_sentences(self) -> None:
        """If one of two equal sentences has gone, it may not be certain which."""
        old, new = (
            [(b.key, unit) for b in blocks for unit in b.units if unit.key]
            for blocks in (self._old.blocks, self._blocks)
        )
        if all(unit.author != "person" for _, unit in old):
            return
        keys = [[(lead, unit.key) for lead, unit in side] for side in (old, new)]
        forwards = {i for i, _ in matches(*keys)}
        backwards = {len(old) - 1 - i for i, _ in matches(keys[0][::-1], keys[1][::-1])}
        for i in sorted(forwards ^ backwards):
            if old[i][1].author == "person" and keys[0].count(keys[0][i]) > keys[1].count(
                keys[0][i]
            ):
                raise uncertainty(old[i][1].texts[1])

    def _take_added_paragraphs(self, edits: Edits) -> None:
        """A person may have translated a paragraph at once, on adding it to the source."""
        added, known = defaultdict(list), set(self._successors.values())
        previous: int | None = -1  # the new block that the last known paragraph has become
        for index in range(len(edits.tokens)):
            if isinstance(
                piece := self._old.layout[edits.owners[index]] if index in edits.owners else None,
                Piece,
            ):
                previous = self._successors.get(piece.block)
            elif index in edits.added and previous is not None:
                added[previous].append(index)
        numbers = list(self._slots)
        for previous, own in added.items():
            following = (n for n in numbers if n > previous)
            end = next((n for n in numbers if n > previous and n in known), len(self._blocks))
            news = [
                n
                for n in following
                if n < end and any(u in self.merger.missing for u in self._blocks[n].units)
            ]
            passages = [with_spans(edits.tokens[index].slot.passages[0]) for index in own]  # type: ignore[union-attr]
            if len(news) == len(own) and all(
                self.merger.translates(text, self._passages[n])
                for text, n in zip(passages, news, strict=True)
            ):
                for text, number in zip(passages, news, strict=True):
                    unit = self.merger.join(self._blocks[number].units, self._blocks[number])
                    self.merger.offer(Unit(Segment(()), like(unit.source, text)), unit, BOTH_ADDED)
                self._taken.update(own)
            elif news:
                for text in passages:
                    self.merger.warn_of_double(plain(text))

    def _rendered(
        self, unwritable: set[int]
    ) -> tuple[dict[str, str], dict[str, list[tuple[int, int, int]]]]:
        """Return each member's text, and where in it each slot's first block stands."""
        texts, spans = {}, {}
        numbers = {id(slot): number for number, (_, slot) in self._slots.items()}
        for member, document in self._source.documents.items():
            translations = (
                self._translation(numbers[id(slot)] + k)
                for slot in document.slots
                for k in range(len(slot.passages))
            )
            pieces = [
                p
                for p, _ in document.pieces(
                    translations, lambda slot: unwritable.add(numbers[id(slot)])
                )
            ]
            ends = [0, *accumulate(map(len, pieces))]
            gaps = (
                slot.start - end
                for slot, end in zip(
                    document.slots, [0, *(s.end for s in document.slots)], strict=False
                )
            )
            spans[member] = [
                (start + gap, end, numbers[id(slot)])
                for slot, gap, (start, end) in zip(
                    document.slots, gaps, pairwise(ends), strict=False
                )
                if slot.passages
            ]
            texts[member] = "".join(pieces)
        return texts, spans

    def _translation(self, number: int) -> Passage:
        block, source = self._blocks[number], self._passages[number]
        passage = translated(block, source)
        is_reworded = self._file.format == "docx" and not block.is_machine
        return word.with_bookmarks_of(source, passage) if is_reworded else passage

    def _counterparts(self, draft: Draft) -> tuple[dict[int, int], set[int]]:
        """Return where the old layout's paragraphs are in the new, and those with the same source."""
        places: list[defaultdict[int, list[int]]] = [defaultdict(list), defaultdict(list)]
        for own, layout in zip(places, (self._old.layout, draft.layout), strict=True):
            for index, piece in enumerate(layout):
                own[piece.block].append(index) if isinstance(piece, Piece) else None
        successors, unchanged = dict[int, int](), set[int]()
        for old, new in self._successors.items():
            if len(places[0][old]) == len(places[1][new]):
                successors |= dict(zip(places[0][old], places[1][new], strict=True))
                unchanged |= (
                    set(places[0][old]) if self._keys[0][old] == self._keys[1][new] else set()
                )
        return successors, unchanged

    def _merged(
        self, edits: Edits, draft: Draft, tokens: list[Token], texts: dict[str, str], kept: set[int]
    ) -> bytes | None:
        """Return the new file with the edits to the old one's layout and markup."""
        format = self._file.format
        if (
            self._source.package
            and word.look_of(parse_translation(self._present or b"", self._file), format)
            != self._old.looks[0]
        ):
            raise Conflict("its style sheets, pictures or fonts have been changed")
        successors, unchanged = self._counterparts(draft)
        for old in (old for old in edits.obscured if old not in unchanged):
            raise uncertainty(without_marks(self._old.piece(old).wording))
        chosen = [text_of([token]) for token in tokens]
        for index, old in (
            (index, old) for index, old in edits.owners.items() if old in successors
        ):
            found, was, now = (
                edits.tokens[index],
                self._old.layout[old],
                draft.layout[successors[old]],
            )
            assert (
                isinstance(found, Paragraph) and isinstance(was, Piece) and isinstance(now, Piece)
            )
            is_same_lead = self._old.blocks[was.block].key == self._blocks[now.block].key
            if is_same_lead and (
                found.wording == now.wording
                or (was.is_edited and self._is_as_it_was(was.block, now.block))
            ):
                chosen[successors[old]], now.wording, now.is_edited = (
                    found.text,
                    found.wording,
                    was.is_edited,
                )
                kept.add(now.block)
        merge = LayoutMerge(
            format,
            self._old.layout,
            edits.tokens,
            edits.owners,
            tokens,
            chosen,
            successors,
            unchanged,
            self._taken,
        )
        text = merge.merged()
        self.merger.removed += merge.removed
        self._note_absences(draft, successors, unchanged)
        taken = {edits.tokens[index].wording for index in self._taken}  # type: ignore[union-attr]
        draft.notes += [
            note for note in self._old.notes if note not in taken and note not in draft.notes
        ]
        if text == text_of(edits.tokens):  # so it keeps the form in which it was saved
            draft.is_edited = True
            return None
        text = renumbered(text, text_of(tokens), format)
        draft.is_edited = text != text_of(tokens)
        return self._packed(text, texts)

    def _is_as_it_was(self, old: int, new: int) -> bool:
        """Whether a paragraph has the same source and the same units as before."""
        olds, news = (
            blocks[n : n + 1 + blocks[n].inner]
            for blocks, n in ((self._old.blocks, old), (self._blocks, new))
        )
        texts = (
            [plain(unit.translation.sentence) for block in side for unit in block.units]
            for side in (olds, news)
        )
        is_same_source = olds[0].source == news[0].source or (
            not olds[0].source and self._keys[0][old] == self._keys[1][new]
        )
        return (
            is_same_source
            and not any(block.is_changed for block in olds)
            and next(texts) == next(texts)
        )

    def _note_absences(self, draft: Draft, successors: dict[int, int], unchanged: set[int]) -> None:
        for old in unchanged:
            was, now = self._old.layout[old], draft.layout[successors[old]]
            assert isinstance(was, Piece) and isinstance(now, Piece)
            for block in self._blocks[now.block : now.block + 1 + self._blocks[now.block].inner]:
                block.is_absent = self._old.blocks[was.block].is_absent

    def _packed(self, text: str, models: dict[str, str]) -> bytes:
        """Give the merged text the line ends of the new translation, and check that it is valid."""
        before, *pieces = re.split(MEMBER.format("([^\0]*)"), text)
        texts = (
            dict(zip(pieces[::2], pieces[1::2], strict=True))
            if self._source.package
            else {"": before}
        )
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

    def _changes_nothing(self, draft: Draft) -> bool:
        same = self._keys[0] == self._keys[1] and self._has_same_look(draft)
        return same and all(self._is_as_it_was(n, n) for n in self._slots)

    def _has_same_look(self, draft: Draft) -> bool:
        return any(old == new for old, new in zip(self._old.looks, draft.looks, strict=False))

    def _merged_word_file(
        self, edits: Edits, draft: Draft, tokens: list[Token], content: bytes
    ) -> bytes | None:
        """If more than the wording has been changed, put the new wording into that file."""
        assert isinstance(self._present, bytes)
        present = parse_translation(self._present, self._file)
        if not edits.conflict and word.look_of(present, "docx") == self._old.looks[0]:
            return content
        draft.is_edited = True
        if self._changes_nothing(draft):
            draft.layout, draft.looks = self._old.layout, self._old.looks
            return None
        if not self._has_same_look(draft):
            raise Conflict("more than the wording has changed, both in it and in its source")
        found = tokens_of(present, "docx")
        if len(found) != len(tokens) or any(
            i != j for i, j in self._counterparts(draft)[0].items()
        ):
            raise Conflict("its formatting has been changed, and the source's paragraphs moved")
        pairs = zip(found, tokens, strict=True)
        return word.reworded(
            present,
            {
                id(a.slot): b.slot
                for a, b in pairs
                if isinstance(a, Paragraph) and isinstance(b, Paragraph)
            },
        )


def layout_of(
    tokens: Sequence[Token], spans: dict[str, list[tuple[int, int, int]]]
) -> tuple[list[str | Piece], list[str]]:
    """Return the layout, and the paragraphs that are no block's, such as one left untranslated."""
    layout: list[str | Piece] = []
    others = []
    for token in tokens:
        if isinstance(token, str):
            layout.append(token)
        elif (block := block_at(spans.get(token.member, []), token.slot)) is not None:
            layout.append(Piece(block, token.wording))
        else:
            layout.append(token.text)
            others.append(token.wording)
    return layout, others


def block_at(spans: Sequence[tuple[int, int, int]], slot: Slot) -> int | None:
    """Return the first block whose range overlaps a slot."""
    at = bisect_right(spans, slot.start, key=lambda span: span[1])
    return spans[at][2] if at < len(spans) and spans[at][0] < slot.end else None
