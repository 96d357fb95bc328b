"""Runs a command over many rows, with progress, and resumes after an interruption."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from shiftright.cli.printing import shortfalls
from shiftright.cli.progress import progress_bar
from shiftright.cli.rows import Record, Rows
from shiftright.files.journal import Journal, journal_beside
from shiftright.files.outputs import open_output
from shiftright.files.tables import Row
from shiftright.generation.datasets import Pending, in_order
from shiftright.generation.fingerprint import digest, fingerprint
from shiftright.generation.request import Repeats, Request
from shiftright.inputs.texts import Prompt

Prepare = Callable[[list[Any], str], Pending[Record]]  # from a row's inputs and its label


def complete_rows(
    rows: Rows, request: Request, to_prompt: Callable[[Any, str], Prompt], settings: object = None
) -> None:
    repeats, shortfall_counts = Repeats(), Counter[str]()

    def prepare(inputs: list[Any], label: str) -> Pending[Record]:
        job = request.generation(to_prompt(inputs[0], label), label, repeats)

        def finish() -> Record:
            result = request.result(job)
            others = [other.text for other in result.alternatives]
            brief: dict[str, Any] = {"": result.text, "finish_reason": result.finish_reason}
            if request.may_reason:
                brief["reasoning"] = result.reasoning
            if request.options.num_return_sequences > 1:
                brief["alternatives"] = others
            return Record([result.text, *others], brief, asdict(result))

        return Pending([job], finish)

    def note(record: Record) -> None:
        shortfall_counts.update(shortfalls(record.whole))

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
    note: Callable[[Record], None] = lambda record: None,
) -> int:
    """Returns their number. `settings` are whatever shapes the records, beside the request."""
    output, total, done = rows.files.output, rows.total, 0
    inputs = [source.path for source in rows.sources]
    with (
        journal_beside(output) as journal,
        open_output(output, *inputs, overwrite=rows.files.overwrite) as write,
        progress_bar(doing, "rows", output_is_file=output is not None) as progress,
    ):
        if journal:
            prepare = _resuming(prepare, journal, request, doing, settings)

        def finish_row(row: Row, finish: Callable[[], Record]) -> tuple[Row, Record]:
            nonlocal done
            record, done = finish(), done + 1
            progress(done, total)
            return row, record

        def pending() -> Iterator[Pending[tuple[Row, Record]]]:
            for row, inputs in rows.read():
                jobs, finish = prepare(inputs, f"Line {row.line}")
                yield Pending(jobs, partial(finish_row, row, finish))

        for row, record in in_order(request, pending()):
            write(rows.format(row, record))
            note(record)
    return done


def _resuming(prepare: Prepare, journal: Journal, request: Request, *settings: object) -> Prepare:
    """The same, but it saves each new record, and takes a saved one in place of a row's jobs."""
    run = digest(*settings, fingerprint(request))
    copies: Counter[str] = Counter()

    def finish_and_save(key: str, finish: Callable[[], Record]) -> Record:
        journal.put(key, record := finish())
        return record

    def prepare_or_recall(inputs: list[Any], label: str) -> Pending[Record]:
        # Also for a saved row, so that a later copy of it gets its own random numbers.
        jobs, finish = prepare(inputs, label)
        key = digest(run, inputs)
        if request.options.do_sample:
            copies[key] += 1
            key = digest(key, copies[key])
        if saved := journal.get(key):
            return Pending([], partial(Record, *saved))
        return Pending(jobs, partial(finish_and_save, key, finish))

    return prepare_or_recall
