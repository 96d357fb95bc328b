"""The output folder: an ordinary model, and beside it the state of the run that makes it."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shiftright import system
from shiftright.errors import ShiftrightError
from shiftright.files.listing import listed
from shiftright.files.writing import replacing
from shiftright.training.storage import files
from shiftright.training.storage.files import CANDIDATE, CONSTANT_FILES, LEARNED_FILES, MODEL_FILES


class RunFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state = folder / "training-state"
        self.candidate = self.state / CANDIDATE
        self.logs = folder / "tensorboard"
        self.plot = folder / "progress.png"
        self._unfinished = folder / ".training-state.partial"
        self._replaced = folder / ".training-state.old"

    @contextmanager
    def locked(self, mode: int = 0o777) -> Iterator[None]:
        """Makes the folder, and keeps other runs out of it."""
        if self.folder.exists() and not self.folder.is_dir():
            raise ShiftrightError(f"{self.folder} is a file. Name a new folder as the output.")
        is_new = not self.folder.exists()
        system.make_folder(self.folder, mode)
        with system.locking_folder(self.folder) as is_free:
            if not is_free:
                raise ShiftrightError(
                    f"Another run is training in {self.folder}. Stop it, or name another folder."
                )
            try:
                yield
            finally:
                if is_new:
                    with suppress(OSError):
                        self.folder.rmdir()  # only if the run failed before it wrote anything

    def check_free(self, overwrite: bool) -> None:
        """Refuse a folder in which a new run would replace a file that it may not remove."""
        self._refuse(self._foreign_files())
        contents = set(self.folder.iterdir()) - {self._unfinished}
        if not contents:
            return
        if not self._states() and not files.files_of_model(self.folder):
            self._refuse(contents)
        if not overwrite:
            resume = "--resume to continue its run, or " if self.state.exists() else ""
            raise ShiftrightError(
                f"{self.folder} already holds a model. Name another folder, or add {resume}"
                "--overwrite to replace it."
            )

    def check_resumable(self) -> None:
        """Refuses if someone else's file has taken the place of one that the run writes."""
        if not files.is_state(self.state) and not (self.state / files.STATE_FILE).exists():
            self._refuse([self.state])
        names = [name for name in MODEL_FILES if (self.candidate / name).exists()]
        self._refuse(self._foreign_files_among([*names, self.plot.name]))

    @contextmanager
    def new_state(self) -> Iterator[Path]:
        """Yields a folder to fill. An earlier run is touched only once that has succeeded."""
        shutil.rmtree(self._unfinished, ignore_errors=True)
        try:
            self._unfinished.mkdir(0o700, exist_ok=True)  # it has the data's paths
            (self._unfinished / CANDIDATE).mkdir()
            yield self._unfinished
            self._refuse(self._foreign_files())  # reading the data may have taken hours
            if self.state.exists():
                shutil.rmtree(self._replaced, ignore_errors=True)
                self.state.rename(self._replaced)
            for name in self.plot.name, *MODEL_FILES:
                (self.folder / name).unlink(missing_ok=True)
            for log in self._event_logs():
                log.unlink()
            self._unfinished.rename(self.state)
        finally:
            shutil.rmtree(self._unfinished, ignore_errors=True)
        shutil.rmtree(self._replaced, ignore_errors=True)

    def publish(self) -> None:
        """Makes the candidate the folder's model. The weights go last, and mark it complete."""
        missing = [name for name in CONSTANT_FILES if not (self.folder / name).exists()]
        for name in *missing, *LEARNED_FILES:
            if (self.candidate / name).exists():
                with (
                    (self.candidate / name).open("rb") as old,
                    replacing(self.folder / name) as new,
                ):
                    shutil.copyfileobj(old, new)

    def _states(self) -> list[Path]:
        """Return the state folders, including an old one that a killed run left renamed."""
        return [state for state in (self.state, self._replaced) if files.is_state(state)]

    def _event_logs(self) -> list[Path]:
        if self.logs.is_symlink():  # to a place that other runs may share
            return []
        return [log for log in self.logs.glob("events.out.tfevents.*") if files.is_event_log(log)]

    def _foreign_files(self) -> list[Path]:
        """Return the files that a new run would replace, but that belong to no model or run."""
        found = self._foreign_files_among([*MODEL_FILES, self.plot.name])
        if self.state.exists() and not files.is_state(self.state):
            found.append(self.state)
        else:
            found += files.foreign_files_in_state(self.state)
        for state in self._unfinished, self._replaced:
            found += files.foreign_files_in_state(state)
        if os.path.lexists(self.logs) and not self.logs.is_dir():
            found.append(self.logs)
        return found

    def _foreign_files_among(self, names: Iterable[str]) -> list[Path]:
        own, states = files.files_of_model(self.folder), self._states()
        for state in states:
            own |= files.files_published(state / CANDIDATE, self.folder)
        if files.is_plot(self.plot) and (states or self._event_logs()):
            own.add(self.plot.name)
        paths = [self.folder / name for name in names if name not in own]
        return [path for path in paths if os.path.lexists(path)]

    def _refuse(self, foreign: Iterable[Path]) -> None:
        if paths := sorted(path.relative_to(self.folder) for path in foreign):
            raise ShiftrightError(
                f"{self.folder} already holds other files: {listed(paths)}. Move them, or name a "
                "new or empty folder."
            )
