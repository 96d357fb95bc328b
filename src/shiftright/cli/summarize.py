"""The summarize command."""

from shiftright.cli.flags import DecodingFlags, FileFlags, Lines, ModelFlags, TextArgument
from shiftright.cli.printing import one_line
from shiftright.files.outputs import open_output
from shiftright.files.reading import Input, without_line_end
from shiftright.files.writing import json_line


def summarize(
    *,
    text: TextArgument = None,
    lines: Lines = False,
    model: ModelFlags,
    files: FileFlags,
    decoding: DecodingFlags,
) -> None:
    """Summarise an article.

    Example: shiftright summarize -m facebook/bart-large-cnn -i article.txt
    """
    options = decoding.options()
    reader = Input(text, files.input, files.encoding)
    articles = list(map(without_line_end, reader.lines())) if lines else reader.read()
    with open_output(files.output, reader.path, overwrite=files.overwrite) as write:
        summaries = model.load().summarize(articles, **options)
        for summary in [summaries] if isinstance(summaries, str) else summaries:
            plain = one_line([summary]) if lines else f"{summary}\n"
            write(json_line({"text": summary}) if files.json else plain)
