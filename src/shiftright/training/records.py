"""The examples in a data file: pairs, prompts with completions, conversations or plain texts."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, TypedDict

from shiftright.files.reading import Source
from shiftright.files.tables import SEPARATOR_LINE, TableReader
from shiftright.training.pairs import PROMPTED_NAMES, Pair, PairFiles, read_lines, unreadable


class Prompted(NamedTuple):
    """A pair whose keys say that it is no translation. It keeps the space around its sides."""

    prompt: str
    completion: str


class Conversation(TypedDict):
    messages: list[dict[str, Any]]  # an answer with a "weight" of 0 is not learned
    tools: Any


Record = Pair | Conversation | str

_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}
_INSPECTED_LINES = 1000
_MOST_PARAGRAPH_LINES = 10_000  # so that a file with few blank lines is not held in memory


def read_records(files: PairFiles, takes_text: bool = False) -> Iterator[Record]:
    """With `takes_text`, a file that is in no other format is plain text, and not TSV."""
    if len(files.paths) == 2 or ".tmx" in files.suffixes:
        yield from files
        return
    is_table = bool(files.suffixes & {".csv", ".tsv"})
    if is_table and files.paths[0].is_file() and (columns := _columns(files, takes_text)):
        yield from _table_records(files, columns)
        return
    lines = enumerate(read_lines(files.paths[0], files.encoding), 1)
    head = list(islice(lines, _INSPECTED_LINES))
    first, lines_again = next((line for _, line in head if line.strip()), ""), chain(head, lines)
    if ".json" in files.suffixes and first.lstrip().startswith("["):
        yield from _json_records(files, _items(files, (line for _, line in lines_again)))
    elif files.suffixes & _JSON_SUFFIXES or (not is_table and _json_object(first)):
        rows = ((f"line {n}", _json_object(line)) for n, line in lines_again if line.strip())
        yield from _json_records(files, rows)
    elif takes_text and not is_table:
        has_paragraphs = "\n\n" in "\n".join(line.strip() for _, line in head).strip()
        yield from _texts((line for _, line in lines_again), has_paragraphs)
    elif ".csv" in files.suffixes and first and "\t" not in first:
        names = "; ".join(" and ".join(shape) for shape in _shapes(files))
        raise unreadable(
            files.paths[0], f"its first line must name the columns, as one of: {names}"
        )
    else:
        yield from files.rows(lines_again)


def is_empty(record: Record) -> bool:
    if isinstance(record, dict):
        return False
    return not all(text.strip() for text in ([record] if isinstance(record, str) else record))


def _shapes(files: PairFiles) -> list[tuple[str, ...]]:
    """The keys or columns that make a record. The first that a row has is taken."""
    return [("messages",), *files.names(), *PROMPTED_NAMES, ("text",)]


def _json_object(line: str) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _items(files: PairFiles, lines: Iterable[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Of a file that is one JSON array."""
    try:
        items = json.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        raise unreadable(files.paths[0], f"it is not valid JSON ({error})") from None
    for number, item in enumerate(items, 1):
        yield f"item {number}", item if isinstance(item, dict) else {}


def _json_records(files: PairFiles, rows: Iterable[tuple[str, dict[str, Any]]]) -> Iterator[Record]:
    """Each row comes with its place in the file."""
    shapes = _shapes(files)
    for place, fields in rows:
        if isinstance(fields.get("translation"), dict):  # as in Hugging Face's data sets
            fields = fields["translation"]
        fields = {key.lower(): value for key, value in fields.items()}
        found = [shape for shape in shapes if fields.keys() >= set(shape)]
        # A data set of several kinds of row leaves the keys of the others null.
        found.sort(key=lambda shape: all(fields[key] is None for key in shape))
        if not found or (record := _record(fields, found[0])) is None:
            names = "; ".join(" and ".join(f'"{key}"' for key in shape) for shape in shapes[1:])
            raise unreadable(
                files.paths[0],
                f'{place} is not a JSON object with "messages" that each have a "role" and '
                f'a "content", or with texts as one of: {names}. Write one whole object on each '
                "line. If its keys are languages, name them with --from and --to",
            )
        yield record


def _columns(files: PairFiles, takes_text: bool) -> tuple[str, ...] | None:
    """None also for a TSV file of sentence pairs, whose quotes are mostly part of the text."""
    lines = Source(None, files.paths[0], files.encoding).lines()
    filled = (part for line in lines for part in line.split("\r") if part.strip())
    header = next((line.strip() for line in filled if not SEPARATOR_LINE.fullmatch(line)), "")
    names = {name.strip().strip('"').lower() for name in re.split(r"[,;\t|]", header)}
    shape = next((shape for shape in _shapes(files) if names >= set(shape)), None)
    # For an encoder-decoder, a first line with the cell "text" or "messages" is just a pair.
    is_pairs = shape in files.names() or not (takes_text or shape in PROMPTED_NAMES)
    return None if "\t" in header and is_pairs else shape


def _table_records(files: PairFiles, columns: tuple[str, ...]) -> Iterator[Record]:
    table = TableReader(Source(None, files.paths[0], files.encoding), columns)
    for row in table:
        cells = (row.fields[name].replace("\r\n", "\n") for name in table.columns)
        fields: dict[str, Any] = dict(zip(columns, cells, strict=True))
        if "messages" in fields:
            tools = next((cell for name, cell in row.fields.items() if name.lower() == "tools"), "")
            fields = _json_object(f'{{"messages": {fields["messages"]}}}') | {"tools": tools}
        if (record := _record(fields, columns)) is None:
            raise unreadable(
                files.paths[0],
                f'the messages in line {row.line} are not JSON like [{{"role": "user", '
                '"content": "Hi"}]',
            )
        yield record


def _texts(lines: Iterable[str], has_paragraphs: bool) -> Iterator[str]:
    for is_filled, group in groupby(lines, lambda line: bool(line.strip())):
        size = _MOST_PARAGRAPH_LINES if has_paragraphs else 1
        while is_filled and (text := list(islice(group, size))):
            yield "\n".join(line.removesuffix("\r") for line in text)


def _record(fields: Mapping[str, Any], shape: tuple[str, ...]) -> Record | None:
    """None if a value is of the wrong kind."""
    values = [fields.get(key) for key in shape]
    try:
        if shape == ("messages",):
            return _conversation(values[0], fields)
        if shape in PROMPTED_NAMES and isinstance(values[0], list):  # both sides are messages
            prompt, completion = map(_messages, values)
            return _conversation([*(m | {"weight": 0} for m in prompt), *completion], fields)
        if shape in PROMPTED_NAMES and isinstance(values[1], int | float):
            values[1] = json.dumps(values[1])
        texts = [_text(value) for value in values]
    except (ValueError, TypeError, KeyError):
        return None
    if len(texts) == 1:
        return texts[0]
    return Prompted(*texts) if shape in PROMPTED_NAMES else (texts[0].strip(), texts[1].strip())


def _conversation(messages: Any, fields: Mapping[str, Any]) -> Conversation:
    tools = fields.get("tools", fields.get("functions"))
    if isinstance(tools, str):  # as in a table, or a data set whose columns need one type
        with suppress(ValueError, RecursionError):  # the check of the tools refuses any other text
            tools = json.loads(tools.strip() or "null")
    conversation = Conversation(messages=_messages(messages), tools=tools)
    json.dumps(conversation, ensure_ascii=False).encode()  # fails for lone surrogates
    return conversation


def _messages(given: Any) -> list[dict[str, Any]]:
    messages = []
    for message in map(_with_current_names, given):
        role, content = _text(message["role"]), message.get("content")
        if "content" not in message and not message.get("tool_calls"):
            raise KeyError("content")
        if isinstance(content, list):  # OpenAI's parts
            content = "".join(part["text"] for part in content)
        given_keys = {key: value for key, value in message.items() if value is not None}
        messages.append(given_keys | {"role": role.lower(), "content": _text(content)})
    return messages


def _with_current_names(message: Any) -> dict[str, Any]:
    """OpenAI's older files call tools functions."""
    current = {**message}
    if call := current.pop("function_call", None):
        current["tool_calls"] = [*(current.get("tool_calls") or []), call]
    return current | {"role": "tool"} if current["role"] == "function" else current


def _text(value: Any) -> str:
    if not isinstance(value, str | None):
        raise TypeError(value)
    return (value or "").encode().decode()  # fails for lone surrogates
