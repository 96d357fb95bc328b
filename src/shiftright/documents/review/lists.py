"""Writes a review list for a spreadsheet, a browser or a program."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

from shiftright.errors import ShiftrightError
from shiftright.files.outputs import PRIVATE, open_output
from shiftright.files.tables import as_text_cell, csv_line
from shiftright.files.writing import json_line
from shiftright.generation.fingerprint import digest

Status = Literal["review", "translated", "reused", "approved"]

_STYLE = """\
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { margin: 1.5rem }
table { width: 100%; min-width: 60rem; table-layout: fixed; border-spacing: 0 }
th { position: sticky; top: 0; background: Canvas }
th, td { padding: .4rem .6rem; border-bottom: 1px solid #8885; text-align: start }
td { vertical-align: top; white-space: pre-wrap; overflow-wrap: anywhere }
td p { margin: 0 0 .4rem }
.file, .warnings { width: 11% }
.line { width: 3rem }
.confidence, .status, .language { width: 6.5rem }
.alternatives { width: 24% }
.review { background: #f902 }"""


class ReviewRow(NamedTuple):
    file: str
    line: int | None
    source: str
    translation: str
    confidence: float
    warnings: tuple[str, ...]
    alternatives: tuple[str, ...]
    status: Status
    language: str = ""
    id: str = ""  # by which the row is known when the list comes back


class RowId(NamedTuple):
    """What a row said when it was written, in digests, as a spreadsheet may mangle texts."""

    is_approved: bool
    source: str
    translation: str
    place: int  # among the file's sentences with that source
    duplicates: int
    remarks: str = "0"  # its warnings and alternatives, among which a person may write a note

    def __str__(self) -> str:
        # It starts with a letter, so that no spreadsheet takes it for a number.
        return "-".join([f"{'a' if self.is_approved else 'u'}1", *map(str, self[1:])])

    @classmethod
    def read(cls, text: str) -> "RowId | None":
        found = re.fullmatch(r"([ua])1-(\w+)-(\w+)-(\d{1,9})-(\d{1,9})-(\w+)", text.strip())
        if found is None or int(found[4]) >= int(found[5]):
            return None
        return cls(found[1] == "a", found[2], found[3], int(found[4]), int(found[5]), found[6])


def source_file(place: str) -> str:
    """Return the file of a place such as `report.docx (word/document.xml)`."""
    return re.sub(r"(?i)(?<=\.docx|\.epub) \(.*\)$", "", place)


def text_digest(text: str) -> str:
    """Digest a text without what a spreadsheet may change: line ends, and space at its ends."""
    return digest(text.replace("\r\n", "\n").strip(" \t\n"))[:10]


def remarks_digest(texts: Sequence[str]) -> str:
    return digest(" ".join(texts).split())[:4]


def check_path(path: str | PathLike[str]) -> None:
    """Refuse a name that a list cannot be written to, so that no work is done in vain."""
    path = Path(path)
    if path.suffix.lower() not in _WRITERS:
        raise ShiftrightError(f"The review list {path} must end in .csv, .html or .jsonl.")
    if path.is_dir():
        raise ShiftrightError(f"The review list {path} is a folder. Name a file.")


def write_rows(path: Path, rows: Sequence[ReviewRow], summary: str, overwrite: bool) -> None:
    check_path(path)
    with open_output(path, overwrite=overwrite, mode=PRIVATE) as write:  # it quotes every source
        text = "".join(_WRITERS[path.suffix.lower()](rows, summary))
        write(text.encode(errors="replace").decode())  # a file's name may not be Unicode


def _csv(rows: Sequence[ReviewRow], _: str) -> Iterator[str]:
    yield "\ufeff" + csv_line(ReviewRow._fields, ",")  # without the mark, Excel does not read UTF-8
    for row in rows:
        yield csv_line([as_text_cell("\n".join(cell)) for cell in _cells(row)], ",")


def _html(rows: Sequence[ReviewRow], summary: str) -> Iterator[str]:
    headings = "".join(f'<th class="{name}">{name.title()}</th>' for name in ReviewRow._fields[:-1])
    yield (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>Review list</title>\n<style>\n{_STYLE}\n</style>\n"
        f"<h1>Review list</h1>\n<p>{html.escape(summary)}. The least confident come first.</p>\n"
        f'<table translate="no">\n<thead><tr>{headings}</tr></thead>\n<tbody>\n'
    )
    for row in rows:
        cells = (
            "".join(f'<p dir="auto">{html.escape(t)}</p>' for t in c) for c in _cells(row)[:-1]
        )
        yield f'<tr class="{row.status}">{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>\n'
    yield "</tbody>\n</table>\n</html>\n"


def _jsonl(rows: Sequence[ReviewRow], _: str) -> Iterator[str]:
    return (json_line(row._asdict()) for row in rows)


def _cells(row: ReviewRow) -> list[Sequence[str]]:
    """Return each cell's lines of text."""
    line = "" if row.line is None else str(row.line)
    texts = [row.file, line, row.source, row.translation, f"{row.confidence:.4f}"]
    last = [row.status, row.language, row.id]
    return [*([text] for text in texts), row.warnings, row.alternatives, *([text] for text in last)]


_WRITERS: dict[str, Callable[[Sequence[ReviewRow], str], Iterator[str]]] = {
    ".csv": _csv,
    ".html": _html,
    ".htm": _html,
    ".jsonl": _jsonl,
}
