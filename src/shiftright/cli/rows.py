"""A command's many inputs, from lines or a table's rows, and one line of output for each."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from shiftright.cli.flags import FileFlags, TableFlags
from shiftright.cli.printing import one_line
from shiftright.errors import ShiftrightError
from shiftright.files.reading import Input, without_line_end
from shiftright.files.tables import Row, TableReader, as_text_cell, csv_line, json_row
from shiftright.files.writing import format_suffix, json_line

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_CSV_SUFFIXES = (".csv", ".tsv")
_BINARY_SUFFIXES = (".xlsx", ".xls", ".ods", ".parquet", ".arrow", ".feather")


class RowResult(NamedTuple):
    """One input's result, in each of the forms that it may be written in."""

    texts: list[str]  # as a plain line
    brief: dict[str, Any]  # as a row's new fields, by what follows the output column's name
    whole: dict[str, Any]  # for --json


@dataclass
class LineRows:
    """Inputs, one per line, with their targets in a second file.

    A single input serves all targets.
    """

    sources: list[Input]
    files: FileFlags
    total: int | None = None

    def read(self) -> Iterator[tuple[Row, list[Any]]]:
        columns: list[Iterator[str]] = [map(without_line_end, s.lines()) for s in self.sources]
        if len(columns) == 2:
            first_two = list(islice(columns[0], 2))
            if len(first_two) == 1:
                targets = enumerate(columns[1], 1)
                return ((Row(number, {}), [*first_two, target]) for number, target in targets)
            columns[0] = chain(first_two, columns[0])
        return self._side_by_side(columns)

    def format(self, row: Row, row_result: RowResult) -> str:
        return json_line(row_result.whole) if self.files.json else one_line(row_result.texts)

    def _side_by_side(self, columns: list[Iterator[str]]) -> Iterator[tuple[Row, list[Any]]]:
        for number, inputs in enumerate(zip_longest(*columns), 1):
            if None in inputs:
                lacking = "source" if inputs[0] is None else "target"
                raise ShiftrightError(
                    f"Line {number} has no {lacking}. Give one source, or one for each target."
                )
            yield Row(number, {}), list(inputs)


@dataclass
class TableRows:
    """The rows of a CSV or JSON Lines file, which are written out again with new fields.

    The output has the input's format, unless --json or its name asks for JSON Lines.
    """

    sources: list[Input]
    files: FileFlags
    columns: list[str]
    output_column: str
    total: int | None = None
    _has_header: bool = False

    def read(self) -> Iterator[tuple[Row, list[Any]]]:
        self._table = TableReader(self.sources[0], self.columns)
        suffix = format_suffix(self.files.output) if self.files.output else ""
        if suffix in _BINARY_SUFFIXES:
            raise ShiftrightError(f"The output cannot be {suffix}. Name a .csv or .jsonl file.")
        self._writes_json = self._table.is_json or self.files.json or suffix in _JSON_SUFFIXES
        if self._writes_json and suffix in _CSV_SUFFIXES:
            raise ShiftrightError("The output is JSON Lines. Give it a name that ends in .jsonl.")
        self._separator = self._table.separator
        if suffix == ".tsv":
            self._separator = "\t"
        elif suffix == ".csv" and self._separator == "\t":
            self._separator = ","
        row = None
        for row in self._table:
            if self.output_column in row.fields:
                raise self._collision(self.output_column, row)
            for column in self._table.columns:
                cell = row.fields[column]
                if not isinstance(cell, str | list) and not _is_tokenized(cell):
                    raise ShiftrightError(
                        f"Line {row.line} has no text in {column!r}. Give it one."
                    )
            yield row, [_with_mask(row, column) for column in self._table.columns]
        if row is None:
            raise self.sources[0].error("it has a header, but no rows")

    def format(self, row: Row, row_result: RowResult) -> str:
        fields = {"": row_result.whole} if self.files.json else row_result.brief
        added = {
            f"{self.output_column}_{k}" if k else self.output_column: fields[k] for k in fields
        }
        if taken := added.keys() & row.fields.keys():
            raise self._collision(min(taken), row)
        if self._writes_json:
            return json_row(row, added)
        header = "" if self._has_header else csv_line([*row.fields, *added], self._separator)
        self._has_header = True
        cells = (as_text_cell(one) if isinstance(one, str) else one for one in added.values())
        return header + csv_line([*row.fields.values(), *cells], self._separator)

    def _collision(self, name: str, row: Row) -> ShiftrightError:
        return ShiftrightError(
            f"Line {row.line} already has a field {name!r}. Name another with --output-column."
        )


def _is_tokenized(cell: Any) -> bool:
    return isinstance(cell, dict) and "input_ids" in cell


def _with_mask(row: Row, column: str) -> Any:
    """Return the cell. A tokenised data set has the mask of its input_ids in another column."""
    if column == "input_ids" and row.fields.get("attention_mask") is not None:
        return {key: row.fields[key] for key in (column, "attention_mask")}
    return row.fields[column]


Rows = LineRows | TableRows


def open_rows(
    sources: list[Input],
    lines: bool,
    files: FileFlags,
    table: TableFlags,
    output_column: str,
    second_column: str | None = None,
) -> Rows | None:
    """Return the rows that --lines or --column asks for, or None for a single input."""
    rows: Rows
    if table.column is None and table.output_column is not None:
        raise ShiftrightError("--output-column is for the rows of a table. Give --column too.")
    if table.column is not None and lines:
        raise ShiftrightError("Give either --lines or --column.")
    if table.column is not None:
        columns = [table.column] if second_column is None else [table.column, second_column]
        rows = TableRows(sources, files, columns, table.output_column or output_column)
    elif lines:
        rows = LineRows(sources, files)
    else:
        return None
    if all(source.is_rereadable for source in sources):  # this finds faults before any work
        rows.total = sum(1 for _ in rows.read())
    return rows
