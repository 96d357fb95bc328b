"""How results look on standard output."""

import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict

from shiftright.files.writing import Write, json_line
from shiftright.generation.streaming import Stream
from shiftright.results import Result

# Backslashes, tabs, and all that some reader takes for a line's end.
_ESCAPED = re.compile(r"[\\\t\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def one_line(texts: Iterable[str]) -> str:
    """Separated by tabs, with escapes as in Python."""
    escaped = (_ESCAPED.sub(lambda match: ascii(match[0])[1:-1], text) for text in texts)
    return "\t".join(escaped) + "\n"


def write_result(result: Result, write: Write, as_json: bool) -> None:
    texts = "".join(f"{one.text}\n" for one in [result, *result.alternatives])
    write(json_line(asdict(result)) if as_json else texts)


def write_stream(stream: Stream, write: Write) -> Result:
    with stream:
        for piece in stream:
            write(piece)
    write("\n")
    assert stream.result is not None
    return stream.result


def warn_of_shortfalls(results: Sequence[Result]) -> None:
    """What plain text does not show."""
    if any(result.finish_reason == "length" for result in results):
        print("Stopped at the length limit.", file=sys.stderr)
    for word in dict.fromkeys(word for result in results for word in result.missing_words):
        print(f"The required phrase {word!r} did not fit.", file=sys.stderr)
