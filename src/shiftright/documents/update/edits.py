"""Reads a translated document, and notes in its snapshot what people have changed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from shiftright.documents.formats import ParsedFile
from shiftright.documents.formats.document import Slot
from shiftright.documents.update import word
from shiftright.documents.update.adopting import pair_by_structure
from shiftright.documents.update.align import Region, align, text_moves, with_neighbours
from shiftright.documents.update.checks import fits
from shiftright.documents.update.cutting import before_openings, joined_unit
from shiftright.documents.update.history import earlier_source, is_edit_of, short_digest
from shiftright.documents.update.layout import (
    LayoutItem,
    Paragraph,
    leads_of,
    parse_translation,
    rendering_of,
    tokens_of,
)
from shiftright.documents.update.units import (
    EARLIER_WORDING,
    PlacedParagraph,
    Snapshot,
    SourceFile,
    Unit,
    UnitGroup,
    UnitState,
)
from shiftright.documents.update.wording import (
    flat,
    meaning,
    plain,
    signature,
    tags_of,
    trimmed,
    without_marks,
    words_of,
)
from shiftright.files.manifest import Conflict
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import (
    OBJECT,
    Mark,
    Passage,
    PassagePart,
    Role,
    cut,
    joined,
    outline,
)
from shiftright.translation.records import excerpt
from shiftright.translation.segments import TextSegment, sentences_of, split_edges

_NEXT_CUE = Mark("\n", Role.SOFT_BREAK)
_MAX_SPLIT_UNITS = 20  # units in one run

_Reading = tuple[list[Unit], Passage]  # units, and how they read now


@dataclass
class Edits:
    """A translated document as it is now. Indexes are those of its tokens."""

    parsed: ParsedFile
    tokens: list[LayoutItem]
    owners: dict[int, int] = field(default_factory=dict)  # each paragraph's place in the layout
    added: list[int] = field(default_factory=list)  # the paragraphs that are new since the last run
    # The layout's paragraphs whose text is still there, but mixed with others'.
    obscured: list[int] = field(default_factory=list)
    mixed: list[int] = field(default_factory=list)  # the paragraphs that have that text now
    is_rearranged: bool = False  # paragraphs have come or gone since then
    outdated: list[str] = field(default_factory=list)  # the model's wordings of earlier sources
    lacking: list[str] = field(default_factory=list)  # the last update's paragraphs that are gone
    conflict: Conflict | None = None  # why no new file could take the edits


def read_edits(
    snapshot: Snapshot, content: str | bytes, file: SourceFile, adopts: bool = False
) -> Edits:
    """Note a document's edits in its snapshot. With `adopts`, take all its text as approved."""
    parsed = parse_translation(content, file)
    edits = Edits(parsed, tokens := tokens_of(parsed, file.format))
    snapshot.is_edited = rendering_of(tokens, file.format) != snapshot.rendering or (
        parsed.package is not None and word.look_of(parsed, file.format) != snapshot.looks[0]
    )
    reader = _EditFinder(snapshot, file, edits, adopts)
    if adopts:
        edits.owners = pair_by_structure(snapshot, tokens, file.format)
        titles = (one for j, one in enumerate(tokens) if j not in edits.owners)
        snapshot.notes = [one.wording for one in titles if isinstance(one, Paragraph)]
    else:
        reader.pair_by_wording()
    reader.read()
    return edits


@dataclass
class _EditFinder:
    snapshot: Snapshot
    file: SourceFile
    edits: Edits
    adopts: bool

    def __post_init__(self) -> None:
        self._pieces = {
            i: one for i, one in enumerate(self.snapshot.layout) if isinstance(one, PlacedParagraph)
        }
        tokens = enumerate(self.edits.tokens)
        self._found = {j: one for j, one in tokens if isinstance(one, Paragraph)}

    def pair_by_wording(self) -> None:
        known = set(self.snapshot.notes) - {piece.wording for piece in self._pieces.values()}
        olds = list(self._pieces)
        news = [j for j, one in self._found.items() if one.wording not in known]
        old = [without_marks(self._pieces[i].wording) for i in olds]
        new = [without_marks(self._found[j].wording) for j in news]
        before = leads_of(self.snapshot.layout, self.file.format)
        now = leads_of(self.edits.tokens, self.file.format)
        leads = [before[i] for i in olds], [now[j] for j in news]
        regions = with_neighbours(align(old, new, leads), old, new)
        tangled = {index for pair in text_moves(regions, old, new) for index in pair}
        for index, region in enumerate(regions):
            if index in tangled or (region.old and region.new and not region.is_pair):
                self.edits.obscured += [olds[i] for i in region.old]
                self.edits.mixed += [news[j] for j in region.new]
            elif region.is_pair:
                self.edits.owners[news[region.new[0]]] = olds[region.old[0]]
            elif not region.old:
                self.edits.added += [news[j] for j in region.new]
        unplaced = (self._found[j] for j in [*self.edits.added, *self.edits.mixed])
        for wording in (without_marks(one.wording) for one in unplaced):
            if short_digest(wording) in self.snapshot.unsourced:
                raise Conflict(
                    f"it has {excerpt(wording)!r} again, whose source has gone",
                    "If it is a copy from before the last update, move its edits to the later one.",
                )
        known.update(self._found[j].wording for j in self.edits.added)
        wordings = dict.fromkeys(one.wording for one in self._found.values())
        self.snapshot.notes = [wording for wording in wordings if wording in known]

    def read(self) -> None:
        edits, places = self.edits, {i: j for j, i in self.edits.owners.items()}
        edits.is_rearranged = bool(edits.added)
        for number, own in self.snapshot.places().items():
            blocks, pieces = self.snapshot.paragraph(number), [self._pieces[i] for i in own]
            found = [self._found[places[i]] for i in own if i in places]
            is_absent = len(found) < len(own)
            edits.is_rearranged |= is_absent and not blocks[0].is_absent
            if (
                blocks[0].is_recent
                and is_absent
                and not blocks[0].is_absent
                and own[0] not in edits.obscured
            ):
                edits.lacking.append(without_marks(pieces[0].wording))
            for block in blocks:
                block.is_absent = is_absent
            if is_absent:  # then its other pieces are merged as lines too
                for i in places.keys() & own:
                    del edits.owners[places[i]]
            elif self.adopts or [one.wording for one in found] != [one.wording for one in pieces]:
                seen = " ".join(piece.wording for piece in pieces)
                self._read_paragraph(blocks, [one.slot for one in found], seen)
                for piece, paragraph in zip(pieces, found, strict=True):
                    piece.wording, piece.is_edited = paragraph.wording, True
        order = [edits.owners.get(j) for j in self._found]
        if self.file.format == "docx" and order != list(self._pieces):
            edits.conflict = Conflict("paragraphs were added, removed or moved in it")

    def _read_paragraph(
        self, blocks: Sequence[UnitGroup], slots: Sequence[Slot], seen: str
    ) -> None:
        outer, *inner = blocks
        passage = [part for slot in slots for part in (_NEXT_CUE, *slot.passages[0])][1:]
        self._read_block(outer, _with_sources_marks(passage, slots[0].inner, outer), seen)
        passages = slots[0].passages[1:]
        texts = [plain(translation_of(block)) for block in inner], [plain(one) for one in passages]
        if self.adopts and len(inner) == len(passages):
            regions = [Region([index], [index]) for index in range(len(inner))]
        else:
            regions = align(*texts, leads=([""] * len(inner), [""] * len(passages)))
        for olds, news in regions:
            if len(olds) == len(news) == 1:
                self._read_block(inner[olds[0]], passages[news[0]], seen)
            elif self.adopts:  # it has no known translation, and its paragraph stays as it is
                for unit in (unit for index in olds for unit in inner[index].units):
                    unit.state, unit.author = UnitState.EDITED, "nobody"

    def _read_block(self, block: UnitGroup, passage: Passage, seen: str) -> None:
        if self.file.format == "docx":
            try:
                passage = word.with_marks_of(translation_of(block), passage)
            except Conflict as conflict:
                self.edits.conflict = conflict
                return
        units: dict[Unit, list[Unit]] = {}  # what each has become
        added: list[Unit] = []  # before the first
        last = added
        for own, text in self._readings(block, passage):
            if not own and self.snapshot.has_guessed_marks and plain(text) in without_marks(seen):
                continue  # format 1 kept no unit for what has no words
            if not own:
                last.append(
                    Unit(TextSegment(()), trimmed(text), UnitState.EDITED, "person", is_new=True)
                )
            elif self.adopts or not self._is_unchanged(own, text, seen):
                units |= {unit: [] for unit in own}
                last = units[own[0]] = self._edited(own, text)
                block.is_changed |= last == own  # an outdated wording is to be replaced
            else:
                last = units[own[-1]] = [own[-1]]
        block.units = [*added, *(now for unit in block.units for now in units.get(unit, [unit]))]

    def _readings(self, block: UnitGroup, passage: Passage) -> Iterator[_Reading]:
        """Yield the block's units, in the smallest groups that the passage has a text for."""
        chunks = _sentences(passage, self.file.languages.target or "en")
        shown = [unit for unit in block.units if unit.translation.parts]
        if self.adopts and len(shown) != len(chunks):
            yield shown, [part for chunk in chunks for part in chunk]
            return
        old, new = [plain(unit.translation.parts) for unit in shown], list(map(plain, chunks))
        for region in _regions(old, new):
            text = [part for j in region.new for part in chunks[j]]
            yield from _split_off_unchanged([shown[i] for i in region.old], text)

    def _is_unchanged(self, units: Sequence[Unit], text: Passage, seen: str) -> bool:
        was = [part for unit in units for part in unit.translation.parts]
        if self.snapshot.has_guessed_marks:
            is_marked_alike = all(meaning(mark) in seen for mark in tags_of(text))
            is_worded_alike = words_of(plain(was)) == words_of(plain(text))
            return is_marked_alike and is_worded_alike and plain(was) in plain(text)
        return signature(was) == signature(text) or (
            signature(text) in seen and plain(was) == plain(text)  # as with a heading's anchor
        )

    def _edited(self, units: Sequence[Unit], text: Passage) -> list[Unit]:
        """Return the units that replace these, given their edited text."""
        sourced = [unit for unit in units if unit.source.parts]
        if not text:
            removed = (replace(unit, translation=TextSegment(()), is_new=True) for unit in sourced)
            return [replace(unit, state=UnitState.EDITED, author="person") for unit in removed]
        if not sourced:
            return [Unit(TextSegment(()), trimmed(text), UnitState.EDITED, "person")]
        unit = joined_unit(sourced) if sourced[1:] else sourced[0]
        translation = split_edges_like(unit.source, text)
        wording = plain(translation.sentence)
        if self.adopts:
            is_fit = fits(unit.source.sentence, translation.sentence, self.file)
            taken = replace(unit, translation=translation)
            taken.state = UnitState.APPROVED if is_fit else UnitState.EDITED
            return [taken if unit.author == "nobody" else replace(taken, author="person")]
        edited = replace(unit, translation=translation, state=UnitState.EDITED, is_new=True)
        if len(units) == 1 and wording == plain(unit.translation.sentence):  # only markup differs
            state = UnitState.STALE if unit.state is UnitState.STALE else UnitState.EDITED
            return [replace(edited, state=state, is_new=False)]
        edited = replace(edited, author="person", warnings=(), alternatives=(), earlier="")
        edited.history = unit.with_own_history if len(sourced) == 1 else ()
        was = earlier_source(unit.history, unit.key, wording)
        is_of_earlier = is_edit_of(unit.earlier, plain(unit.translation.sentence), wording)
        match was or (is_of_earlier and "stale"):
            case "undone":
                return [replace(edited, state=UnitState.MACHINE, author="model", is_new=False)]
            case "outdated":
                self.edits.outdated.append(joined(translation.sentence))
                return list(units)
            case "stale":
                return [replace(edited, state=UnitState.STALE, warnings=(EARLIER_WORDING,))]
        return [edited]


def _regions(old: Sequence[str], new: Sequence[str]) -> Iterator[Region]:
    """Align sentences. Those between which text has moved become one region."""
    regions = with_neighbours(align(old, new), old, new)
    ends = list(range(len(regions)))
    for first, last in text_moves(regions, old, new):
        ends[first] = max(ends[first], last)
    start = 0
    while start < len(regions):
        end = ends[start]
        while max(ends[start : end + 1]) > end:
            end = max(ends[start : end + 1])
        own = regions[start : end + 1]
        yield Region([i for one in own for i in one.old], [j for one in own for j in one.new])
        start = end + 1


def _split_off_unchanged(units: list[Unit], text: Passage) -> list[_Reading]:
    """Split off the units at either end of a text that still read as they did.

    A translation may not show a boundary that its source has, as when it ends in "U.S.".
    """
    if 1 < len(units) <= _MAX_SPLIT_UNITS:
        first, last = (plain(units[at].translation.parts) for at in (0, -1))
        if plain(text).startswith(f"{first} ") or plain(text).endswith(f" {last}"):
            for gap in re.finditer(r" +", outline(text, OBJECT, ornament=OBJECT)):
                head, tail = cut(text, [gap.end()])
                if plain(head) == first:
                    return [(units[:1], head), *_split_off_unchanged(units[1:], tail)]
                if plain(tail) == last:
                    return [*_split_off_unchanged(units[:-1], head), (units[-1:], tail)]
    return [(units, text)]


def _sentences(passage: Passage, language: str) -> list[list[PassagePart]]:
    """Split a passage into sentences. Space and tags between them go with a neighbour."""
    chunks: list[list[PassagePart]] = [[]]
    for sentence in sentences_of(with_spans(flat(passage)), language):
        if words_of(plain(sentence)) and words_of(plain(chunks[-1])):
            chunks[-1:] = before_openings(chunks[-1])
        chunks[-1] += sentence
    return chunks


def split_edges_like(source: TextSegment, text: Passage) -> TextSegment:
    """Take off a translation's edges, unless they hold what its source has within the sentence."""
    before, sentence, after, *_ = split_edges(text)
    if words_of(plain(before)) and not words_of(plain(source.before)):  # as in "1. Mai"
        before, sentence = [], [*before, *sentence]
    if not sentence or len(tags_of(sentence)) < len(tags_of(source.sentence)):
        return trimmed(text)
    return TextSegment(before, flat(sentence), after)


def translation_of(block: UnitGroup) -> Passage:
    return [part for unit in block.units for part in unit.translation.parts]


def _with_sources_marks(
    passage: Passage, inner: Sequence[tuple[Mark, Sequence[Slot]]], block: UnitGroup
) -> Passage:
    """Replace each image whose description is translated with the source's mark for it."""
    own = [mark for unit in block.units for mark in tags_of(unit.source.parts)]
    sources: dict[Mark, Mark] = {}
    for mark, slots in inner:
        edges = [0, *(offset for slot in slots for offset in (slot.start, slot.end)), len(mark.raw)]
        pattern = ".*".join(re.escape(mark.raw[a:b]) for a, b in [*pairwise(edges)][::2])
        if same := next((one for one in own if re.fullmatch(pattern, one.raw, re.DOTALL)), None):
            sources[mark] = own.pop(own.index(same))
    return [sources.get(part, part) if isinstance(part, Mark) else part for part in passage]
