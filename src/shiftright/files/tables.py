"""A data set in JSON Lines or CSV: its rows, and each written again with more fields."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, dropwhile, islice
from typing import Any, NamedTuple

from shiftright.files.reading import Input
from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS

SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\r\n])"?\s*', re.IGNORECASE)  # Excel's, above a header
_AFTER_LONE_CR = re.compile(r"(?<=\r)(?=[^\n])")
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # with one column, a comma in a cell is text
_MAX_TITLE_LINES = 10
# Where a spreadsheet parts columns with semicolons, a cell may also begin within ours.
_FORMULA = r'\A{0}(?=[\t\r]|["\s]*+[=+\-@＝＋－＠])|(?<=[;\t\r\n]){0}(?="*+[=+\-@＝＋－＠])'
_FORMULA_START, _FORMULA_GUARD = re.compile(_FORMULA.format("")), re.compile(_FORMULA.format("'"))


class Row(NamedTuple):
    line: int  # where it begins
    fields: Mapping[str, Any]
    as_written: str = ""  # of a JSON row


class BadCsv(Exception):
    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


def read_csv(
    lines: Iterable[str], separator: str, first_line: int = 1, is_strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line number and cells. Unless strict, spaces may precede a quote."""
    reader = csv.reader(
        lines, delimiter=separator, strict=is_strict, skipinitialspace=not is_strict
    )
    number = first_line
    try:
        for cells in reader:
            yield number, cells
            number = first_line + reader.line_num
    except csv.Error as error:
        raise BadCsv(number, str(error)) from None


class TableReader:
    """Reads JSON Lines or CSV, once. The first line tells the two formats apart."""

    def __init__(self, source: Input, columns: Sequence[str]) -> None:
        """Every row must have the `columns`. A header may write their names in another case."""
        self._source, self.columns = source, list(columns)
        split = (part for line in source.lines() for part in _AFTER_LONE_CR.split(line))
        lines = dropwhile(lambda line: not line[1].strip(), enumerate(split, 1))
        self._first_line, first = next(lines, (1, ""))
        if declared := SEPARATOR_LINE.fullmatch(first):
            lines = dropwhile(lambda line: not line[1].strip(), lines)
            self._first_line, first = next(lines, (1, ""))
        if not first:
            raise source.error("it has no rows")
        if first.strip() in ("[", "{") or first.lstrip().startswith("[{"):
            raise source.error("it is JSON, not JSON Lines. Write one whole object on each line")
        self._lines = chain([first], (text for _, text in lines))
        self.is_json = first.lstrip().startswith("{")
        self.header: list[str] = []
        self._separator = declared[1] if declared else _separator(first, columns[0])
        if not self.is_json:
            csv.field_size_limit(MAX_TRANSLATED_CHARACTERS)
            if not _names(first, self._separator, columns[0]):
                self._skip_titles(columns[0])
            self._cell_rows = self._read_cells()
            self.header = self._read_header()

    def __iter__(self) -> Iterator[Row]:
        return self._json_rows() if self.is_json else self._csv_rows()

    @property
    def separator(self) -> str:
        return self._separator.replace(_NO_SEPARATOR, ",")

    def _json_rows(self) -> Iterator[Row]:
        for number, line in enumerate(self._lines, self._first_line):
            if not line.strip():
                continue
            try:
                fields = json.loads(line)
            except (ValueError, RecursionError):
                fields = None
            if not isinstance(fields, dict):
                raise self._source.error(f"line {number} is not one whole JSON object")
            self._check_columns(list(fields), f"line {number}")
            yield Row(number, fields, line.strip())

    def _csv_rows(self) -> Iterator[Row]:
        width = len(self.header)
        for number, cells in self._cell_rows:
            if len(cells) < width or any(cell.strip() for cell in cells[width:]):
                raise self._source.error(
                    f"line {number} has {len(cells)} cells, and the header has {width}. Put a "
                    f"text that holds {self._separator!r} or a line break in double quotes"
                )
            yield Row(number, dict(zip(self.header, cells, strict=False)))

    def _skip_titles(self, column: str) -> None:
        """Skip lines that fill only their first cell, above a header of several columns."""
        head = list(islice(self._lines, _MAX_TITLE_LINES + 1))
        for index, line in enumerate(head):
            separator = _separator(line, column)
            if separator != _NO_SEPARATOR and _names(line, separator, column):
                titles = (next(read_csv([one], separator, is_strict=False)) for one in head[:index])
                if not any("".join(cells[1:]).strip() for _, cells in titles):
                    head, self._separator = head[index:], separator
                    self._first_line += index
                break
        self._lines = chain(head, self._lines)

    def _read_header(self) -> list[str]:
        _, names = next(self._cell_rows, (0, []))
        names = [name.strip() for name in names]
        while names and not names[-1] and names.count("") > 1:  # a spreadsheet's unused columns
            names.pop()
        by_small_letters = {name.lower(): name for name in names}
        self.columns = [
            c if c in names else by_small_letters.get(c.lower(), c) for c in self.columns
        ]
        self._check_columns(names, "the header")
        if twice := [name for name in names if names.count(name) > 1]:
            raise self._source.error(f"the header names {twice[0]!r} twice. Rename one")
        return names

    def _read_cells(self) -> Iterator[tuple[int, list[str]]]:
        try:
            for number, cells in read_csv(self._lines, self._separator, self._first_line):
                if "".join(cells).strip() or cells == [""]:  # that was written as ""
                    yield number, cells
        except BadCsv as error:
            raise self._source.error(
                f"line {error.line} is not valid CSV. A cell that begins with a double quote must "
                "end with one and double those inside it"
            ) from None

    def _check_columns(self, names: list[str], place: str) -> None:
        for column in self.columns:
            if column not in names:
                found = ", ".join(map(repr, names[:20]))
                raise self._source.error(f"{place} has no column {column!r}. It has {found:.300}")


def csv_line(values: Sequence[Any], separator: str) -> str:
    """Return one row of CSV. A list or a number is written as JSON."""
    cells = [v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values]
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(cells)
    return line.getvalue()


def as_text_cell(text: str) -> str:
    """Put an apostrophe before whatever a spreadsheet could take for a formula."""
    return _FORMULA_START.sub("'", text)


def from_text_cell(cell: str) -> str:
    """Undo `as_text_cell`."""
    return _FORMULA_GUARD.sub("", cell)


def json_row(row: Row, added: Mapping[str, Any]) -> str:
    """Return a JSON line with added fields. The row keeps its text, so that no number changes."""
    own = row.as_written or json.dumps(row.fields, ensure_ascii=False)
    return f"{own.removesuffix('}')}, {json.dumps(added, ensure_ascii=False)[1:]}\n"


def _names(header: str, separator: str, column: str) -> bool:
    return column.lower() in (name.strip().strip('"').lower() for name in header.split(separator))


def _separator(header: str, column: str) -> str:
    """Return the separator that sets the column apart, or else the commonest."""

    def fit(separator: str) -> tuple[bool, int]:
        return _names(header, separator, column), header.count(separator)

    best = max(_SEPARATORS, key=fit)
    is_alone = best not in header or header.strip().strip('"') == column
    return _NO_SEPARATOR if is_alone else best
