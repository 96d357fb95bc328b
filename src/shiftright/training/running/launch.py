"""Starts or resumes a run in its folder."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

import torch

from shiftright.backends.cpu.machine import default_threads
from shiftright.backends.torch.devices import DTYPES, fastest_precision, find_device
from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.errors import ShiftrightError
from shiftright.files.manifest import state_folder
from shiftright.training.learning.machine import cpu_settings
from shiftright.training.learning.processes import process_group
from shiftright.training.learning.schedule import spent
from shiftright.training.preparing.inputs import Inputs
from shiftright.training.preparing.new_run import prepare
from shiftright.training.preparing.resuming import prepare_to_resume
from shiftright.training.recipe import new_recipe, resumed_recipe
from shiftright.training.results import Trained, TrainingStep
from shiftright.training.running.display import Display
from shiftright.training.running.loop import TrainingRun, report
from shiftright.training.storage.data_copy import find_copy, new_copy, tidy_copies
from shiftright.training.storage.run_folder import RunFolder
from shiftright.training.storage.state import read_state

_MAX_PREPARATION = 0.05  # of a time budget; tokenising a large corpus must not use it up


def launch(
    output: RunFolder,
    inputs: Inputs,
    settings: Mapping[str, Any],
    *,
    resume: bool,
    overwrite: bool,
    device: str,
    precision: str | None,
    threads: int | None,
    quiet: bool,
    on_step: Callable[[TrainingStep], None] | None,
    began: float,
) -> Trained:
    local_processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    try:
        with ExitStack() as stack:
            processes = stack.enter_context(process_group(find_device(device)))
            stack.enter_context(
                cpu_settings(threads or max(1, default_threads() // local_processes))
            )
            display = Display(quiet or not processes.is_first)
            if processes.is_first:
                stack.enter_context(output.locked())
                if resume and output.state.exists():
                    output.check_resumable()
                    prepare_to_resume(output.state, inputs, settings)
                else:
                    _start(output, inputs, settings, overwrite, display)
            (waited,) = processes.all_max(time.monotonic() - began)
            state, tensors = read_state(output.state)
            state.recipe = resumed_recipe(state.recipe, settings)
            copy = find_copy(state.data_copy)
            if processes.is_first:
                tidy_copies(output.folder, copy)
            if copy is None:
                if spent(state.recipe, state.step, state.epochs, state.seconds) < 1:
                    raise ShiftrightError(
                        "This process cannot see the run's copy of the data. On several machines, "
                        "set XDG_STATE_HOME to a folder that they share."
                    )
                display.spent()
                return report(state, output.folder, display)
            if not state.step and state.recipe.minutes:
                state.seconds = min(waited, 60 * state.recipe.minutes * _MAX_PREPARATION)
            dtype = DTYPES[precision or fastest_precision(processes.device)]
            run = TrainingRun(output, copy, state, tensors, processes, dtype, display)
            del tensors
            return run.train(on_step)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ShiftrightError(
            f"Cannot write in {output.folder}: {error.strerror}. Check its permissions and free "
            f"space, and that of {state_folder()} (XDG_STATE_HOME), where the data is copied. If "
            "the run had begun, --resume continues it."
        ) from None
    except (MemoryError, RuntimeError) as error:
        # On the CPU, PyTorch has no error class for this, so only the message tells.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate" in str(error):
            raise ShiftrightError(
                "Out of memory. Lower --batch-tokens and raise --accumulate to match, or train "
                "a smaller model."
            ) from None
        raise


def _start(
    output: RunFolder,
    inputs: Inputs,
    settings: Mapping[str, Any],
    overwrite: bool,
    display: Display,
) -> None:
    if inputs.training is None:
        raise ShiftrightError(
            f"{output.folder} holds no run to resume. Check the path, or name the training data."
        )
    recipe = new_recipe(inputs.preset, inputs.model is not None, settings)
    output.check_free(overwrite)
    pretrained = None if inputs.model is None else open_checkpoint(inputs.model, inputs.revision)
    if pretrained and pretrained.spec.takes_audio:
        raise ShiftrightError("A speech model cannot be trained. Choose one that takes text.")
    replaced = output.folder.resolve(), output.candidate.resolve()
    if pretrained and any(folder.resolve() in replaced for folder in pretrained.folders):
        raise ShiftrightError(
            f"{output.folder} is also the model to fine-tune, which would be lost. "
            "Name another folder."
        )
    with new_copy(output.folder) as copy, output.new_state() as folder:
        prepare(folder, copy, inputs, recipe, settings, pretrained, display.say)
