"""gettext catalogues: fills the entries that have no translation, and marks them fuzzy."""

import gettext
import re
from functools import partial

from babel.messages.catalog import Catalog, Message
from babel.messages.pofile import PoFileError, escape, read_po

from shiftright.documents.document import Document, Line, Malformed, Slot, fixed_slot, lines_of
from shiftright.translation.marks import Passage, joined

_KEYWORD = re.compile(r"\s*(msgctxt|msgid_plural|msgid|msgstr)")
_VALID = re.compile(
    r'\s*(?:#.*|(?:msgctxt|msgid|msgid_plural|msgstr(?:\[\d{1,2}\])?)?\s*"(?:[^"\\]|\\.)*"\s*)?'
)
# Babel refuses some values of these that gettext allows, and none of them matters here.
_IGNORED = re.compile(r'\s*"(?:POT?-\w+-Date:|Content-Type:|Plural-Forms:.*INTEGER).*\\n"\s*|\s*#.*')
_CHARSET = re.compile(r"Content-Type:[^\r\n]{0,80}charset=(?!utf-?8)([\w.:-]+)", re.IGNORECASE)


def parse(text: str) -> Document:
    lines = list(lines_of(text))
    catalog = _catalog(lines)
    slots = []
    for message in catalog:
        if message.id and message.lineno and not any(_strings(message.string)):
            slots += _entry_slots(message, catalog, lines)
    first_entry = min((m.lineno for m in catalog if m.id and m.lineno), default=0)
    header_end = lines[first_entry - 1].start if first_entry else len(text)
    if charset := _CHARSET.search(text, 0, header_end):
        slots.append(fixed_slot(*charset.span(1), "UTF-8"))  # as the output is
    return Document(text, sorted(slots, key=lambda slot: slot.start))


def _catalog(lines: list[Line]) -> Catalog:
    waiting = 0  # the line of a msgid that has had no msgstr yet
    for line in lines:
        if not _VALID.fullmatch(line.text):
            raise Malformed(line.number, 'is not like msgid "text". Check its keyword and quotes')
        if waiting and _keyword(line) in ("msgid", "msgctxt"):
            break
        waiting = {"msgid": line.number, "msgstr": 0}.get(_keyword(line), waiting)
    if waiting:
        raise Malformed(waiting, 'has a msgid without a msgstr. Add msgstr ""')
    try:
        read = ["" if _IGNORED.fullmatch(line.text) else line.text for line in lines]
        return read_po(read, abort_invalid=True)
    except PoFileError as error:
        cause = str(error).rpartition(" on ")[0]
        raise Malformed(error.lineno + 1, f"is out of place ({cause}). Correct it") from None
    except ValueError as error:
        raise Malformed(1, f"starts a header with a bad value ({error}). Correct it") from None


def _entry_slots(message: Message, catalog: Catalog, lines: list[Line]) -> list[Slot]:
    at = first = (message.lineno or 1) - 1
    while _keyword(lines[first]) != "msgstr":
        first += 1
    last = first
    while last + 1 < len(lines) and lines[last + 1].text.lstrip().startswith(('"', "msgstr")):
        last += 1
    line_end = lines[at].line_end
    forms = _plural_forms(catalog) if message.pluralizable else None
    write = partial(_written, forms=forms, line_end=line_end)
    passages = [[source] for source in _strings(message.id)]
    return [
        *_fuzzy_flag(lines, at),
        Slot(lines[first].start, lines[last].end, at + 1, passages, write),
    ]


def _fuzzy_flag(lines: list[Line], msgid: int) -> list[Slot]:
    top = msgid
    while top and lines[top - 1].text.lstrip().startswith('"'):
        top -= 1
    top = top - 1 if top and _keyword(lines[top - 1]) == "msgctxt" else msgid
    while top and lines[top - 1].text.startswith("#|"):  # flags go above the previous msgid
        top -= 1
    above = top
    while above and lines[above - 1].text.startswith("#") and lines[above - 1].text[:2] != "#~":
        above -= 1
        if (flags := lines[above]).text.startswith("#,"):
            has_it = "fuzzy" in re.split(r"[\s,]+", flags.text)
            return [] if has_it else [fixed_slot(flags.start, flags.start + 2, "#, fuzzy,")]
    return [fixed_slot(lines[top].start, lines[top].start, f"#, fuzzy{lines[msgid].line_end}")]


def _plural_forms(catalog: Catalog) -> list[int]:
    """For each msgstr[i], 0 if it translates the singular and 1 if the plural."""
    try:
        singular = gettext.c2py(catalog.plural_expr)(1) if catalog.num_plurals > 1 else None
    except (ValueError, ArithmeticError):
        singular = 0
    if not 1 <= catalog.num_plurals <= 20:
        raise Malformed(1, "starts a header whose nplurals is not from 1 to 20. Correct it")
    return [int(form != singular) for form in range(catalog.num_plurals)]


def _written(*translations: Passage, forms: list[int] | None, line_end: str) -> str:
    texts = [escape(joined(translation)) for translation in translations]
    if forms is None:
        return f"msgstr {texts[0]}"
    return line_end.join(f"msgstr[{index}] {texts[form]}" for index, form in enumerate(forms))


def _strings(value: object) -> list[str]:
    return list(value) if isinstance(value, list | tuple) else [str(value or "")]


def _keyword(line: Line) -> str:
    match = _KEYWORD.match(line.text)
    return match[1] if match else ""
