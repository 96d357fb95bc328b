"""How results look on standard output."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from typer import echo, secho

from shiftright.files.writing import Write, json_line
from shiftright.generation.streaming import Stream
from shiftright.results import Result

# Backslashes, tabs, and all that some reader takes for a line's end.
_ESCAPED = re.compile(r"[\\\t\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def one_line(texts: Iterable[str]) -> str:
    """Join the texts with tabs into one line, with escapes as in Python."""
    escaped = (_ESCAPED.sub(lambda match: ascii(match[0])[1:-1], text) for text in texts)
    return "\t".join(escaped) + "\n"


def write_result(result: Result, write: Write, as_json: bool) -> None:
    texts = "".join(f"{one.text}\n" for one in [result, *result.alternatives])
    write(json_line(asdict(result)) if as_json else texts)


def write_stream(stream: Stream, write: Write) -> Result:
    """Write the text. A terminal also shows the reasoning, dimmed, on standard error."""
    has_open_line = False
    with stream:
        for kind, piece in stream.parts():
            if kind == "text":
                if has_open_line:
                    echo("\n", err=True)
                has_open_line = False
                write(piece)
            elif sys.stderr.isatty():
                secho(piece, nl=False, err=True, dim=True)
                has_open_line = True
    if has_open_line:
        echo(err=True)
    write("\n")
    assert stream.result is not None
    return stream.result


def shortfalls(result: Mapping[str, Any]) -> list[str]:
    """List what a result's plain text does not show, as sentences without their full stops."""
    found = []
    if result["finish_reason"] == "length":
        found.append("Stopped at the length limit")
        if result.get("reasoning") and not result["text"]:
            found[0] += " while still reasoning"
    return found + [f"The required phrase {word!r} did not fit" for word in result["missing_words"]]


def warn_of_shortfalls(results: Sequence[Result]) -> None:
    for shortfall in dict.fromkeys(one for result in results for one in shortfalls(vars(result))):
        print(f"{shortfall}.", file=sys.stderr)
