"""Checks that a resumed run has its first inputs, and copies its data again if it has no copy."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.training.data.corpus import write_corpus
from shiftright.training.data.dropped import Dropped
from shiftright.training.data.labelling import label_usable
from shiftright.training.data.pairs import PairFiles
from shiftright.training.data.reading import read_examples
from shiftright.training.data.spool import read_spool, write_spool
from shiftright.training.learning.schedule import spent
from shiftright.training.preparing.inputs import Inputs
from shiftright.training.preparing.pretrained import open_start
from shiftright.training.recipe import resumed_recipe
from shiftright.training.storage import files
from shiftright.training.storage.data_copy import find_copy, new_copy
from shiftright.training.storage.state import TrainingState, read_state, write_state

_SPOOLS = {"training data": files.SPOOL_FILE, "validation data": files.VALIDATION_FILE}


def prepare_to_resume(folder: Path, inputs: Inputs, settings: Mapping[str, Any]) -> None:
    """Check the inputs against the state in `folder`, and restore the data's copy if needed."""
    state, _ = read_state(folder)
    for name, value in inputs.names().items():
        if value is not None and (name != "preset" or state.origin.get(name)):
            _check_same(state, name, value)
    recipe = resumed_recipe(state.recipe, settings)
    is_spent = spent(recipe, state.step, state.epochs, state.seconds) == 1
    has_copy = find_copy(state.data_copy) is not None
    if not (has_copy or files.has_corpus(folder) or is_spent):
        restore_corpus(folder, inputs)
    else:
        for name, named in inputs.data().items():
            _copy_checked(state, name, named, Path(os.devnull))
        if not has_copy and files.has_corpus(folder):
            _move_old_corpus(folder)
    files.remove_corpus(folder)


def restore_corpus(folder: Path, inputs: Inputs) -> Path:
    """Return a new copy, of the files that `inputs` names or else of those of the run's start."""
    (state, tensors), named = read_state(folder), inputs.data()
    with new_copy(folder.parent) as copy:
        for name, spool in _SPOOLS.items():
            if name in named or name in state.origin:
                data = named.get(name) or _first_files(state, name)
                _copy_checked(state, name, data, copy / spool)
        checkpoint, labeller = open_start(folder / files.CANDIDATE, state)
        examples = read_spool(copy / files.SPOOL_FILE)
        found = label_usable(
            examples, labeller, checkpoint.spec, state.recipe.max_length, Dropped()
        )
        write_corpus((encoded for _, encoded in found), copy)
        (copy / files.SPOOL_FILE).unlink()
        write_state(folder, replace(state, data_copy=copy.name), tensors)
    return copy


def _move_old_corpus(folder: Path) -> None:
    """Make a copy of the data that a run kept in its own folder before format 3."""
    state, tensors = read_state(folder)
    with new_copy(folder.parent) as copy:
        for name in files.CORPUS_FILES:
            if (folder / name).exists():
                shutil.copyfile(folder / name, copy / name)
        write_state(folder, replace(state, data_copy=copy.name), tensors)


def _first_files(state: TrainingState, name: str) -> PairFiles:
    paths = tuple(map(Path, state.data_paths.get(name, [])))
    if not paths or not all(path.is_file() for path in paths):
        place = f", which is no longer at {' and '.join(map(str, paths))}" if paths else ""
        raise ShiftrightError(
            f"This machine has no copy of the run's {name}{place}. Name it again, as when the run "
            "began."
        )
    return PairFiles(paths, state.encoding)


def _copy_checked(state: TrainingState, name: str, data: PairFiles, spool: Path) -> None:
    data = replace(
        data,
        languages=(state.origin["source language"], state.origin["target language"]),
        columns=data.columns if any(data.columns) else state.columns,
        reads_as_format_2=state.reads_as_format_2,
    )
    digest, _ = write_spool(read_examples(data, not state.has_encoder), spool, Dropped())
    _check_same(state, name, digest)


def _check_same(state: TrainingState, name: str, value: str) -> None:
    if value != state.origin.get(name):
        raise ShiftrightError(
            f"The {name} is not what this run began with. Resume with the same, or start a run in "
            "another folder; --model fine-tunes this one's model on other data."
        )
