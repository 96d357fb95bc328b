"""The explain command."""

import re
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from shiftright import documents
from shiftright.cli.flags import DecodingFlags, FileFlags, ModelFlags, TextArgument
from shiftright.documents.formats import format_to_read
from shiftright.errors import ShiftrightError
from shiftright.files.outputs import open_output
from shiftright.files.reading import Input
from shiftright.files.writing import check_is_no_input, json_line
from shiftright.speech.audio import Audio

_trace = partial(Option, rich_help_panel="Trace")


def explain(
    *,
    text: TextArgument = None,
    language: Annotated[str | None, Option("--from", help="Translate from this language.")] = None,
    into: Annotated[str | None, Option("--to", help="Translate into this language.")] = None,
    format: Annotated[str | None, Option(help="The input's format, as in translate.")] = None,
    glossary: Annotated[Path | None, Option(help="A file of terms, as in translate.")] = None,
    target: Annotated[str | None, _trace(help="A true output, for teacher forcing.")] = None,
    compare: Annotated[bool, _trace("--compare", help="Add greedy, beam, top-k, top-p.")] = False,
    layers: Annotated[str | None, _trace(help="Keep only these layers, as in 0,3-5.")] = None,
    heads: Annotated[str | None, _trace(help="Keep only these heads, as in 0-3.")] = None,
    start: Annotated[float | None, _trace(help="In a recording, the second to start at.")] = None,
    model: ModelFlags,
    files: FileFlags,
    decoding: DecodingFlags,
) -> None:
    """Show every step of a decode or a translation: as a table, or with -o, as a web page.

    Example: shiftright explain -m google-t5/t5-small --to de "Good night." -o trace.html

    A speech model takes a recording: -m openai/whisper-base -i talk.mp3 --start 60
    """
    options = decoding.options()
    narrowed = {"layers": _numbers("--layers", layers), "heads": _numbers("--heads", heads)}
    json_file = files.output is not None and files.output.suffix.lower() == ".json"
    page = files.output is not None and not json_file
    if not page:
        narrowed["layers"] = []  # only the page shows them
    reader = Input(text, files.input, files.encoding)
    if start is not None:
        options["start"] = start
    is_translation = language is not None or into is not None
    if (format or glossary) and not is_translation:
        raise ShiftrightError("--format and --glossary are for a translation. Give --to.")
    if glossary:
        check_is_no_input(files.output, glossary)
        options["glossary"] = documents.read_glossary(glossary, language, into, files.encoding)
    with open_output(files.output, reader.path, overwrite=files.overwrite) as write:
        loaded = model.load()
        if is_translation and not loaded.spec.takes_audio:
            format = format_to_read(str(files.input or ""), format)
            options["translate"] = partial(documents.translate_text, format=format)
        given = _recording(text, files.input) if loaded.spec.takes_audio else reader.read()
        found = loaded.explain(
            given, language, into, target_text=target, compare=compare, **narrowed, **options
        )
        if page:
            write(found.html())
        else:
            write(json_line(found.to_dict()) if files.json or json_file else f"{found}\n")
    if page and files.json:
        with open_output(None) as write:
            write(json_line(found.to_dict()))
    elif page:
        print(f"Wrote {found.step_count} steps to {files.output}.", file=sys.stderr)


def _recording(argument: str | None, path: Path | None) -> Audio:
    return argument or (sys.stdin.buffer if path in (None, Path("-")) else str(path))


def _numbers(flag: str, text: str | None) -> list[int] | None:
    if text is None:
        return None
    numbers: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part.strip())
        if not match or not (span := range(int(match[1]), int(match[2] or match[1]) + 1)):
            raise ShiftrightError(f"{flag} takes numbers and ranges, as in 0,3-5, not {text!r}.")
        numbers += span
    return numbers
