"""Reads a glossary from CSV or TSV, as spreadsheets save them."""

import io
import re
from functools import cache
from pathlib import Path

from shiftright.documents.formats.document import FileName
from shiftright.errors import OtherLanguages, ShiftrightError
from shiftright.files.reading import Input
from shiftright.files.tables import BadCsv, read_csv
from shiftright.inputs.languages import short_code
from shiftright.translation.warning import warn

_NumberedCells = tuple[int, list[str]]  # a line number, and the cells

_CODE = re.compile(r"[A-Za-z]{2}(?:[-_][A-Za-z]{2,4})?")
_SOURCE_HEADING = re.compile(r"(source|src|original|from|term|word)( (term|text|language))?")
_TARGET_HEADING = re.compile(r"(target|tgt|trg|translation|to)( (term|text|language))?")


def read_glossary(
    path: FileName,
    source: str | None = None,
    target: str | None = None,
    encoding: str = "utf-8",
) -> dict[str, str]:
    """Read terms from two columns, source first, or from those that a header names."""
    rows = _rows(Input(None, Path(path), encoding).read_exactly(), path)
    rows = _for_pair(rows, source, target, path)
    columns, rows = _columns(rows, source, target, path)
    terms: dict[str, str] = {}
    for line, cells in rows:
        term, translation = (cells[i] if i < len(cells) else "" for i in columns)
        if len(cells) == 1:
            raise _error(path, line, "needs a term and its translation, with , ; or a tab between")
        if bool(term) != bool(translation):
            message = f"{path}, line {line}: {term or translation!r} has an empty cell beside it"
            warn(f"{message}, and was skipped.")
        elif term and terms.setdefault(term, translation) != translation:
            raise _error(path, line, f"gives {term!r} a second translation. Keep one")
    if not terms:
        raise ShiftrightError(f"The glossary {path} has no terms. Add rows such as phone,Handy.")
    return terms


def _for_pair(
    rows: list[_NumberedCells], source: str | None, target: str | None, path: FileName
) -> list[_NumberedCells]:
    """Return this pair's rows, if each row ends with its two languages as DeepL's do."""
    if not rows or not all(len(c) == 4 and all(map(_CODE.fullmatch, c[2:])) for _, c in rows):
        return rows
    own = [
        (line, cells[:2])
        for line, cells in rows
        if _is_language(cells[2].lower(), source) and _is_language(cells[3].lower(), target)
    ]
    if not own:
        raise _other_languages(path, rows[0][0], rows[0][1][2:])
    return own


def _columns(
    rows: list[_NumberedCells], source: str | None, target: str | None, path: FileName
) -> tuple[tuple[int, int], list[_NumberedCells]]:
    """Return the columns of the terms and their translations, and the rows below any header."""
    # Titles may stand above a header.
    top = next((i for i, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1), 0)
    if rows and (named := _named_columns(rows[top][1], source, target)):
        return named, rows[top + 1 :]
    if rows and (languages := _named_languages(rows[top][1], source, target)):
        raise _other_languages(path, rows[top][0], languages)
    used = sorted({i for _, cells in rows for i, cell in enumerate(cells) if cell})
    if len(used) > 2:
        line = next(line for line, cells in rows if any(cells[used[2] :]))
        raise _error(path, line, "has over two columns. Head two of them source and target")
    return ((used[0], used[1]) if len(used) == 2 else (0, 1)), rows


def _rows(text: str, path: FileName) -> list[_NumberedCells]:
    """Split the text by the separator that gives the most rows a second cell."""
    readings = {separator: _split(text, separator, path) for separator in "\t;,|"}
    separator = max(readings, key=lambda s: sum(len(cells) > 1 for _, cells in readings[s]))
    for line, cells in readings[separator]:
        if any(separator in cell.partition("\n")[2] for cell in cells[:2]):
            raise _error(path, line, "runs on into the next rows. Check its quotes")
    return [(n, [" ".join(cell.split()) for cell in cells]) for n, cells in readings[separator]]


def _split(text: str, separator: str, path: FileName) -> list[_NumberedCells]:
    rows = read_csv(io.StringIO(text, newline=None), separator, is_strict=False)
    try:
        return [(line, cells) for line, cells in rows if not _is_remark(cells)]
    except BadCsv as error:
        raise _error(path, error.line, f"is broken ({error.cause}). Check its quotes") from None


def _is_remark(cells: list[str]) -> bool:
    text = "".join(cells).strip()
    return not text or text.startswith("# ") or bool(re.fullmatch("sep=.?", text))


def _named_columns(
    cells: list[str], source: str | None, target: str | None
) -> tuple[int, int] | None:
    headings = [re.sub("[ _]+", " ", cell.lower()) for cell in cells]
    for first, heading in enumerate(headings):
        if _SOURCE_HEADING.fullmatch(heading) or _is_language(heading, source):
            for second, other in enumerate(headings):
                is_target = _TARGET_HEADING.fullmatch(other) or _is_language(other, target)
                if is_target and other != heading:
                    return first, second
    return None


def _named_languages(cells: list[str], source: str | None, target: str | None) -> list[str]:
    """Return the languages of a header for another pair. `it,es` and `German,Deutsch` are terms."""
    headings = [cell.lower() for cell in cells]
    is_ours = [_is_language(one, source) or _is_language(one, target) for one in headings]
    if not (any(is_ours) or all(len(one) > 2 and _is_language(one, None) for one in headings)):
        return []
    codes = {_language_of(heading): cell for heading, cell in zip(headings, cells, strict=True)}
    codes.pop(None, None)
    return list(codes.values()) if len(codes) > 1 else []


def _language_of(heading: str) -> str | None:
    codes = [code for code in _english_names() if len(code) == 2]
    named = (code for code in codes if _bare(heading) in (code, _english_names()[code]))
    return next(named, None) or next((c for c in codes if _is_language(heading, c)), None)


def _is_language(heading: str, language: str | None) -> bool:
    """Whether it is this language's code, English name or own name. For None, any language's."""
    from babel import Locale, localedata

    names, bare = _english_names(), _bare(heading)
    if language is None:
        return (len(bare) == 2 and bare in names) or bare in names.values()
    given = re.split("[-_]", language.lower())[0]
    code = next((code for code, name in names.items() if given == name), short_code(given))
    own = Locale(code).display_name if code in names and localedata.exists(code) else None
    return bare in (given, code, names.get(code), own and own.lower())


def _bare(heading: str) -> str:
    return re.sub(r"[- _](?:[a-z]{2}|han[st])$| \(.*\)$", "", heading)  # en-US, English (UK)


@cache
def _english_names() -> dict[str, str]:
    from babel import Locale

    return {code: str(name).lower() for code, name in Locale("en").languages.items()}


def _other_languages(path: FileName, line: int, languages: list[str]) -> OtherLanguages:
    problem = f"is for {' and '.join(languages)}, which are not this translation's languages"
    return OtherLanguages(str(_error(path, line, f"{problem}. Name another glossary")))


def _error(path: FileName, line: int, problem: str) -> ShiftrightError:
    return ShiftrightError(f"Cannot read the glossary {path}: line {line} {problem}.")
