"""Runs a command over many rows, with progress, and resumes after an interruption."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from shiftright.cli.printing import shortfalls
from shiftright.cli.progress import progress_bar
from shiftright.cli.rows import RowResult, Rows
from shiftright.files.journal import Journal, journal_beside
from shiftright.files.outputs import open_output
from shiftright.files.tables import Row
from shiftright.generation.datasets import Pending, in_order
from shiftright.generation.fingerprint import digest, fingerprint
from shiftright.generation.request import Repeats, Request
from shiftright.inputs.texts import Prompt

Prepare = Callable[[list[Any], str], Pending[RowResult]]  # from a row's inputs and its label


def complete_rows(
    rows: Rows, request: Request, to_prompt: Callable[[Any, str], Prompt], settings: object = None
) -> None:
    repeats, shortfall_counts = Repeats(), Counter[str]()

    def prepare(inputs: list[Any], label: str) -> Pending[RowResult]:
        job = request.generation(to_prompt(inputs[0], label), label, repeats)

        def finish() -> RowResult:
            result = request.result(job)
            others = [other.text for other in result.alternatives]
            brief: dict[str, Any] = {"": result.text, "finish_reason": result.finish_reason}
            if request.may_reason:
                brief["reasoning"] = result.reasoning
            if request.options.num_return_sequences > 1:
                brief["alternatives"] = others
            return RowResult([result.text, *others], brief, asdict(result))

        return Pending([job], finish)

    def note(row_result: RowResult) -> None:
        shortfall_counts.update(shortfalls(row_result.whole))

    count = run_rows(rows, request, prepare, "Generating", settings, note)
    if not rows.files.json:
        for shortfall, times in shortfall_counts.items():
            print(f"{shortfall}, in {times:,} of {count:,} results.", file=sys.stderr)


def run_rows(
    rows: Rows,
    request: Request,
    prepare: Prepare,
    doing: str,
    settings: object = None,
    note: Callable[[RowResult], None] = lambda row_result: None,
) -> int:
    """Write a result for each row, and return their number.

    `settings` are whatever affects the results, besides the request.
    """
    output, total, done = rows.files.output, rows.total, 0
    inputs = [source.path for source in rows.sources]
    with (
        journal_beside(output) as journal,
        open_output(output, *inputs, overwrite=rows.files.overwrite) as write,
        progress_bar(doing, "rows", output_is_file=output is not None) as progress,
    ):
        if journal:
            prepare = _resuming(prepare, journal, request, doing, settings)

        def finish_row(row: Row, finish: Callable[[], RowResult]) -> tuple[Row, RowResult]:
            nonlocal done
            row_result, done = finish(), done + 1
            progress(done, total)
            return row, row_result

        def pending() -> Iterator[Pending[tuple[Row, RowResult]]]:
            for row, inputs in rows.read():
                jobs, finish = prepare(inputs, f"Line {row.line}")
                yield Pending(jobs, partial(finish_row, row, finish))

        for row, row_result in in_order(request, pending()):
            write(rows.format(row, row_result))
            note(row_result)
    return done


def _resuming(prepare: Prepare, journal: Journal, request: Request, *settings: object) -> Prepare:
    """Wrap `prepare` so that it saves each new result, and reuses those that are saved."""
    run = digest(*settings, fingerprint(request))
    copies: Counter[str] = Counter()

    def finish_and_save(key: str, finish: Callable[[], RowResult]) -> RowResult:
        journal.put(key, row_result := finish())
        return row_result

    def prepare_or_recall(inputs: list[Any], label: str) -> Pending[RowResult]:
        # Also for a saved row, so that a later copy of it gets its own random numbers.
        jobs, finish = prepare(inputs, label)
        key = digest(run, inputs)
        if request.options.do_sample:
            copies[key] += 1
            key = digest(key, copies[key])
        if saved := journal.get(key):
            return Pending([], partial(RowResult, *saved))
        return Pending(jobs, partial(finish_and_save, key, finish))

    return prepare_or_recall
