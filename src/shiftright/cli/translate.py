"""The translate command."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, takewhile, tee
from typing import Annotated

from typer import Option

from shiftright.cli.flags import DecodingFlags, FileFlags, ModelFlags, Text
from shiftright.cli.progress import line_progress
from shiftright.cli.reading import Source, without_line_end
from shiftright.cli.writing import json_line, open_output


def translate(
    *,
    text: Text = None,
    source: Annotated[str | None, Option("--from", help="The text's language, such as en.")] = None,
    target: Annotated[str | None, Option("--to", help="The language wanted, such as de.")] = None,
    model: ModelFlags,
    files: FileFlags,
    decoding: DecodingFlags,
) -> None:
    """Translate a text or a file: one line out for each line in.

    Example: shiftright translate -m google-t5/t5-small --from en --to de -i en.txt -o de.txt
    """
    options = decoding.options()
    reader = Source(text, files.input, files.encoding)
    total = reader.count_lines()
    with open_output(files.output, files.input) as write:
        translate_lines = partial(
            model.load().translate_lines, source=source, target=target, **options
        )
        translate_lines(lines=[])  # checks the languages and options before waiting for input
        with line_progress(total, output_is_file=files.output is not None) as advance:
            for line, translation in _translated(reader, translate_lines):
                if files.json:
                    write(
                        json_line(
                            {
                                "source": without_line_end(line),
                                "text": without_line_end(translation),
                            }
                        )
                    )
                else:
                    write(translation if translation.endswith("\n") else f"{translation}\n")
                advance()


def _translated(
    reader: Source, translate_lines: Callable[..., Iterator[str]]
) -> Iterator[tuple[str, str]]:
    """Each line with its translation. At a pause in the input, all lines so far come out."""
    items, number = reader.lines_and_pauses(), 1
    for first in filter(None, items):
        lines, copies = tee(filter(None, takewhile(bool, chain([first], items))))
        for translation, line in zip(
            translate_lines(lines=lines, first_line=number), copies, strict=True
        ):
            yield line, translation
            number += 1
