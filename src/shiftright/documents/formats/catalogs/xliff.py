"""XLIFF 1.2 and 2: fills the targets that are missing, and marks them for review."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from shiftright.documents.formats.catalogs.keyed import Catalog, Entry, names_language
from shiftright.documents.formats.catalogs.xliff_units import FINISHED, UNTRANSLATED, XliffSegment
from shiftright.documents.formats.catalogs.xml_catalog import XmlCatalog
from shiftright.documents.formats.document import (
    Malformed,
    Slot,
    fixed_slot,
)
from shiftright.documents.formats.xml.tree import (
    XML,
    Element,
    attribute_slot,
    escape_text,
    read_xml,
)
from shiftright.translation.passages import Passage, joined, unfused

_UNITS = ("trans-unit", "unit")
_EARLIER = "Earlier source:"


class _Scope(NamedTuple):
    """What a unit inherits."""

    is_translated: bool = True
    keeps_spaces: bool = False
    # As in Symfony's and Xcode's files for the source language, where a source may be just a key.
    has_text_in_targets: bool = False

    def within(self, element: Element) -> "_Scope":
        translate, space = element.get("translate"), element.get("space", XML)
        return self._replace(
            is_translated=translate != "no" if translate else self.is_translated,
            keeps_spaces=space == "preserve" if space else self.keeps_spaces,
        )


class _SourceSegment(NamedTuple):
    segment: XliffSegment
    original: Element  # that holds the text to translate
    message: str
    translation: str


class Reader(XmlCatalog):
    AFTER_LAYOUT = (
        r"<(?:!--|source|target|seg-source|/?(?:trans-unit|unit|segment|group|file|body|context)"
        r"|note|/notes|/?originalData|data|ignorable)"
    )

    def read(self) -> Entry:
        self.top = top = read_xml(self.text)
        if top.name != "xliff":
            raise Malformed(top.line, f"starts <{top.tag}>, but an XLIFF file starts <xliff>")
        self._texts: dict[int, list[_SourceSegment]] = {}  # by the start of their unit
        self._units: dict[int, Element] = {}
        self._is_version_2 = (top.get("version") or "").startswith("2") or bool(top.get("srcLang"))
        root = self._group("", top, _Scope())
        # Some tools start each target as a copy of its source, and give it no state.
        texts = (text for texts in self._texts.values() for text in texts)
        self._has_only_copies = all(text.translation in ("", text.message) for text in texts)
        return root

    def slots(self, entry: Entry) -> list[Slot]:
        target = self.context.languages.target_tag
        due = filter(self._is_due, self._texts[entry.start])
        return [slot for text in due for slot in text.segment.slots(text.original, target)]

    def translations(self, key: str, entry: Entry) -> dict[str, str]:
        done = (text for text in self._texts.get(entry.start, ()) if not self._is_due(text))
        return {key: " ".join(text.translation for text in done if text.translation)}

    def lacks_translation(self, entry: Entry) -> bool:
        return any(map(self._is_due, self._texts.get(entry.start, ())))

    def refill(self, entry: Entry, source: Catalog, wanted: Entry) -> list[Slot] | None:
        """Fill a unit in place, so that the translator's notes stay."""
        assert isinstance(source, Reader)
        is_same = (entry.message or "").split() == (wanted.message or "").split()
        if not (is_same and source.lacks_translation(wanted)):
            return None
        texts, target = self._texts[entry.start], self.context.languages.target_tag
        due = list(filter(self._is_due, texts)) or [text for text in texts if text.message]
        slots = (slot for text in due for slot in text.segment.slots(text.original, target))
        return [replace(slot, line=wanted.line) for slot in slots]

    def passage(self, entry: Entry, message: str) -> Passage:
        if not self.is_one_text(entry):
            return [message]
        segment, original, own, _ = self._texts[entry.start][0]
        return list(unfused(segment.passage(original if message == own else segment.target)))

    def rewrite(self, entry: Entry, key: str, message: Passage) -> list[Slot]:
        target = self._texts[entry.start][0].segment.target
        assert target is not None
        return [fixed_slot(target.content_start, target.content_end, joined(message, escape_text))]

    def is_one_text(self, entry: Entry) -> bool:
        return len(self._texts[entry.start]) == 1

    def describe(self, key: str, entry: Entry) -> tuple[str, str]:
        unit = self._units.get(entry.start)
        notes = unit.descendants("note") if unit else ()
        return "", " ".join(note.text for note in notes if not _is_ours(note))

    def notes(self) -> list[str]:
        notes = (one.text for one in self.top.descendants("note") if not _is_ours(one))
        others = (
            one.text
            for alt in self.top.descendants("alt-trans")
            for one in alt.descendants("target")
        )
        return [*super().notes(), *notes, *others]

    def is_fuzzy(self, entry: Entry) -> bool:
        return any(text.segment.needs_review for text in self._texts[entry.start])

    def mark(self, entry: Entry, is_fuzzy: bool) -> list[Slot]:
        slots = [slot for text in self._texts[entry.start] for slot in text.segment.mark(is_fuzzy)]
        if is_fuzzy:
            return slots
        unit = self._units[entry.start]
        for note in filter(_is_ours, unit.descendants("note")):
            notes = unit.find("notes")
            gone = notes if notes and notes.elements() == [note] else note
            slots.append(fixed_slot(self.space_start(gone.start), gone.end, ""))
        return slots

    def declared_source(self, entry: Entry) -> str:
        segments = (text.segment for text in self._texts[entry.start])
        return " ".join(" ".join(joined(one.passage(one.source)) for one in segments).split())

    def take_source(
        self, entry: Entry, source: Catalog, wanted: Entry, names_earlier: bool
    ) -> list[Slot] | None:
        """Take the new source, and put the earlier one into a note."""
        assert isinstance(source, Reader)
        unit, model = self._units[entry.start], source._units[wanted.start]
        olds, news = (list(one.descendants("source")) for one in (unit, model))
        if len(olds) != len(news) or unit.find("seg-source") or model.find("seg-source"):
            return None
        slots = [
            fixed_slot(old.start, old.end, source.text[new.start : new.end])
            for old, new in zip(olds, news, strict=True)
        ]
        for name in "id", "resname":
            if (value := model.get(name)) and value != unit.get(name):
                slots.append(attribute_slot(self.text, unit, name, value))
        if (data := model.find("originalData")) and not unit.find("originalData"):
            at, spelled = unit.elements("segment")[0].start, source.text[data.start : data.end]
            slots.append(fixed_slot(at, at, spelled))
        elif data and (own := unit.find("originalData")):
            slots.append(fixed_slot(own.start, own.end, source.text[data.start : data.end]))
        if names_earlier and not any(map(_is_ours, unit.descendants("note"))):
            slots.append(self._note(unit, f"{_EARLIER} {entry.message}"))
        return slots

    def _note(self, unit: Element, text: str) -> Slot:
        """Add a note: after the target in version 1.2, and before the segments in version 2."""
        prefix, elements = unit.tag.removesuffix(unit.name), unit.elements()
        note = f"<{prefix}note>{escape_text(text)}</{prefix}note>"
        gap = self.gap_before(self.entry("", elements[0]))
        if not self._is_version_2:
            return fixed_slot(elements[-1].end, elements[-1].end, gap + note)
        if (notes := unit.find("notes")) and not notes.is_self_closing:
            return fixed_slot(notes.content_end, notes.content_end, note)
        at = unit.elements("originalData", "segment", "ignorable")[0].start
        return fixed_slot(at, at, f"<{prefix}notes>{note}</{prefix}notes>{gap}")

    def adopt(self, source: Catalog, is_edited: bool) -> list[Slot]:
        assert isinstance(source, Reader)
        if source._is_version_2 != self._is_version_2:
            raise Malformed(self.top.line, "starts another version of XLIFF than the source has")
        return super().adopt(source, is_edited)

    def _is_due(self, text: _SourceSegment) -> bool:
        segment, state = text.segment, text.segment.state
        if not text.message or text.original is segment.target:
            return bool(text.message)
        is_copy = state in UNTRANSLATED or (state is None and self._has_only_copies)
        is_missing = not text.translation or (is_copy and text.translation == text.message)
        return is_missing and state not in FINISHED

    def _group(self, name: str, element: Element, scope: _Scope) -> Entry:
        entry, scope = self.entry(name, element), scope.within(element)
        if element.name == ("xliff" if self._is_version_2 else "file"):
            scope = self._set_language(entry, element, scope)
        body = element.find("body") or element
        seen: Counter[str] = Counter()
        children, files = [], body.elements("file")
        for child in body.elements():
            name = "" if files == [child] else _name(child)  # a lone file's name may be anything
            seen[name] += 1
            if seen[name] > 1:
                name += f"#{seen[name]}"
            if child.name in ("file", "group"):
                children.append(self._group(name, child, scope))
            elif child.name in _UNITS:
                children.append(self._unit(name, child, scope.within(child)))
            else:
                children.append(replace(self.entry(name, child), is_optional=True))
        return self.group(entry, body, children)

    def _set_language(self, entry: Entry, element: Element, scope: _Scope) -> _Scope:
        attribute = "trgLang" if self._is_version_2 else "target-language"
        named, languages = element.get(attribute), self.context.languages
        target = languages.target_tag
        if target is None or (named and names_language(named, target)):
            return scope
        if named and not names_language(named, languages.named_source):
            self.check_target(named, element.line)
        entry.edits = [attribute_slot(self.text, element, attribute, target)]
        return scope._replace(has_text_in_targets=bool(named))

    def _unit(self, name: str, unit: Element, scope: _Scope) -> Entry:
        entry = self.entry(name, unit)
        self._units[entry.start] = unit
        if scope.is_translated:
            texts = self._texts[entry.start] = list(self._segments(unit, scope))
            entry.message = " ".join(text.message for text in texts if text.message)
        return entry

    def _segments(self, unit: Element, scope: _Scope) -> Iterator[_SourceSegment]:
        for element in unit.elements("segment") if unit.name == "unit" else [unit]:
            source = element.find("seg-source") or element.find("source")
            if source is None:
                raise Malformed(element.line, f"starts a <{element.tag}> with no <source>. Add one")
            target = element.find("target")
            segment = XliffSegment(self, element, source, target, scope.within(source).keeps_spaces)
            translation = joined(segment.passage(target))
            if scope.has_text_in_targets and target and translation:
                yield _SourceSegment(segment, target, translation, "")
            else:
                yield _SourceSegment(segment, source, joined(segment.passage(source)), translation)


def _is_ours(note: Element) -> bool:
    return note.text.startswith(_EARLIER)


def _name(element: Element) -> str:
    if element.name in _UNITS:
        return element.get("id") or element.get("resname") or ""
    names = (element.get(key) for key in ("original", "id", "resname", "name"))
    return f"{element.name}:{next(filter(None, names), '')}"
