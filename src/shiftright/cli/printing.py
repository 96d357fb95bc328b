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


def shortfalls(finish_reason: str, missing_words: Iterable[str]) -> list[str]:
    """What a result's plain text does not show, as sentences without their full stops."""
    cut = ["Stopped at the length limit"] if finish_reason == "length" else []
    return cut + [f"The required phrase {word!r} did not fit" for word in missing_words]


def warn_of_shortfalls(results: Sequence[Result]) -> None:
    found = (one for r in results for one in shortfalls(r.finish_reason, r.missing_words))
    for shortfall in dict.fromkeys(found):
        print(f"{shortfall}.", file=sys.stderr)
