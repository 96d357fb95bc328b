"""Converts the snapshots of version 0.2.0, which held sentences as strings with their markup."""

import html
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from shiftright.documents.formats import BILINGUAL, CATALOGS, ParsedFile, epub, parse
from shiftright.documents.formats.document import Document, FormatContext, Slot
from shiftright.documents.update.layout import Paragraph, markup_key, rendering_of, tokens_of
from shiftright.documents.update.units import (
    PlacedParagraph,
    Snapshot,
    SourceFile,
    Unit,
    UnitGroup,
    UnitState,
)
from shiftright.documents.update.wording import XML_TAG, flat, plain, tags_of, with_guessed_marks
from shiftright.errors import Unreadable
from shiftright.inputs.languages import Pair
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.memory import TranslationMemory, with_nameless_tags
from shiftright.translation.passages import Passage
from shiftright.translation.segments import TextSegment

_WITHOUT_TAGS = ("text", "json", "arb", "yaml", "po")
_MARKDOWN = (
    r"!\[[^\]]*\]\([^()]*\)|\](?:\([^()]*\)|\[[^\]]*\])|\[(?=[^\]]*\][(\[])|(?<!\\)\*+|~~|\b_+|_+\b"
)
_PROSE = 2  # a kind of unit
_MAX_DUPLICATES = 20  # equal sentences that are compared


def converted(saved: dict[str, Any], file: SourceFile) -> Snapshot | None:
    """Convert a snapshot, or return None if the text that the model wrote cannot be read."""
    if file.format in CATALOGS:
        return _catalog(saved, file.format)
    try:
        return _document(saved, file)
    except Unreadable:
        return None


def bind(snapshot: Snapshot, blocks: Sequence[UnitGroup], file: SourceFile) -> None:
    """Give each old unit the marks of its sentence in the new source, if that is still there."""
    sources = defaultdict(list)
    for unit in (unit for block in blocks for unit in block.units):
        sources[_shape(unit)].append(unit.source)
    for block in snapshot.blocks:
        for index, unit in enumerate(block.units):
            if not (unit.source.sentence and (same := sources[_shape(unit)])):
                continue
            tags = {mark.raw for mark in tags_of(unit.translation.parts)}  # also those around it
            source = min(
                same[:_MAX_DUPLICATES], key=lambda s: len(tags ^ {m.raw for m in tags_of(s.parts)})
            )
            translation = unit.translation
            if unit.state is UnitState.MACHINE or file.format == "docx":
                match = TranslationMemory(dict([unit.texts]), file.languages).match(source.sentence)
                if not (match and match.passage):
                    continue
                translation = source._replace(sentence=flat(match.passage))
            block.units[index] = replace(unit, source=source, translation=translation)


def _shape(unit: Unit) -> str:
    return " ".join(with_nameless_tags(unit.texts[0]).split())


def _unit(sentence: list[Any], first_line: int, format: str) -> Unit:
    _, line, source, translation, confidence, warnings, alternatives, is_by_hand = sentence
    return Unit(
        TextSegment((), _passage(source, format)),
        TextSegment((), _passage(translation, format), [] if format in CATALOGS else [" "]),
        author="memory" if is_by_hand else "model",
        line=(line or first_line) - first_line,
        confidence=confidence,
        warnings=warnings,
        alternatives=alternatives,
    )


def _passage(text: str, format: str) -> Passage:
    if format == "markdown":
        return with_guessed_marks(text, f"(`+).+?\\1|{XML_TAG}|{_MARKDOWN}")
    return with_spans([text]) if format in _WITHOUT_TAGS else with_guessed_marks(text)


def _catalog(saved: dict[str, Any], format: str) -> Snapshot:
    snapshot = Snapshot()
    for key, (source, translation, numbers, given) in saved["messages"].items():
        sentences = [saved["sentences"][number] for number in numbers]
        if not sentences and translation is None:
            snapshot.constants[key] = source
            continue
        line = (sentences[0][1] or 0) if sentences else 0
        units = [_unit(sentence, line, format) for sentence in sentences] or [
            Unit(TextSegment((), [source]), TextSegment((), [translation]), author="nobody")
        ]
        # A message that is not the model's has no wording here, and so is read as a person's.
        wording = translation or given
        snapshot.blocks.append(
            UnitGroup(units, key, "", line, source, wording=wording, is_verbatim=True, given=given)
        )
        snapshot.blocks[-1].is_fuzzy = True if translation and format in BILINGUAL else None
    return snapshot


def _document(saved: dict[str, Any], file: SourceFile) -> Snapshot:
    units: list[Any] = [[one, 0, []] if isinstance(one, str) else one for one in saved["units"]]
    ends = list(accumulate(len(unit[0]) for unit in units))
    spans = [
        (end - len(text), end, numbers)
        for (text, kind, numbers), end in zip(units, ends, strict=True)
        if kind == _PROSE
    ]
    parsed, offsets = _parsed("".join(unit[0] for unit in units), file)
    tokens = tokens_of(parsed, file.format)
    snapshot = Snapshot(
        rendering=rendering_of(tokens, file.format), looks=[saved["look"]], has_guessed_marks=True
    )
    blocks: dict[int, int] = {}  # by sentence
    at = 0
    for index, token in enumerate(tokens):
        if isinstance(token, str):
            snapshot.layout.append(token)
            continue
        start, end = (
            offsets[token.member] + offset for offset in (token.slot.start, token.slot.end)
        )
        numbers: list[int] = []
        while at < len(spans) and spans[at][0] < end:
            if spans[at][1] > start:
                numbers += spans[at][2]
            at += 1
        if not numbers:
            snapshot.layout.append(token.text)
            snapshot.notes.append(token.wording)
            continue
        if numbers[0] not in blocks:  # or else it goes on from the last subtitle
            lead = tokens[index - 1] if index else ""
            key = markup_key(lead, file.format).strip() if isinstance(lead, str) else ""
            _add_blocks(
                snapshot, token, [saved["sentences"][n] for n in sorted(set(numbers))], key, file
            )
        else:
            block = snapshot.blocks[blocks[numbers[0]]]
            block.units += [
                _unit(saved["sentences"][n], block.line, file.format)
                for n in dict.fromkeys(numbers)
                if n not in blocks
            ]
        first = blocks.get(numbers[0], len(snapshot.blocks) - len(token.slot.passages))
        blocks |= dict.fromkeys(numbers, first)
        snapshot.layout.append(PlacedParagraph(first, token.wording))
    return snapshot


def _add_blocks(
    snapshot: Snapshot, token: Paragraph, sentences: list[list[Any]], key: str, file: SourceFile
) -> None:
    """Add a paragraph's blocks. An image's description comes after the paragraph's sentences."""
    member, line = sentences[0][0].strip(" ()"), sentences[0][1] or 0
    units = [_unit(sentence, line, file.format) for sentence in sentences]
    blocks = [UnitGroup([], key, member, line) for _ in token.slot.passages]
    for block, passage in reversed(list(zip(blocks, token.slot.passages, strict=True))[1:]):
        text = plain(passage)
        while units and (own := plain(units[-1].translation.sentence)) and text.endswith(own):
            block.units.insert(0, units.pop())
            text = text.removesuffix(own).rstrip()
    blocks[0].units, blocks[0].inner = units, len(blocks) - 1
    snapshot.blocks += blocks


def _parsed(text: str, file: SourceFile) -> tuple[ParsedFile, dict[str, int]]:
    """Return the model's text as a file, and the offset at which each member begins in it."""
    target = file.languages.named_target
    context = FormatContext(Pair(target, target), is_translation=True)
    if file.format == "docx":
        lines = re.finditer(r"[^\n]+", text)
        slots = [
            Slot(
                *m.span(),
                0,
                [[html.unescape(p) if isinstance(p, str) else p for p in _passage(m[0], "docx")]],
                str,
            )
            for m in lines
        ]
        return ParsedFile({"": Document(text, slots)}), {"": 0}
    if file.format != "epub":
        return ParsedFile({"": parse(text, file.format, file.name, context)}), {"": 0}
    titles = list(re.finditer("\n\0([^\0]*)\0\n", text))
    ends = [title.start() for title in titles[1:]] + [len(text)]
    documents = {
        t[1]: epub.read_member(text[t.end() : end], context.languages)
        for t, end in zip(titles, ends, strict=True)
    }
    return ParsedFile(documents), {title[1]: title.end() for title in titles}
