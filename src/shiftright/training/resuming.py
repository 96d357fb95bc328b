"""Checks that a resumed run has its first inputs, and gives a finished one its corpus again.

People publish the output folder, so a run that has spent its budget removes its copy of the data.
"""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.training.corpus import write_corpus
from shiftright.training.examples import fitting
from shiftright.training.files import (
    CANDIDATE,
    SPOOL_FILE,
    VALIDATION_FILE,
    has_corpus,
    remove_corpus,
)
from shiftright.training.inputs import Inputs
from shiftright.training.pairs import PairFiles
from shiftright.training.pretrained import open_start
from shiftright.training.recipe import resumed_recipe
from shiftright.training.records import read_records
from shiftright.training.schedule import spent
from shiftright.training.spool import read_spool, write_spool
from shiftright.training.state import State, read_state

_SPOOLS = {"training data": SPOOL_FILE, "validation data": VALIDATION_FILE}


def prepare_to_resume(folder: Path, inputs: Inputs, settings: Mapping[str, Any]) -> None:
    """`folder` is the run's state. After a refusal, it is as it was."""
    state, _ = read_state(folder)
    for name, value in inputs.names().items():
        if value is not None and (name != "preset" or state.origin.get(name)):
            _check_same(state, name, value)
    recipe = resumed_recipe(state.recipe, settings)
    if has_corpus(folder) or spent(recipe, state.step, state.epochs, state.seconds) == 1:
        for name, files in inputs.data().items():
            _copy_checked(state, name, files, Path(os.devnull))
        return
    try:
        restore_corpus(folder, inputs)
    except BaseException:
        remove_corpus(folder)
        raise


def restore_corpus(folder: Path, inputs: Inputs) -> None:
    """From the files that `inputs` names, or else from those that the run began with."""
    (state, _), named = read_state(folder), inputs.data()
    for name, spool in _SPOOLS.items():
        if name in named or name in state.origin:
            _copy_checked(state, name, named.get(name) or _first_files(state, name), folder / spool)
    checkpoint, labeller = open_start(folder / CANDIDATE, state)
    records = read_spool(folder / SPOOL_FILE)
    found = fitting(records, labeller, checkpoint.spec, state.recipe.max_length, Counter())
    write_corpus((example for _, example in found), folder)
    (folder / SPOOL_FILE).unlink()


def _first_files(state: State, name: str) -> PairFiles:
    paths = tuple(map(Path, state.data_paths.get(name, [])))
    if not paths or not all(path.is_file() for path in paths):
        place = f", which is no longer at {' and '.join(map(str, paths))}" if paths else ""
        raise ShiftrightError(
            f"A finished run keeps no copy of its {name}{place}. Name it again, as when the run "
            "began."
        )
    return PairFiles(paths, state.encoding)


def _copy_checked(state: State, name: str, files: PairFiles, spool: Path) -> None:
    languages = state.origin["source language"], state.origin["target language"]
    records = read_records(replace(files, languages=languages), takes_text=not state.has_encoder)
    digest, _ = write_spool(records, spool, Counter())
    _check_same(state, name, digest)


def _check_same(state: State, name: str, value: str) -> None:
    if value != state.origin.get(name):
        raise ShiftrightError(
            f"The {name} is not what this run began with. Resume with the same, or start a run in "
            "another folder; --model fine-tunes this one's model on other data."
        )
