"""A run's copy of its data. People publish the output folder, so the copy is kept elsewhere.

It is a private folder in the user's state folder, or if that cannot be written, among the
temporary files. The run's state has its name, and it has a note of the run's folder.
"""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shiftright.files.manifest import state_folder
from shiftright.training.data.corpus import TOKENS_FILE

_PREFIX = "shiftright-data-"
_OWNER_FILE = "run-folder"
_GRACE_SECONDS = 24 * 60 * 60  # in which a run that was moved can claim its copy


@contextmanager
def new_copy(run_folder: Path) -> Iterator[Path]:
    """Yield an empty copy to fill, which is removed if that fails."""
    preferred, fallback = _copy_locations()
    try:
        preferred.mkdir(0o700, parents=True, exist_ok=True)
        copy = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=preferred))
    except OSError:
        copy = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=fallback))
    try:
        _note_owner(copy, run_folder)
        yield copy
    except BaseException:
        remove_copy(copy)
        raise


def find_copy(name: str) -> Path | None:
    """Return the copy's folder, or None if it is gone or on another machine."""
    if not re.fullmatch(rf"{_PREFIX}\w+", name):
        return None
    return next(
        (
            parent / name
            for parent in _copy_locations()
            if os.path.isfile(parent / name / TOKENS_FILE)
        ),
        None,
    )


def remove_copy(copy: Path) -> None:
    """Remove a copy, the tokens first, so that a half-removed one is not taken for whole."""
    with suppress(OSError):
        (copy / TOKENS_FILE).unlink()
    shutil.rmtree(copy, ignore_errors=True)


def tidy_copies(run_folder: Path, kept: Path | None) -> None:
    """Claim `kept` for this run. Remove the folder's other copies, and those of deleted runs."""
    if kept:
        _note_owner(kept, run_folder)
    for location in _copy_locations():
        for note in location.glob(f"{_PREFIX}*/{_OWNER_FILE}"):
            with suppress(OSError):
                owner = Path(os.fsdecode(note.read_bytes()))
                is_old = time.time() - note.stat().st_mtime > _GRACE_SECONDS
                is_orphan = is_old and not any(owner.glob("*training-state*"))
                if note.parent != kept and (owner == run_folder.resolve() or is_orphan):
                    remove_copy(note.parent)


def _note_owner(copy: Path, run_folder: Path) -> None:
    (copy / _OWNER_FILE).write_bytes(os.fsencode(run_folder.resolve()))


def _copy_locations() -> tuple[Path, Path]:
    return state_folder() / "training", Path(tempfile.gettempdir())
