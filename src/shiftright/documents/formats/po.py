"""gettext catalogs: fills the entries that have no translation, and marks them fuzzy."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice

from shiftright.documents.document import Context, Document, Slot, fixed_slot, lines_of
from shiftright.documents.formats.access_keys import split_access_key, with_access_key
from shiftright.documents.formats.po_header import Header
from shiftright.documents.formats.po_syntax import Entry, read_entries, spelled
from shiftright.documents.wrapping import wrapped
from shiftright.text.scripts import width
from shiftright.translation.markup import icu
from shiftright.translation.markup.seams import runs_on
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import ANY_NUMBER, Mark, Passage, joined, unfused

_FULL_LINE = 50  # columns; one this long with no stop at its end was broken for its length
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
    def read(cls, source: str, words: Set[str], count: int | None = None) -> "_Message":
        label, key = split_access_key(source, words)
        paragraphs = _paragraphs(label)
        texts = [" ".join([first, *(line.strip() for line in rest)]) for first, *rest in paragraphs]
        return cls(source, paragraphs, [_with_count(text, count) for text in texts], key)

    def written(self, translations: Sequence[Passage], is_printf: bool) -> str:
        if list(map(joined, translations)) == list(map(joined, self.passages)):
            return self.source
        lines = []
        for source, translation in zip(self.paragraphs, translations, strict=True):
            if is_printf and "%" not in _plain_text(" ".join(source)):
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
    if plural is None:
        messages = {"msgstr": _Message.read(singular, words)}
    else:
        sources = (_plural_source(singular, plural, counts, len(forms)) for counts in forms)
        messages = {
            f"msgstr[{form}]": _Message.read(source, words, count)
            for form, (source, count) in enumerate(sources)
        }
    is_printf = any(c.text.startswith("#,") and _PRINTF_FLAG.search(c.text) for c in entry.comments)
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


def _plain_text(text: str) -> str:
    return "".join(part for part in with_spans([text]) if isinstance(part, str))


def _with_count(text: str, count: int | None) -> Passage:
    if count is None:
        return [text]
    parts = with_spans(icu.with_choices([text]))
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
        if runs_on(last, line) or is_full:
            paragraphs[-1].append(line)
        else:
            paragraphs.append([line])
    return paragraphs


def _wrapped_like(source: list[str], translation: Passage) -> str:
    if len(source) == 1:
        return joined(translation)
    indent = source[1][: len(source[1]) - len(source[1].lstrip())]
    most = max(max(map(width, source)) - len(indent), 20)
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
