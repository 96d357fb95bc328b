"""The score command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from shiftright.cli.datasets import run_rows
from shiftright.cli.flags import FileFlags, From, Lines, ModelFlags, TableFlags, TextArgument, To
from shiftright.cli.rows import RowResult, open_rows
from shiftright.errors import ShiftrightError
from shiftright.files.outputs import open_output
from shiftright.files.reading import Input
from shiftright.files.writing import json_line
from shiftright.generation import scoring
from shiftright.generation.datasets import Pending
from shiftright.inputs.messages import is_messages
from shiftright.results import Score

_NEEDS_TARGET = (
    "Give one target: as a second argument, --target, --target-file or --target-column. "
    "To score the text itself, give --perplexity."
)


def score(
    *,
    text: TextArgument = None,
    target: Annotated[str | None, Argument(help="The text to score, after the source.")] = None,
    target_text: Annotated[str | None, Option("--target", help="The same, as a flag.")] = None,
    target_file: Annotated[Path | None, Option(help="Read the target from a file.")] = None,
    target_column: Annotated[str | None, Option(help="With --column, the targets' field.")] = None,
    perplexity: Annotated[
        bool, Option("--perplexity", help="Print the perplexity. This needs no target.")
    ] = False,
    window: Annotated[int | None, Option(help="Without a target: tokens per window.")] = None,
    stride: Annotated[int | None, Option(help="Tokens from one window to the next.")] = None,
    source_language: From = None,
    target_language: To = None,
    lines: Lines = False,
    model: ModelFlags,
    files: FileFlags,
    table: TableFlags,
) -> None:
    """Print the log-probability of a target, given a source or prompt, or a text's perplexity.

    Example: shiftright score -m openai-community/gpt2 "The capital of France is" " Paris"
    """
    targets = sum(given is not None for given in (target, target_text, target_file, target_column))
    if targets > 1 or not (targets or perplexity or table.column):
        raise ShiftrightError(_NEEDS_TARGET)
    if targets and (table.column is None) != (target_column is None):
        raise ShiftrightError("--column and --target-column go together. Give both.")
    readers = [Input(text, files.input, files.encoding)]
    if targets and target_column is None:
        readers.append(
            Input(target_text if target is None else target, target_file, files.encoding)
        )

    def to_row(found: Score) -> RowResult:
        shown = found.perplexity if perplexity else found.total
        in_json = {"perplexity": found.perplexity if found.logprobs else None}  # it has no NaN
        brief = {"": found.total, "tokens": len(found.logprobs)} | in_json
        return RowResult([f"{shown:.4f}"], brief, asdict(found) | in_json)

    if rows := open_rows(readers, lines, files, table, "score", target_column):
        loaded = model.load()
        scorer = loaded.scorer(source_language, target_language, window=window, stride=stride)
        padding = loaded.padding({})

        def prepare(inputs: list[Any], label: str) -> Pending[RowResult]:
            if not (targets or perplexity or is_messages(inputs[0])):  # which end in their target
                raise ShiftrightError(_NEEDS_TARGET)
            pair = scoring.check_pair(inputs if targets else [inputs[0], None], label, padding)
            jobs, finish = scorer.prepare(pair, label)
            return Pending(jobs, lambda: to_row(finish()))

        run_rows(rows, scorer.request, prepare, "Scoring", settings=(window, stride, perplexity))
        return

    source, *rest = (reader.read() for reader in readers)
    with open_output(
        files.output, *(reader.path for reader in readers), overwrite=files.overwrite
    ) as write:
        found = model.load().score(
            source,
            rest[0] if rest else None,
            source_language,
            target_language,
            window=window,
            stride=stride,
        )
        row = to_row(found)
        write(json_line(row.whole) if files.json else f"{row.texts[0]}\n")
