"""gettext catalogs: fills the entries that have no translation, and marks them fuzzy."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice

from shiftright.documents.document import Context, Document, Slot, fixed_slot, lines_of
from shiftright.documents.formats.access_keys import split_access_key, with_access_key
from shiftright.documents.formats.po_header import Header
from shiftright.documents.formats.po_syntax import Entry, read_entries, spelled
from shiftright.documents.wrapping import wrapped
from shiftright.tokenization.scripts import width
from shiftright.translation.markup import icu
from shiftright.translation.markup.seams import runs_on
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import ANY_NUMBER, Mark, Passage, Role, joined, marked, unfused

_FULL_LINE = 50  # columns; one this long with no stop at its end was broken for its length
_SHORTEST_WRAPPED = 20  # columns
_COLUMN_GAP = re.compile(r"(?<=\S)(?: {3,}|(?<![.!?]) {2}|\t)(?=\S)")  # as in a list of options
# With the flag that a format string has, "% d" is one too.
_DIRECTIVE = re.compile(
    r"%(?:\(\w+\)|\d+\$)?[-+ #0'I]*[\d*$]*(?:\.[\d*$]*)?[hlLqjzt]*(?:<\w+>|.|$)"
)
_PRINTF_FLAG = re.compile(r"(?<!no-)\b(?:c|objc|python|php|perl|awk|lua|javascript|ruby)-format")


def parse(text: str, context: Context) -> Document:
    entries = read_entries(text)
    line_end = next((line.line_end for line in lines_of(text)), "") or "\n"
    messages = [entry for entry in entries if entry.get("msgid") or entry.get("msgctxt")]
    slots: list[Slot] = []
    header = Header("", 1)
    for entry in entries:
        if not (entry.get("msgid") or entry.get("msgctxt")):
            (field, *_) = entry.translations
            header = Header(field.text, entry.fields[0].line).for_target(
                context.languages,
                has_translations=any(map(_is_translated, messages)),
                has_plurals=any(message.get("msgid_plural") for message in messages),
            )
            if header.text != field.text:
                written = spelled("msgstr", header.text, line_end)
                slots.append(fixed_slot(field.start, field.end, written))
    forms = header.counts_by_form() if any(m.get("msgid_plural") for m in messages) else []
    words = {w for m in messages for w in re.findall(r"\w+", str(m.get("msgid")).lower())}
    for entry in messages:
        if entry.get("msgid") and not _is_translated(entry):
            slots += [*_fuzzy_flag(entry, line_end), _entry_slot(entry, forms, words, line_end)]
    return Document(text, sorted(slots, key=lambda slot: slot.start))


@dataclass(frozen=True)
class _Message:
    """One string to fill. Lines that were broken only for their length are read as one."""

    source: str
    paragraphs: list[list[str]]
    passages: list[Passage]
    access_key: str

    @classmethod
    def read(
        cls, source: str, words: Set[str], is_printf: bool, count: int | None = None
    ) -> "_Message":
        label, key = split_access_key(source, words)
        paragraphs = _paragraphs(label)
        texts = [" ".join([first, *(line.strip() for line in rest)]) for first, *rest in paragraphs]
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


def _is_translated(entry: Entry) -> bool:
    return any(field.text for field in entry.translations)


def _entry_slot(entry: Entry, forms: list[list[int]], words: Set[str], line_end: str) -> Slot:
    singular, plural = str(entry.get("msgid")), entry.get("msgid_plural")
    is_printf = any(c.text.startswith("#,") and _PRINTF_FLAG.search(c.text) for c in entry.comments)
    if plural is None:
        messages = {"msgstr": _Message.read(singular, words, is_printf)}
    else:
        sources = (_plural_source(singular, plural, counts, len(forms)) for counts in forms)
        messages = {
            f"msgstr[{form}]": _Message.read(source, words, is_printf, count)
            for form, (source, count) in enumerate(sources)
        }
    write = partial(_written, messages=messages, is_printf=is_printf, line_end=line_end)
    passages = [passage for message in messages.values() for passage in message.passages]
    line = next(field.line for field in entry.fields if field.keyword == "msgid")
    return Slot(entry.translations[0].start, entry.translations[-1].end, line, passages, write)


def _plural_source(singular: str, plural: str, counts: list[int], forms: int) -> tuple[str, int]:
    """Which text a form translates, and a number that it serves, for the model to agree with."""
    if counts == [1] or (1 in counts and forms > 1 and _variables(singular) == _variables(plural)):
        return singular, 1
    if ANY_NUMBER in counts or not counts:
        return plural, ANY_NUMBER
    return plural, next((count for count in counts if count > 1), counts[-1])


def _variables(text: str) -> list[str]:
    return sorted(part.raw for part in with_spans([text]) if isinstance(part, Mark))


def _passage(text: str, is_printf: bool, count: int | None) -> Passage:
    parts: Passage = marked([text], _directives) if is_printf else [text]
    if not icu.spans_of_choices(text):
        parts = marked(parts, _layout)
    return parts if count is None else _with_count(parts, count)


def _directives(text: str) -> Iterator[tuple[int, int, Mark]]:
    for match in _DIRECTIVE.finditer(text):
        first, *others = with_spans([match[0]])
        if isinstance(first, str) or others:
            first = Mark(match[0], is_markup=False, keeps_order=True)
        yield *match.span(), first


def _layout(text: str) -> Iterator[tuple[int, int, Mark]]:
    """The gaps between columns, and &&, which is & in a label."""
    for match in re.finditer(rf"{_COLUMN_GAP.pattern}|(?<= )&&(?= )", text):
        is_gap = match[0].isspace()
        mark = Mark(match[0], Role.BREAK) if is_gap else Mark("&&", Role.CHARACTER, "&")
        yield *match.span(), replace(mark, is_markup=False)


def _with_count(passage: Passage, count: int) -> Passage:
    parts = with_spans(icu.with_choices(passage))
    counts = (i for i, part in enumerate(parts) if isinstance(part, Mark) and part.example)
    if (index := next(counts, None)) is not None and isinstance(mark := parts[index], Mark):
        parts[index] = replace(mark, example=count)
    return list(unfused(parts))


def _paragraphs(text: str) -> list[list[str]]:
    if "\n" not in text or icu.spans_of_choices(text):
        return [[text]]
    first, *lines = text.split("\n")
    paragraphs = [[first]]
    for line in lines:
        last = paragraphs[-1][-1]
        is_full = len(last) >= _FULL_LINE and runs_on(last, "a") and line[:1].isalnum()
        is_list = len(last) < _SHORTEST_WRAPPED or any(map(_COLUMN_GAP.search, (last, line)))
        if (runs_on(last, line) or is_full) and not is_list:
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    return paragraphs


def _wrapped_like(source: list[str], translation: Passage) -> str:
    if len(source) == 1:
        return joined(translation)
    indent = source[1][: len(source[1]) - len(source[1].lstrip())]
    most = max(max(map(width, source)) - len(indent), _SHORTEST_WRAPPED)
    lines = wrapped(translation, most, len(source), indent=-len(indent))
    return f"\n{indent}".join(map(joined, lines))


def _fuzzy_flag(entry: Entry, line_end: str) -> list[Slot]:
    for start, text in entry.comments:
        if text.startswith("#,"):
            has_it = "fuzzy" in re.split(r"[\s,]+", text)
            return [] if has_it else [fixed_slot(start, start + 2, "#, fuzzy,")]
    previous = (start for start, text in entry.comments if text.startswith("#|"))  # goes below it
    top = next(previous, entry.fields[0].start)
    return [fixed_slot(top, top, f"#, fuzzy{line_end}")]


def _written(
    *translations: Passage, messages: dict[str, _Message], is_printf: bool, line_end: str
) -> str:
    remaining = iter(translations)
    return line_end.join(
        spelled(
            keyword,
            message.written([*islice(remaining, len(message.passages))], is_printf),
            line_end,
        )
        for keyword, message in messages.items()
    )
