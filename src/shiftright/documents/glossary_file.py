"""Reads a glossary from CSV or TSV, as spreadsheets save them."""

import csv
import io
import os
import re
from pathlib import Path

from shiftright.errors import ShiftrightError
from shiftright.files.reading import Source

Row = tuple[int, list[str]]  # a line number, and the cells

_SOURCE_HEADING = re.compile(r"(source|src|original|from|term|word)( (term|text|language))?")
_TARGET_HEADING = re.compile(r"(target|tgt|trg|translation|to)( (term|text|language))?")


def read_glossary(
    path: str | os.PathLike[str],
    source: str | None = None,
    target: str | None = None,
    encoding: str = "utf-8",
) -> dict[str, str]:
    """Two columns, source first. With a header, the columns that it names for these languages."""
    rows = _rows(Source(None, Path(path), encoding).read_exactly(), path)
    # Titles may stand above a header.
    top = next((i for i, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1), 0)
    columns = _named_columns(rows[top][1], source, target) if rows else None
    if columns:
        rows = rows[top + 1 :]
    else:
        used = sorted({i for _, cells in rows for i, cell in enumerate(cells) if cell})
        if len(used) > 2:
            line = next(line for line, cells in rows if any(cells[used[2] :]))
            raise _error(path, line, "has over two columns. Head two of them source and target")
        columns = (used[0], used[1]) if len(used) == 2 else (0, 1)
    terms: dict[str, str] = {}
    for line, cells in rows:
        term, translation = (cells[i] if i < len(cells) else "" for i in columns)
        if bool(term) != bool(translation):
            raise _error(path, line, "needs a term and its translation, with , ; or a tab between")
        if term and terms.setdefault(term, translation) != translation:
            raise _error(path, line, f"gives {term!r} a second translation. Keep one")
    if not terms:
        raise ShiftrightError(f"The glossary {path} has no terms. Add rows such as phone,Handy.")
    return terms


def _rows(text: str, path: str | os.PathLike[str]) -> list[Row]:
    """By the separator that gives the most rows a second cell."""
    readings = {separator: _split(text, separator, path) for separator in "\t;,|"}
    separator = max(readings, key=lambda s: sum(len(cells) > 1 for _, cells in readings[s]))
    for line, cells in readings[separator]:
        if any(separator in cell.partition("\n")[2] for cell in cells[:2]):
            raise _error(path, line, "runs on into the next rows. Check its quotes")
    return [(n, [" ".join(cell.split()) for cell in cells]) for n, cells in readings[separator]]


def _split(text: str, separator: str, path: str | os.PathLike[str]) -> list[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    try:
        for cells in reader:
            rows += [] if _is_remark(cells) else [(line, cells)]
            line = reader.line_num + 1
    except csv.Error as error:
        raise _error(path, line, f"is broken ({error}). Check its quotes") from None
    return rows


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


def _is_language(heading: str, language: str | None) -> bool:
    """Whether it is this language's code, English name or own name. For None, any language's."""
    from babel import Locale, localedata

    names = {code: str(name).lower() for code, name in Locale("en").languages.items()}
    bare = re.sub(r"[- ][a-z]{2}$| \(.*\)$", "", heading)  # en-US, English (UK)
    if language is None:
        return (len(bare) == 2 and bare in names) or bare in names.values()
    given = re.split("[-_]", language.lower())[0]
    code = next((code for code, name in names.items() if given in (code, name)), given)
    own = Locale(code).display_name if code in names and localedata.exists(code) else None
    return bare in (code, names.get(code), own and own.lower())


def _error(path: str | os.PathLike[str], line: int, problem: str) -> ShiftrightError:
    return ShiftrightError(f"Cannot read the glossary {path}: line {line} {problem}.")
