"""Reads the examples of a data file, whatever its format, each with its place in the file."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import Any

from shiftright.errors import ShiftrightError, Unreadable
from shiftright.files.reading import Input
from shiftright.files.tables import SEPARATOR_LINE, TableReader
from shiftright.training.data import shapes
from shiftright.training.data.dropped import Dropped
from shiftright.training.data.pairs import PROMPTED_NAMES, PairFiles, read_lines, unreadable
from shiftright.training.data.shapes import Example, Shape

LocatedExample = tuple[str, Example]  # after its place, such as "line 7"
_Row = tuple[str, Any]  # a place, and the fields there

_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
_INSPECTED_LINES = 1000
_MAX_PARAGRAPH_LINES = 10_000  # so that a file with few blank lines is not held in memory
_CHOOSE = "Choose what to learn with --prompt-column and --completion-column, or with --text-column"


def read_examples(files: PairFiles, takes_text: bool = False) -> Iterator[LocatedExample]:
    """Yield a file's examples, each with its place.

    With `takes_text`, a file that is in no other format is plain text, and not TSV.
    """
    path, is_chosen = files.paths[0], any(files.columns)
    if len(files.paths) == 2 or ".tmx" in files.suffixes:
        unit = "line" if len(files.paths) == 2 else "pair"
        yield from ((f"{unit} {number}", pair) for number, pair in enumerate(files, 1))
        return
    is_json = bool(files.suffixes & _JSON_SUFFIXES)
    is_table = bool(files.suffixes & {".csv", ".tsv"})
    may_have_header = path.is_file() and (is_table or (is_chosen and not is_json))
    if may_have_header and (columns := _columns(files, takes_text)):
        yield from _examples(files, _table_rows(files, columns))
        return
    if ".json" in files.suffixes and path.is_file() and (array := _array_on_one_line(files)):
        yield from _examples(files, _items(files, [array]))
        return
    lines = enumerate(read_lines(path, files.encoding), 1)
    head = list(islice(lines, _INSPECTED_LINES))
    filled, lines_again = [line.strip() for _, line in head if line.strip()], chain(head, lines)
    if ".json" in files.suffixes and filled and filled[0].startswith("["):
        yield from _examples(files, _items(files, (line for _, line in lines_again)))
    elif is_json or (not is_table and _looks_like_json_lines(filled)):
        yield from _examples(files, _json_rows(files, lines_again))
    elif filled and (is_chosen or (".csv" in files.suffixes and "\t" not in filled[0])):
        if not may_have_header:
            raise unreadable(path, "a table cannot come from a pipe. Save it as a file")
        raise _unknown_shape(files, "its first line", _header(files)[1])
    elif takes_text and not is_table:
        has_paragraphs = "\n\n" in "\n".join(line.strip() for _, line in head).strip()
        yield from _texts(lines_again, has_paragraphs)
    else:
        yield from ((f"line {number}", pair) for number, pair in files.rows(lines_again))


def is_empty(example: Example) -> bool:
    if isinstance(example, dict):
        return False
    return not all(text.strip() for text in ([example] if isinstance(example, str) else example))


def without_empty(examples: Iterable[LocatedExample], dropped: Dropped) -> Iterator[LocatedExample]:
    for place, example in examples:
        if is_empty(example):
            dropped.add("without text" if isinstance(example, str) else "with an empty side", place)
        else:
            yield place, example


def _examples(files: PairFiles, rows: Iterable[_Row]) -> Iterator[LocatedExample]:
    path, known = files.paths[0], shapes.shapes_of(files)
    guesses = not any(files.columns) and not files.reads_as_format_2
    for place, given in rows:
        if not isinstance(given, dict):
            raise unreadable(path, f"{place} is not a JSON object")
        if isinstance(given.get("translation"), dict):  # as in Hugging Face's data sets
            given = given["translation"]
        fields = {key.lower(): value for key, value in given.items()}
        if (shape := shapes.find_shape(fields, known)) is None:
            raise _unknown_shape(files, place, given)
        if guesses and shape == shapes.TEXT and shapes.may_hold_answers(fields):
            problem = f"{place} has {_quoted(given)}, and only 'text' would be learned"
            raise unreadable(path, f"{problem}. {_CHOOSE} text")
        if (example := shapes.to_example(fields, shape, files)) is None:
            raise unreadable(path, _wrong_values(shape, place))
        yield place, example


def _unknown_shape(files: PairFiles, place: str, names: Iterable[str]) -> ShiftrightError:
    wanted = "; ".join(" and ".join(shape) for shape in shapes.shapes_of(files))
    advice = f"{_CHOOSE}. If the names are languages, give --from and --to"
    if any(files.columns):
        advice = "Check the names of the columns"
    else:
        wanted = f"one of: {wanted}"
    problem = f"{place} has {_quoted(names) or 'nothing'}, and needs {wanted}"
    return unreadable(files.paths[0], f"{problem}. {advice}")


def _wrong_values(shape: Shape, place: str) -> str:
    if shape == shapes.MESSAGES or shape in shapes.SHAREGPT:
        return (
            f'the messages in {place} are not JSON like [{{"role": "user", "content": "Hi"}}] or '
            '[{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]'
        )
    return f"{place} must have valid text as its {' and '.join(shape)}"


def _quoted(names: Iterable[str]) -> str:
    return f"{', '.join(map(repr, names)):.300}"


def _looks_like_json_lines(lines: list[str]) -> bool:
    """Check whether either of the first two lines is a JSON object. The first may be cut."""
    if not lines or not lines[0].startswith("{"):
        return False
    for line in lines[:2]:
        try:
            if (value := json.loads(line)) and isinstance(value, dict):
                return True
        except (ValueError, RecursionError):
            continue
    return False


def _json_rows(files: PairFiles, lines: Iterable[tuple[int, str]]) -> Iterator[_Row]:
    for number, line in lines:
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
        except (ValueError, RecursionError) as error:
            where = (
                f" at character {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
            )
            raise unreadable(
                files.paths[0],
                f"line {number} is not valid JSON{where}. It may be cut short. Write one whole "
                "object on each line",
            ) from None
        yield f"line {number}", fields


def _array_on_one_line(files: PairFiles) -> str | None:
    """Return the text of an array that is too long for a line, as json.dump writes it."""
    source = Input(None, files.paths[0], files.encoding)
    with suppress(Unreadable):
        next(source.lines(), None)
        return None
    text = source.read_exactly(limit=sys.maxsize)  # any other fault is raised again
    return text if text.lstrip().startswith("[") else None


def _items(files: PairFiles, lines: Iterable[str]) -> Iterator[_Row]:
    """Read a file that is one JSON array."""
    try:
        items = json.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        raise unreadable(files.paths[0], f"it is not valid JSON ({error})") from None
    return ((f"item {number}", item) for number, item in enumerate(items, 1))


def _header(files: PairFiles) -> tuple[str, list[str]]:
    """Return a table's first line, and the names in it."""
    lines = Input(None, files.paths[0], files.encoding).lines()
    filled = (part for line in lines for part in line.split("\r") if part.strip())
    header = next((line.strip() for line in filled if not SEPARATOR_LINE.fullmatch(line)), "")
    return header, [name.strip().strip('"') for name in re.split(r"[,;\t|]", header)]


def _columns(files: PairFiles, takes_text: bool) -> Shape | None:
    """Return the columns to read, or None if the header names none.

    Return None also for a TSV file of sentence pairs, whose quotes are mostly its text.
    """
    header, names = _header(files)
    known = shapes.shapes_of(files)
    shape = shapes.find_shape({name.lower(): name for name in names}, known)
    if any(files.columns) and not any(names[1:]):  # a title, below which the header is sought
        return shape or known[0]
    if "\t" not in header or any(files.columns):
        return shape
    if len(names) > 2 and not files.reads_as_format_2:
        return shape
    # For an encoder-decoder, a first line with the cell "text" or "messages" is just a pair.
    is_pairs = shape in files.names() or not (takes_text or shape in PROMPTED_NAMES)
    return None if is_pairs else shape


def _table_rows(files: PairFiles, columns: Shape) -> Iterator[_Row]:
    for row in TableReader(Input(None, files.paths[0], files.encoding), columns):
        yield f"line {row.line}", _with_plain_line_ends(row.fields)


def _with_plain_line_ends(cells: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v.replace("\r\n", "\n") if isinstance(v, str) else v for k, v in cells.items()}


def _texts(lines: Iterable[tuple[int, str]], has_paragraphs: bool) -> Iterator[LocatedExample]:
    for is_filled, group in groupby(lines, lambda line: bool(line[1].strip())):
        size = _MAX_PARAGRAPH_LINES if has_paragraphs else 1
        while is_filled and (text := list(islice(group, size))):
            yield f"line {text[0][0]}", "\n".join(line.removesuffix("\r") for _, line in text)
