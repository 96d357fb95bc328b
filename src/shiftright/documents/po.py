"""gettext catalogues: fills the entries that have no translation, and marks them fuzzy."""

import gettext
import re
from functools import partial
from itertools import pairwise

from babel.messages.catalog import Catalog, Message
from babel.messages.pofile import PoFileError, escape, read_po

from shiftright.documents.document import Document, Line, Malformed, Slot, fixed_slot, lines_of
from shiftright.translation.marks import Passage, joined

_KEYWORD = re.compile(r"\s*(msgctxt|msgid_plural|msgid|msgstr\[?)")
_VALID = re.compile(
    r'\s*(?:#.*|(?:msgctxt|msgid|msgid_plural|msgstr(?:\[\d{1,2}\])?)?\s*"(?:[^"\\]|\\.)*"\s*)?'
)
_ENDS_ENTRY = ("", "msgstr", "msgstr[")
_FOLLOWS = {
    "msgctxt": _ENDS_ENTRY,
    "msgid": (*_ENDS_ENTRY, "msgctxt"),
    "msgid_plural": ("msgid",),
    "msgstr": ("msgid",),
    "msgstr[": ("msgid_plural", "msgstr["),
}
# Babel refuses some headers and numbers of plurals that gettext allows. None matters here.
_IGNORED = re.compile(
    r'^\s*(?:"(?:POT?-\w+-Date:|Content-Type:|Plural-Forms:.*INTEGER).*\\n"|#.*|msgstr\[[1-9]\d?\])'
)
# Only in a short label. Inside a word, _ makes a name and & before a capital an abbreviation.
_ACCESS_KEY = re.compile(
    r"(?=.{,40}\Z)([^\W_][A-Za-z ]*?|)((?<!\w)[&_]|&(?=[a-z]))([A-Za-z][A-Za-z ]*[.…:?]*)"
)
_CHARSET = re.compile(r"Content-Type:[^\r\n]{0,80}charset=(?!utf-?8)([\w.:-]+)", re.IGNORECASE)


def parse(text: str) -> Document:
    lines = list(lines_of(text))
    _check_lines(lines)
    catalog = _catalog(lines)
    _check_repeats(lines, catalog)
    slots = []
    for message in catalog:
        if _strings(message.id)[0] and message.lineno and not any(_strings(message.string)):
            slots += _entry_slots(message, catalog, lines)
    first_entry = min((m.lineno for m in catalog if m.id and m.lineno), default=0)
    header_end = lines[first_entry - 1].start if first_entry else len(text)
    if charset := _CHARSET.search(text, 0, header_end):
        slots.append(fixed_slot(*charset.span(1), "UTF-8"))  # as the output is
    return Document(text, sorted(slots, key=lambda slot: slot.start))


def _check_lines(lines: list[Line]) -> None:
    """What Babel lets pass, though it would lose an entry."""
    last = Line(0, 0, "", "")
    for line in [*lines, Line(0, 0, 'msgid ""', "")]:
        if not _VALID.fullmatch(line.text):
            raise Malformed(line.number, 'is not like msgid "text". Check its keyword and quotes')
        keyword, before = _keyword(line), _keyword(last)
        if keyword and before not in _FOLLOWS[keyword]:
            if before in _ENDS_ENTRY:
                raise Malformed(line.number, f"has a {keyword} that belongs to no msgid. Remove it")
            raise Malformed(last.number, f"has a {before} whose entry is incomplete. Complete it")
        last = line if keyword else last


def _check_repeats(lines: list[Line], catalog: Catalog) -> None:
    known = {message.lineno for message in catalog}
    for line, following in pairwise(lines):
        is_empty = line.text.split() == ["msgid", '""'] and _keyword(following)
        if _keyword(line) == "msgid" and line.number not in known and not is_empty:
            raise Malformed(line.number, "repeats an earlier msgid. Merge them with msguniq")


def _catalog(lines: list[Line]) -> Catalog:
    try:
        read = [_IGNORED.sub("", line.text) for line in lines]
        return read_po(read, abort_invalid=True)
    except PoFileError as error:
        cause = str(error).rpartition(" on ")[0]
        raise Malformed(error.lineno + 1, f"is out of place ({cause}). Correct it") from None
    except ValueError as error:
        raise Malformed(1, f"starts a header with a bad value ({error}). Correct it") from None


def _entry_slots(message: Message, catalog: Catalog, lines: list[Line]) -> list[Slot]:
    at = first = (message.lineno or 1) - 1
    while not _keyword(lines[first]).startswith("msgstr"):
        first += 1
    last = first
    for index in range(first + 1, len(lines)):
        if lines[index].text.lstrip().startswith(('"', "msgstr")):
            last = index
        elif lines[index].text.strip():
            break
    line_end = lines[at].line_end
    forms = _plural_forms(catalog) if message.pluralizable else None
    keys = [_access_key(source) for source in _strings(message.id)]
    write = partial(_written, keys=[key for _, key in keys], forms=forms, line_end=line_end)
    passages = [[label] for label, _ in keys]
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


def _access_key(source: str) -> tuple[str, str]:
    """For a menu's `Save &as` or `_Open`: the plain label, and the sign with its letter."""
    match = _ACCESS_KEY.fullmatch(source)
    return (match[1] + match[3], match[2] + match[3][0]) if match else (source, "")


def _with_access_key(label: str, key: str) -> str:
    """On the same letter if the label has it, and else on the first."""
    places = [rf"\b{key[1:]}", *[key[1:]] * key.startswith("&"), r"\w|$"] if key else []
    found = next(filter(None, (re.search(place, label, re.IGNORECASE) for place in places)), None)
    return label[: found.start()] + key[0] + label[found.start() :] if found else label


def _written(
    *translations: Passage, keys: list[str], forms: list[int] | None, line_end: str
) -> str:
    texts = list(map(escape, map(_with_access_key, map(joined, translations), keys)))
    if forms is None:
        return f"msgstr {texts[0]}"
    return line_end.join(f"msgstr[{index}] {texts[form]}" for index, form in enumerate(forms))


def _strings(value: object) -> list[str]:
    return list(value) if isinstance(value, list | tuple) else [str(value or "")]


def _keyword(line: Line) -> str:
    match = _KEYWORD.match(line.text)
    return match[1] if match else ""
