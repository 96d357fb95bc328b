"""Sentence pairs from two aligned files, or one TSV or TMX file. Any may be gzipped."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from shiftright.documents.review.tmx import read_units
from shiftright.errors import ShiftrightError
from shiftright.files.reading import Input

TextPair = tuple[str, str]
Languages = tuple[str | None, str | None]  # of the source and the target
File = str | os.PathLike[str]

PROMPTED_NAMES = [("prompt", "completion"), ("text", "label")]

_INSPECTED_ROWS = 100
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')


class Columns(NamedTuple):
    """The columns or keys that the caller has chosen: a prompt and its answer, or a plain text."""

    prompt: str | None = None
    completion: str | None = None
    text: str | None = None


NO_COLUMNS = Columns()


@dataclass(frozen=True)
class PairFiles:
    paths: tuple[Path, ...]  # a source and a target, or one file with both
    encoding: str = "utf-8"
    languages: Languages = (None, None)  # may name the columns or keys
    columns: Columns = NO_COLUMNS
    reads_as_format_2: bool = False  # whose runs knew no Alpaca, and took any `text` as plain text

    @property
    def suffixes(self) -> set[str]:
        return {suffix.lower() for suffix in self.paths[0].suffixes[-2:]}

    def __iter__(self) -> Iterator[TextPair]:
        """Yield the stripped pairs of two files or a TMX file. Either side may be empty."""
        pairs = self._aligned() if len(self.paths) == 2 else self._units()
        return ((source.strip(), target.strip()) for source, target in pairs)

    def _aligned(self) -> Iterator[TextPair]:
        counts, surplus = [0, 0], False
        for source, target in zip_longest(
            *(read_lines(path, self.encoding) for path in self.paths)
        ):
            counts = [counts[0] + (source is not None), counts[1] + (target is not None)]
            if source is None or target is None:
                surplus |= bool((source or target or "").strip())  # empty last lines shift nothing
            else:
                yield source, target
        if surplus:
            raise ShiftrightError(
                f"{self.paths[0]} has {counts[0]:,} lines, but {self.paths[1]} has {counts[1]:,}. "
                "Each line of one must translate the same line of the other."
            )

    def rows(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, TextPair]]:
        """Read the numbered lines of a TSV file, and keep their numbers."""
        names, order, rows = [*self.names(), *PROMPTED_NAMES], None, self._cells(lines)
        first = list(islice(rows, _INSPECTED_ROWS))
        first_cells = (cell for _, row in first for cell in row)
        all_quoted = len(first) > 1 and all(map(_QUOTED_CELL.fullmatch, first_cells))
        for number, cells in chain(first, rows):
            if order is None and all(cells):  # a title above the header fills one cell
                header = tuple(cell.strip('"').lower() for cell in cells)
                order = -1 if header[::-1] in names else 1
                if header[::order] in names:
                    continue
            source, target = (_unquoted(cell, all_quoted) for cell in cells[::order])
            yield number, (source.strip(), target.strip())

    def _cells(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
        for number, line in lines:
            if not line.strip():
                continue
            cells = line.split("\t")
            while len(cells) > 2 and not cells[-1].strip():
                cells.pop()
            if len(cells) != 2:
                raise unreadable(
                    self.paths[0],
                    f"line {number} has {len(cells) - 1} tabs. Write a source, one tab and a "
                    "target on each line, or name two columns of its header with --prompt-column "
                    "and --completion-column",
                )
            yield number, [cell.strip() for cell in cells]

    def _units(self) -> Iterator[TextPair]:
        """Yield a TMX file's pairs without inline tags, which the model never sees."""
        for unit in read_units(self.paths[0], *self.languages, keeps_tags=False):
            yield " ".join(unit.source.split()), " ".join(unit.target.split())

    def names(self) -> list[TextPair]:
        source, target = self.languages
        languages = [(source.lower(), target.lower())] if source and target else []
        return [("source", "target"), *(pair for pair in languages if pair[0] != pair[1])]


def pair_files(
    source: File | None,
    target: File | None,
    data: File | None,
    encoding: str,
    languages: Languages,
    columns: Columns = NO_COLUMNS,
    flag: str = "--",
) -> PairFiles | None:
    """Check the named files, or return None if there are none. `flag` prefixes flags in errors."""
    named = [file for file in (source, target, data) if file is not None]
    if not named:
        return None
    if len(named) != (2 if data is None else 1):
        raise ShiftrightError(
            f"Give both {flag}source and {flag}target, or one JSON Lines, CSV, TSV or TMX file as "
            f"{flag}data."
        )
    for file in named:
        if not isinstance(file, str | os.PathLike):
            raise ShiftrightError(f"Name each file by its path, not by a {type(file).__name__}.")
    paths = tuple(Path(file).expanduser() for file in named)
    if paths == (Path("-"), Path("-")):
        raise ShiftrightError(f"Only one of {flag}source and {flag}target can be standard input.")
    for path in paths:
        Input(None, path, str(encoding))  # checks the path and the encoding
    return PairFiles(paths, encoding, languages, columns)


def check_columns(columns: Columns, *data: PairFiles | None) -> None:
    """Refuse columns that contradict each other, or that none of the files can have."""
    if not all(name is None or (isinstance(name, str) and name) for name in columns):
        raise ShiftrightError("Name each column by the text of its header or key.")
    prompt, completion, text = columns
    if text and (prompt or completion):
        raise ShiftrightError(
            "--text-column learns plain text, and --prompt-column and --completion-column learn "
            "answers. Choose one."
        )
    if prompt and completion and prompt.lower() == completion.lower():
        raise ShiftrightError("--prompt-column and --completion-column must name two columns.")
    given = [files for files in data if files]
    have_none = all(len(files.paths) == 2 or ".tmx" in files.suffixes for files in given)
    if any(columns) and given and have_none:
        raise ShiftrightError("Columns are chosen in a CSV, TSV or JSON file. Name one as --data.")


def _unquoted(cell: str, all_quoted: bool) -> str:
    """Undo a spreadsheet's quoting: of every cell, or of one whose own quotes it has doubled."""
    match = _QUOTED_CELL.fullmatch(cell)
    return match[1].replace('""', '"') if match and (all_quoted or '""' in match[1]) else cell


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield lines, split only at LF. CR or U+2028 would shift one side against the other."""
    for number, line in enumerate(Input(None, path, encoding).lines()):
        if number == 0 and not line.endswith("\n") and "\r" in line.strip():
            raise unreadable(path, "its lines end with CR alone. Save it with LF or CRLF")
        yield line.removesuffix("\n")


def unreadable(path: Path, cause: str) -> ShiftrightError:
    return ShiftrightError(f"Cannot read {path}: {cause}.")
