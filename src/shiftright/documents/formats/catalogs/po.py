"""gettext catalogs: fills the entries that have no translation, and marks them fuzzy."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate

from shiftright.documents.formats.catalogs import keyed
from shiftright.documents.formats.catalogs.access_keys import split_access_key, with_access_key
from shiftright.documents.formats.catalogs.message_text import variables, with_count
from shiftright.documents.formats.catalogs.po_header import Header
from shiftright.documents.formats.catalogs.po_syntax import PoEntry, read_entries, spelled
from shiftright.documents.formats.document import Slot, fixed_slot
from shiftright.documents.formats.wrapping import wrapped
from shiftright.tokenization.scripts import width
from shiftright.tokenization.sentences import STOPS
from shiftright.translation.markup import icu, printf
from shiftright.translation.markup.soft_breaks import runs_on
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import ANY_NUMBER, Mark, Passage, Range, Role, joined, marked

_FULL_LINE = 50  # columns; one this long with no stop at its end was broken for its length
_SHORTEST_WRAPPED = 20  # columns
_COLUMN_GAP = re.compile(r"(?<=\S)(?: {3,}|(?<![.!?]) {2}|\t)(?=\S)")  # as in a list of options
_DIRECTIVE = re.compile(printf.C_DIRECTIVE)
_PRINTF_FLAG = re.compile(r"(?<!no-)\b(?:c|objc|python|php|perl|awk|lua|javascript|ruby)-format")


class Reader(keyed.Catalog):
    """An entry with plural forms is one entry here, and has a key for each form."""

    def read(self) -> keyed.Entry:
        entries = read_entries(self.text)
        messages = [entry for entry in entries if entry.get("msgid") or entry.get("msgctxt")]
        self._entries = {entry.start: entry for entry in entries}
        end = self.space_start(len(self.text))
        root = keyed.group_of(keyed.Entry("", 1, 0, end, (0, end)), [*map(_keyed, entries)], end)
        root.inside = None if entries else end
        self._header = Header("", 1)
        for entry in entries:
            if not (entry.get("msgid") or entry.get("msgctxt")):
                root.edits = self._read_header(entry, messages)
        return root

    def slots(self, entry: keyed.Entry) -> list[Slot]:
        return self._slots(self._entries[entry.start], self)

    def sources(self, key: str, entry: keyed.Entry) -> dict[str, str]:
        own = self._entries[entry.start]
        if own.get("msgid_plural") is None:
            return super().sources(key, entry)
        return {f"{key}/{i}": text for i, (text, _) in enumerate(_plural_sources(own, self.forms))}

    def translations(self, key: str, entry: keyed.Entry) -> dict[str, str]:
        own = self._entries[entry.start]
        if own.get("msgid_plural") is None:
            return {key: own.translations[0].text} if entry.message else {}
        return {f"{key}/{form}": field.text for form, field in enumerate(own.translations)}

    def entry_key(self, key: str) -> str:
        return key.partition("/")[0]

    def lacks_translation(self, entry: keyed.Entry) -> bool:
        return not _is_translated(self._entries[entry.start])

    def refill(
        self, entry: keyed.Entry, source: keyed.Catalog, wanted: keyed.Entry
    ) -> list[Slot] | None:
        """Fill an entry in place, so that the translator's comments stay."""
        assert isinstance(source, Reader)
        own, model = self._entries[entry.start], source._entries[wanted.start]
        if _is_translated(model):
            return None
        slots = _fuzzy_flag(own, self.line_end)
        for field in own.fields:
            if field.keyword == "msgid_plural" and field.text != (text := model.get(field.keyword)):
                written = spelled(field.keyword, text or "", self.line_end)
                slots.append(fixed_slot(field.start, field.end, written))
        return [*slots, *_form_slots(model, source, self, (own.translations[0].start, entry.end))]

    def rewrite(self, entry: keyed.Entry, key: str, message: Passage) -> list[Slot]:
        form = key.partition("/")[2]
        field = self._entries[entry.start].translations[int(form or 0)]
        keyword = f"msgstr[{form}]" if form else "msgstr"
        return [
            fixed_slot(field.start, field.end, spelled(keyword, joined(message), self.line_end))
        ]

    def describe(self, key: str, entry: keyed.Entry) -> tuple[str, str]:
        own = self._entries[entry.start]
        extracted = (one.text[2:].strip() for one in own.comments if one.text.startswith("#."))
        return own.get("msgctxt") or "", " ".join(extracted)

    def notes(self) -> list[str]:
        comments = (one.text for entry in self._entries.values() for one in entry.comments)
        return [text for text in comments if text[1:2] not in ".:,|"]  # the others are programs'

    def is_fuzzy(self, entry: keyed.Entry) -> bool:
        return not _fuzzy_flag(self._entries[entry.start], self.line_end)

    def mark(self, entry: keyed.Entry, is_fuzzy: bool) -> list[Slot]:
        own, slots = self._entries[entry.start], []
        if is_fuzzy:
            return _fuzzy_flag(own, self.line_end)
        for start, text in (one for one in own.comments if one.text.startswith(("#,", "#|"))):
            flags = [flag.strip() for flag in text[2:].split(",") if flag.strip() != "fuzzy"]
            rest = f"#, {', '.join(flags)}{self.line_end}" if flags and text[1] == "," else ""
            slots.append(fixed_slot(start, start + len(text) + len(self.line_end), rest))
        return slots

    def declared_source(self, entry: keyed.Entry) -> str:
        return self._entries[entry.start].get("msgid_plural") or entry.message or ""

    def take_source(
        self, entry: keyed.Entry, source: keyed.Catalog, wanted: keyed.Entry, names_earlier: bool
    ) -> list[Slot] | None:
        """Take the new source and its flags as msgmerge does, with the earlier in #| lines."""
        assert isinstance(source, Reader)
        own, model = self._entries[entry.start], source._entries[wanted.start]
        if (own.get("msgid_plural") is None) != (model.get("msgid_plural") is None):
            return None
        earlier = [one.text for one in own.comments if one.text.startswith("#|")]
        if names_earlier and not earlier:
            earlier = [f"#| {line}" for line in _source_lines(own)]
        lines = [one.text for one in own.comments if one.text[1:2] not in (".", ":", ",", "|")]
        lines += [one.text for one in model.comments if one.text[1:2] in (".", ":", ",")]
        lines += [*earlier, *_source_lines(model), ""]
        return [fixed_slot(own.start, own.translations[0].start, self.line_end.join(lines))]

    def reshape(
        self, entry: keyed.Entry, group: keyed.Entry, destination: keyed.Catalog
    ) -> list[Slot] | None:
        """Give a copy the plural forms that the destination's header declares."""
        assert isinstance(destination, Reader)
        return self._slots(self._entries[entry.start], destination) if entry.message else None

    def gap_before(self, entry: keyed.Entry) -> str:
        return self.line_end * 2

    @cached_property
    def words(self) -> set[str]:
        texts = (entry.get("msgid") or "" for entry in self._entries.values())
        return {word for text in texts for word in re.findall(r"\w+", text.lower())}

    @cached_property
    def forms(self) -> list[list[int]]:
        return self._header.counts_by_form()

    def _slots(self, entry: PoEntry, destination: "Reader") -> list[Slot]:
        if _is_translated(entry):
            return []
        span = entry.translations[0].start, entry.translations[-1].end
        return [*_fuzzy_flag(entry, self.line_end), *_form_slots(entry, self, destination, span)]

    def _read_header(self, entry: PoEntry, messages: list[PoEntry]) -> list[Slot]:
        (field, *_) = entry.translations
        self._header = Header(field.text, entry.fields[0].line).for_target(
            self.context.languages,
            has_translations=any(map(_is_translated, messages)),
            has_plurals=any(message.get("msgid_plural") for message in messages),
        )
        written = spelled("msgstr", self._header.text, self.line_end)
        is_same = self._header.text == field.text
        return [] if is_same else [fixed_slot(field.start, field.end, written)]


def _keyed(entry: PoEntry) -> keyed.Entry:
    """Return an entry under its name in a compiled catalog, with the context first."""
    context, singular = entry.get("msgctxt"), entry.get("msgid") or ""
    name = singular if context is None else f"{context}\x04{singular}"
    if entry.get("msgid_plural") is not None:
        name += "[n]"
    span = entry.start, entry.fields[-1].end
    found = keyed.Entry(name, entry.fields[0].line, *span, span, singular or None)
    found.is_optional = not singular
    return found


@dataclass(frozen=True)
class _PoString:
    """One string to fill. Lines that were broken only for their length are read as one."""

    source: str
    paragraphs: list[list[str]]
    passages: list[Passage]
    access_key: str

    @classmethod
    def read(
        cls, source: str, catalog: Reader, is_printf: bool, count: int | None = None
    ) -> "_PoString":
        if catalog.context.remembers(source):  # its match is for the whole string, as it is
            return cls(source, [[source]], [_passage(source, is_printf, count)], "")
        label, key = split_access_key(source, catalog.words)
        paragraphs = _paragraphs(label)
        texts = [re.sub(r"\s*\n\s*", " ", "\n".join(lines)) for lines in paragraphs]
        return cls(source, paragraphs, [_passage(text, is_printf, count) for text in texts], key)

    def written(self, translations: Sequence[Passage], is_printf: bool) -> str:
        if list(map(joined, translations)) == list(map(joined, self.passages)):
            return self.source
        lines = []
        for source, translation in zip(self.paragraphs, translations, strict=True):
            if is_printf:  # every directive is a mark, so any other % is the model's
                translation = [
                    p.replace("%", "%%") if isinstance(p, str) else p for p in translation
                ]
            lines.append(_wrapped_like(source, translation))
        text = "\n".join(lines)
        parts = with_spans([text])
        ends = accumulate(len(joined([part])) for part in parts)
        spans = [
            (end - len(p.raw), end)
            for p, end in zip(parts, ends, strict=True)
            if isinstance(p, Mark)
        ]
        return with_access_key(text, self.access_key, spans)


def _is_translated(entry: PoEntry) -> bool:
    return any(field.text for field in entry.translations)


def _source_lines(entry: PoEntry) -> list[str]:
    fields = (field for field in entry.fields if not field.keyword.startswith("msgstr"))
    return [line for one in fields for line in spelled(one.keyword, one.text, "\n").split("\n")]


def _form_slots(entry: PoEntry, catalog: Reader, destination: Reader, span: Range) -> list[Slot]:
    """Return a slot for each msgstr. Together they replace the span."""
    is_printf = any(c.text.startswith("#,") and _PRINTF_FLAG.search(c.text) for c in entry.comments)
    is_plural = entry.get("msgid_plural") is not None
    sources: Sequence[tuple[str, int | None]] = [(str(entry.get("msgid")), None)]
    if is_plural:
        sources = _plural_sources(entry, destination.forms)
    line, slots = next(field.line for field in entry.fields if field.keyword == "msgid"), []
    for form, (source, count) in enumerate(sources):
        message = _PoString.read(source, catalog, is_printf, count)
        gap, start = (catalog.line_end, span[1]) if form else ("", span[0])
        keyword = gap + (f"msgstr[{form}]" if is_plural else "msgstr")
        write = partial(_written, keyword, message, is_printf, catalog.line_end)
        key = f"/{form}" if is_plural else ""
        slots.append(Slot(start, span[1], line, message.passages, write, key))
    return slots


def _plural_sources(entry: PoEntry, forms: list[list[int]]) -> list[tuple[str, int]]:
    singular, plural = str(entry.get("msgid")), str(entry.get("msgid_plural"))
    return [_plural_source(singular, plural, counts, len(forms)) for counts in forms]


def _plural_source(singular: str, plural: str, counts: list[int], forms: int) -> tuple[str, int]:
    """Return the text that a form translates, and a number for the model to agree with."""
    if counts == [1] or (
        1 in counts and forms > 1 and variables([singular]) == variables([plural])
    ):
        return singular, 1
    if ANY_NUMBER in counts or not counts:
        return plural, ANY_NUMBER
    return plural, next((count for count in counts if count > 1), counts[-1])


def _passage(text: str, is_printf: bool, count: int | None) -> Passage:
    parts: Passage = marked([text], _directives) if is_printf else [text]
    if not icu.spans_of_choices(text):
        parts = marked(parts, _layout)
    return with_count(parts, count)


def _directives(text: str) -> Iterator[tuple[int, int, Mark]]:
    for match in _DIRECTIVE.finditer(text):
        first, *others = with_spans([match[0]])
        if isinstance(first, str) or others:
            first = Mark(match[0], is_markup=False, keeps_order=True)
        yield *match.span(), first


def _layout(text: str) -> Iterator[tuple[int, int, Mark]]:
    """Mark the gaps between columns, and &&, which is & in a label."""
    for match in re.finditer(rf"{_COLUMN_GAP.pattern}|(?<= )&&(?= )", text):
        is_gap = match[0].isspace()
        mark = Mark(match[0], Role.BREAK) if is_gap else Mark("&&", Role.CHARACTER, "&")
        yield *match.span(), replace(mark, is_markup=False)


def _paragraphs(text: str) -> list[list[str]]:
    if "\n" not in text or icu.spans_of_choices(text):
        return [[text]]
    first, *lines = text.split("\n")
    paragraphs = [[first]]
    for line, reaches_a_stop in zip(lines, _run_on_to_a_stop(lines), strict=True):
        last = paragraphs[-1][-1]
        is_full = len(last) >= _FULL_LINE and runs_on(last, "a") and line[:1].isalnum()
        opening = paragraphs[-1][0]
        is_sentence = reaches_a_stop and opening[:1].isupper() and ":" not in last + line
        is_short_item = len(last) < _SHORTEST_WRAPPED and not is_sentence
        is_list = is_short_item or any(map(_COLUMN_GAP.search, (last, line)))
        if (runs_on(last, line) or is_full) and not is_list:
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    return paragraphs


def _run_on_to_a_stop(lines: list[str]) -> list[bool]:
    """Tell for each line whether it runs on to a sentence's stop, as a list's item does not."""
    found = [False]
    for line, following in zip(reversed(lines), ["", *reversed(lines)], strict=False):
        found.append(line.rstrip().endswith(STOPS) or (found[-1] and runs_on(line, following)))
    return found[:0:-1]


def _wrapped_like(source: list[str], translation: Passage) -> str:
    if len(source) == 1:
        return joined(translation)
    indent = source[1][: len(source[1]) - len(source[1].lstrip())]
    most = max(max(map(width, source)) - len(indent), _SHORTEST_WRAPPED)
    lines = wrapped(translation, most, len(source), indent=-len(indent))
    padding = source[-1][len(source[-1].rstrip()) :]  # as after a prompt
    return f"\n{indent}".join(map(joined, lines)).rstrip() + padding


def _fuzzy_flag(entry: PoEntry, line_end: str) -> list[Slot]:
    for start, text in entry.comments:
        if text.startswith("#,"):
            has_it = "fuzzy" in re.split(r"[\s,]+", text)
            return [] if has_it else [fixed_slot(start, start + 2, "#, fuzzy,")]
    previous = (start for start, text in entry.comments if text.startswith("#|"))  # goes below it
    top = next(previous, entry.fields[0].start)
    return [fixed_slot(top, top, f"#, fuzzy{line_end}")]


def _written(
    keyword: str, message: _PoString, is_printf: bool, line_end: str, *translations: Passage
) -> str:
    return spelled(keyword, message.written(translations, is_printf), line_end)
