"""The entry point: the commands, and how errors reach the user."""

import gc
import os
import signal
import sys
import warnings
from typing import Annotated, Any

import typer

from shiftright import system
from shiftright.cli.chat import chat
from shiftright.cli.corrections import corrections
from shiftright.cli.evaluate import evaluate
from shiftright.cli.explain import explain
from shiftright.cli.flags import with_flag_groups
from shiftright.cli.generate import generate
from shiftright.cli.merge import merge
from shiftright.cli.score import score
from shiftright.cli.serve import serve
from shiftright.cli.summarize import summarize
from shiftright.cli.train import train
from shiftright.cli.transcribe import transcribe
from shiftright.cli.translate import translate
from shiftright.errors import OutOfDate, ShiftrightError, ShiftrightWarning

OUT_OF_DATE = 3  # an exit status; 1 is an error, and 2 a wrong flag
_BROKEN_PIPE = 141  # as if SIGPIPE had ended it

app = typer.Typer(
    help="Translate, transcribe and generate with Hugging Face checkpoints, fast, on a CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = (
    translate,
    corrections,
    transcribe,
    summarize,
    generate,
    chat,
    score,
    train,
    merge,
    evaluate,
    explain,
    serve,
)
for command in _COMMANDS:
    app.command()(with_flag_groups(command))


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"shiftright {version('shiftright')}")
        raise typer.Exit


@app.callback()
def _own_flags(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(50_000)  # by default, collecting takes half the time to parse a large file
    warnings.showwarning = _show_warning
    warnings.simplefilter("always", ShiftrightWarning)
    system.prepare_standard_streams()
    for number in system.TERMINATION_SIGNALS:  # unwinding removes a half-written output file
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        # On Windows, typer would expand *, ~ and %name% in texts and in globs.
        app(prog_name="shiftright", windows_expand_args=False)
    except OutOfDate as error:
        print(error, file=sys.stderr)
        sys.exit(OUT_OF_DATE)
    except ShiftrightError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: Out of memory. Try --precision int8, fewer beams or a smaller model.")
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_BROKEN_PIPE)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
