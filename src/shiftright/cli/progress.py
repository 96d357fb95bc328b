"""A progress bar on a terminal's standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def line_progress(total: int | None, output_is_file: bool) -> Iterator[Callable[[], None]]:
    """Yields a function to call per finished line. Results on the screen need no bar."""
    if not sys.stderr.isatty() or (sys.stdout.isatty() and not output_is_file):
        yield lambda: None
        return

    from rich import progress
    from rich.console import Console

    with progress.Progress(
        "Translating",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "lines",
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)
