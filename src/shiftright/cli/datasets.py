"""Runs a command over many rows, with progress, and resumes after an interruption."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from shiftright.cli.progress import progress_bar
from shiftright.cli.rows import Record, Rows
from shiftright.files.journal import journal_beside
from shiftright.files.tables import Row
from shiftright.files.writing import open_output
from shiftright.generation.datasets import Pending, in_order
from shiftright.generation.fingerprint import digest, fingerprint
from shiftright.generation.request import Repeats, Request
from shiftright.inputs.texts import Prompt

Prepare = Callable[[list[Any], str], Pending[Record]]  # from a row's inputs and its label


def complete_rows(
    rows: Rows, request: Request, to_prompt: Callable[[Any, str], Prompt], settings: object = None
) -> None:
    repeats, shortfalls = Repeats(), Counter[str]()

    def prepare(inputs: list[Any], label: str) -> Pending[Record]:
        job = request.generation(to_prompt(inputs[0], label), label, repeats)

        def finish() -> Record:
            result = request.result(job)
            others = [other.text for other in result.alternatives]
            brief: dict[str, Any] = {"": result.text, "finish_reason": result.finish_reason}
            if request.options.num_return_sequences > 1:
                brief["alternatives"] = others
            return Record([result.text, *others], brief, asdict(result))

        return Pending([job], finish)

    def note(record: Record) -> None:
        if record.whole["finish_reason"] == "length":
            shortfalls["Stopped at the length limit"] += 1
        for word in record.whole["missing_words"]:
            shortfalls[f"The required phrase {word!r} did not fit"] += 1

    count = run_rows(rows, request, prepare, "Generating", settings, note)
    for message, times in shortfalls.items() if not rows.files.json else ():
        print(f"{message}, in {times:,} of {count:,} results.", file=sys.stderr)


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
    with (
        journal_beside(output) as journal,
        open_output(output, *(source.path for source in rows.sources)) as write,
        progress_bar(doing, "rows", output_is_file=output is not None) as progress,
    ):
        run = digest(doing, settings, fingerprint(request)) if journal else ""
        copies: Counter[str] = Counter()

        def keep(key: str, row: Row, finish: Callable[[], Record]) -> tuple[Row, Record]:
            nonlocal done
            record, done = finish(), done + 1
            progress(done, total)
            if journal:
                journal.put(key, record)
            return row, record

        def pending() -> Iterator[Pending[tuple[Row, Record]]]:
            for row, inputs in rows.read():
                # Also for a finished row, so that a later copy of it gets its own random numbers.
                jobs, finish = prepare(inputs, f"Line {row.line}")
                key = digest(run, inputs)
                if request.options.do_sample:
                    copies[key] += 1
                    key = digest(key, copies[key])
                if journal and (saved := journal.get(key)):
                    jobs, finish = [], partial(Record, *saved)
                yield Pending(jobs, partial(keep, key, row, finish))

        for row, record in in_order(request, pending()):
            write(rows.format(row, record))
            note(record)
    return done
