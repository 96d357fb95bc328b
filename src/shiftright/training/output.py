"""The output folder: an ordinary model, and beside it the state of the run that makes it."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shiftright.checkpoint.saving import WEIGHTS_FILE
from shiftright.errors import ShiftrightError
from shiftright.files.writing import replacing

# Everything of a model but its weights.
DESCRIPTION_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "target_vocab.json",
    "merges.txt",
    "spiece.model",
    "sentencepiece.bpe.model",
    "source.spm",
    "target.spm",
)
CANDIDATE = "candidate"  # within the state: a whole model, with the weights last validated


class Output:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state = folder / "training-state"
        self.candidate = self.state / CANDIDATE
        self.logs = folder / "tensorboard"
        self.plot = folder / "progress.png"
        self._unfinished = folder / ".training-state.partial"
        self._replaced = folder / ".training-state.old"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Makes the folder, and keeps other runs out of it."""
        if self.folder.exists() and not self.folder.is_dir():
            raise ShiftrightError(f"{self.folder} is a file. Name a new folder as the output.")
        is_new = not self.folder.exists()
        self.folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise ShiftrightError(
                f"Another run is training in {self.folder}. Stop it, or name another folder."
            ) from None
        except OSError:  # some network file systems have no locks
            pass
        try:
            yield
        finally:
            os.close(descriptor)
            if is_new:
                with suppress(OSError):
                    self.folder.rmdir()  # only if the run failed before it wrote anything

    def check_free(self, overwrite: bool) -> None:
        if not set(self.folder.iterdir()) - {self._unfinished}:
            return
        has_run = self.state.exists() or self._replaced.exists()
        if not has_run and not (self.folder / "config.json").exists():
            raise ShiftrightError(
                f"{self.folder} already holds other files. Name a new or empty folder."
            )
        if not overwrite:
            resume = "--resume to continue its run, or " if has_run else ""
            raise ShiftrightError(
                f"{self.folder} already holds a model. Name another folder, or add {resume}"
                "--overwrite to replace it."
            )

    @contextmanager
    def new_state(self) -> Iterator[Path]:
        """Yields a folder to fill. An earlier run is touched only once that has succeeded."""
        shutil.rmtree(self._unfinished, ignore_errors=True)
        try:
            (self._unfinished / CANDIDATE).mkdir(parents=True)
            yield self._unfinished
            if self.state.exists():
                shutil.rmtree(self._replaced, ignore_errors=True)
                self.state.rename(self._replaced)
            for name in WEIGHTS_FILE, self.plot.name, *DESCRIPTION_FILES:
                (self.folder / name).unlink(missing_ok=True)
            for log in self.logs.glob("events.out.tfevents.*"):
                log.unlink()
            self._unfinished.rename(self.state)
        finally:
            shutil.rmtree(self._unfinished, ignore_errors=True)
        shutil.rmtree(self._replaced, ignore_errors=True)

    def publish(self) -> None:
        """Makes the candidate the folder's model. The weights go last, and mark it complete."""
        missing = [name for name in DESCRIPTION_FILES if not (self.folder / name).exists()]
        for name in *missing, WEIGHTS_FILE:
            if (self.candidate / name).exists():
                with (
                    (self.candidate / name).open("rb") as old,
                    replacing(self.folder / name) as new,
                ):
                    shutil.copyfileobj(old, new)
