"""The generate command."""

import sys

from shiftright.cli.datasets import complete_rows
from shiftright.cli.flags import (
    DecodingFlags,
    FileFlags,
    From,
    Lines,
    ModelFlags,
    TableFlags,
    TextArgument,
    To,
)
from shiftright.cli.printing import warn_of_shortfalls, write_result, write_stream
from shiftright.cli.rows import open_rows
from shiftright.files.outputs import open_output
from shiftright.files.reading import Input


def generate(
    *,
    text: TextArgument = None,
    source: From = None,
    target: To = None,
    lines: Lines = False,
    model: ModelFlags,
    files: FileFlags,
    table: TableFlags,
    decoding: DecodingFlags,
) -> None:
    """Continue a prompt, or each of a data set's, and print the new text.

    Example: shiftright generate -m openai-community/gpt2 --top-p 0.9 --max-new-tokens 40 "Once"
    """
    options = decoding.options() | {"source": source, "target": target}
    reader = Input(text, files.input, files.encoding)
    if rows := open_rows([reader], lines, files, table, "completion"):
        loaded = model.load()
        complete_rows(rows, loaded.request(options), loaded.padding(options).check_prompt)
        return

    prompt = reader.read()
    is_watched = sys.stdout.isatty() and files.output is None and not files.json
    with open_output(files.output, reader.path, overwrite=files.overwrite) as write:
        if is_watched and options.get("num_return_sequences", 1) == 1:
            result = write_stream(model.load().stream(prompt, **options), write)
        else:
            result = model.load().generate(prompt, **options)
            write_result(result, write, files.json)
    if not files.json:
        warn_of_shortfalls([result])
