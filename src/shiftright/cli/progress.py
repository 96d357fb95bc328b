"""A progress bar on a terminal's standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    doing: str, unit: str, output_is_file: bool
) -> Iterator[Callable[[float, float | None], None]]:
    """Yields a function that takes the count done and the total. Results on screen need no bar."""
    if not sys.stderr.isatty() or (sys.stdout.isatty() and not output_is_file):
        yield lambda done, total: None
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        doing,
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        unit,
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
