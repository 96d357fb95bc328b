"""The summarize, generate and score commands."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shiftright.cli.flags import DecodingFlags, FileFlags, ModelFlags, Text
from shiftright.errors import ShiftrightError
from shiftright.files.reading import Source, without_line_end
from shiftright.files.writing import Write, json_line, open_output
from shiftright.results import Result
from shiftright.streaming import Stream

Lines = Annotated[bool, Option("--lines", help="Take each line as an input of its own.")]
From = Annotated[str | None, Option("--from", help="As a translation from this language.")]
To = Annotated[str | None, Option("--to", help="As a translation into this language.")]


def summarize(
    *,
    text: Text = None,
    lines: Lines = False,
    model: ModelFlags,
    files: FileFlags,
    decoding: DecodingFlags,
) -> None:
    """Summarise an article.

    Example: shiftright summarize -m facebook/bart-large-cnn -i article.txt
    """
    options = decoding.options()
    articles = _inputs(reader := Source(text, files.input, files.encoding), lines)
    with open_output(files.output, reader.path) as write:
        summaries = model.load().summarize(articles, **options)
        for summary in [summaries] if isinstance(summaries, str) else summaries:
            write(json_line({"text": summary}) if files.json else f"{summary}\n")


def generate(
    *,
    text: Text = None,
    source: From = None,
    target: To = None,
    lines: Lines = False,
    model: ModelFlags,
    files: FileFlags,
    decoding: DecodingFlags,
) -> None:
    """Continue a prompt, and print the new text.

    Example: shiftright generate -m openai-community/gpt2 --top-p 0.9 --max-new-tokens 40 "Once"
    """
    options = decoding.options()
    prompts = _inputs(reader := Source(text, files.input, files.encoding), lines)
    options |= {"source": source, "target": target}
    is_watched = sys.stdout.isatty() and files.output is None and not files.json
    with open_output(files.output, reader.path) as write:
        if is_watched and isinstance(prompts, str) and options.get("num_return_sequences", 1) == 1:
            results = [write_stream(model.load().stream(prompts, **options), write)]
        else:
            found = model.load().generate(prompts, **options)
            results = found if isinstance(found, list) else [found]
            for result in results:
                write_result(result, write, files.json)
    if not files.json:
        report_shortfalls(results)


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


def report_shortfalls(results: Sequence[Result]) -> None:
    """What plain text does not show."""
    if any(result.finish_reason == "length" for result in results):
        print("Stopped at the length limit.", file=sys.stderr)
    for word in dict.fromkeys(word for result in results for word in result.missing_words):
        print(f"The required term {word!r} did not fit.", file=sys.stderr)


def score(
    *,
    text: Text = None,
    target: Annotated[str | None, Argument(help="The text to score, after the source.")] = None,
    target_text: Annotated[str | None, Option("--target", help="The same, as a flag.")] = None,
    target_file: Annotated[Path | None, Option(help="Read the target from a file.")] = None,
    source_language: From = None,
    target_language: To = None,
    lines: Lines = False,
    model: ModelFlags,
    files: FileFlags,
) -> None:
    """Print the log-probability of a target, given a source or prompt.

    Example: shiftright score -m openai-community/gpt2 "The capital of France is" " Paris"
    """
    if sum(given is not None for given in (target, target_text, target_file)) != 1:
        raise ShiftrightError("Give one target: as a second argument, --target or --target-file.")
    target = target_text if target is None else target
    sources = _inputs(reader := Source(text, files.input, files.encoding), lines)
    targets = _inputs(Source(target, target_file, files.encoding), lines)
    with open_output(files.output, reader.path, target_file) as write:
        languages = source_language, target_language
        found = model.load().score(sources, targets, *languages)  # type: ignore[arg-type]  # alike
        for result in found if isinstance(found, list) else [found]:
            write(json_line(asdict(result)) if files.json else f"{result.total:.4f}\n")


def _inputs(reader: Source, by_line: bool) -> str | list[str]:
    return [without_line_end(line) for line in reader.lines()] if by_line else reader.read()
