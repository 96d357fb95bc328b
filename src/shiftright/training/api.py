"""shiftright.train and shiftright.merge. PyTorch is imported only once training begins."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shiftright.backends.choice import check_device_name, check_threads
from shiftright.checkpoint.hub import check_model_name
from shiftright.errors import ShiftrightError, require_extra
from shiftright.inputs.kinds import one_of

if TYPE_CHECKING:
    from shiftright.training.data.pairs import File
    from shiftright.training.results import Trained, TrainingStep


def train(
    source: "File | None" = None,
    target: "File | None" = None,
    *,
    output: "File",
    data: "File | None" = None,
    valid_source: "File | None" = None,
    valid_target: "File | None" = None,
    valid_data: "File | None" = None,
    prompt_column: str | None = None,
    completion_column: str | None = None,
    text_column: str | None = None,
    encoding: str = "utf-8",
    source_language: str | None = None,
    target_language: str | None = None,
    preset: str | None = None,
    model: "File | None" = None,
    revision: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "cpu",
    precision: str | None = None,
    threads: int | None = None,
    quiet: bool = False,
    on_step: "Callable[[TrainingStep], None] | None" = None,
    **settings: Any,
) -> "Trained":
    """Trains a new model, or fine-tunes `model`, into the folder `output`.

    The examples come from the line-aligned files `source` and `target`, or from `data`, a file of
    pairs, messages or texts. The `_column` arguments choose among its columns or keys.
    `**settings` are the fields of shiftright.training.recipe.Recipe, such as `minutes`,
    `learning_rate` and `lora_rank`, and override the preset's.
    """
    from shiftright.training.data.pairs import Columns, check_columns, pair_files
    from shiftright.training.recipe import check_settings

    began = time.monotonic()
    require_extra("Training", "train", "torch", "sacrebleu", "tensorboard", "matplotlib")
    check_settings(settings)
    _check_machine(device, precision, threads)
    languages = source_language, target_language
    _check_names(output, model, languages)
    if resume and overwrite:
        raise ShiftrightError("--resume continues a run and --overwrite replaces it. Choose one.")
    columns = Columns(prompt_column, completion_column, text_column)
    reading = encoding, languages, columns
    training = pair_files(source, target, data, *reading)
    validation = pair_files(valid_source, valid_target, valid_data, *reading, "--valid-")
    check_columns(columns, training, validation)
    if training is None and not resume:
        raise ShiftrightError(
            "Name the training data: --source and --target, or one file as --data."
        )

    from shiftright.training.preparing.inputs import Inputs
    from shiftright.training.running.launch import launch
    from shiftright.training.storage.run_folder import RunFolder

    return launch(
        RunFolder(Path(output).expanduser()),
        Inputs(training, validation, languages, preset, model, revision),
        settings,
        resume=resume,
        overwrite=overwrite,
        device=device,
        precision=precision,
        threads=threads,
        quiet=quiet,
        on_step=on_step,
        began=began,
    )


def merge(
    model: "File",
    *,
    output: "File",
    revision: str | None = None,
    adapter: "File | None" = None,
    adapter_revision: str | None = None,
    dtype: str = "float32",
) -> Path:
    """Add a LoRA adapter to its model's weights, and write a plain checkpoint into a new folder.

    `model` is the adapter, which names its base, or else the base for `adapter`.
    """
    from shiftright.checkpoint.checkpoint import open_checkpoint
    from shiftright.training.merging import DTYPES, write_merged

    _check_names(output, model, (None, None))
    one_of(*DTYPES).check("dtype", dtype)
    folder = Path(output).expanduser()
    write_merged(open_checkpoint(model, revision, adapter, adapter_revision), folder, dtype)
    return folder


def _check_machine(device: str, precision: str | None, threads: int | None) -> None:
    check_device_name(device)
    if precision not in (None, "float32", "bfloat16"):
        raise ShiftrightError(f"Training's precision is float32 or bfloat16, not {precision!r}.")
    check_threads(threads)


def _check_names(output: Any, model: Any, languages: tuple[Any, Any]) -> None:
    if not isinstance(output, str | os.PathLike) or not output:
        raise ShiftrightError(f"output must name a folder, not {output!r}.")
    if model is not None:
        check_model_name(model)
    for code in languages:
        if code is not None and not (isinstance(code, str) and re.fullmatch(r"[^\W_][\w-]*", code)):
            raise ShiftrightError(f"{code!r} is no language code. Use one such as en or de.")
