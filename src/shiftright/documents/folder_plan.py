"""Which files of a tree a folder job takes."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from shiftright.documents.folder_record import RECORD_NAME, read_record
from shiftright.errors import ShiftrightError

# Hidden files without which a site does not build, or is not served as it was.
SITE_SETTINGS = {".authors.yml", ".meta.yml", ".nav.yml", ".pages", ".nojekyll", ".htaccess"}


def plan_folder(root: Path, output: Path, warn: Callable[[str], None]) -> list[Path]:
    """The inputs, relative to the root."""
    if not root.is_dir():
        raise ShiftrightError(f"There is no folder {root}. Check the path.")
    if output.exists() and not output.is_dir():
        raise ShiftrightError(f"{root} is a directory, so the output must be one, not {output}.")
    if output.exists() and output.samefile(root):
        raise ShiftrightError(f"{output} is also the input, which would be lost. Name another.")
    names = list(_files(root, output.resolve(), warn))
    if not names:
        raise ShiftrightError(f"{root} holds no files. Check the path.")
    inputs = {(root / name).resolve() for name in names}
    for name in names:
        if (output / name).resolve() in inputs:
            raise ShiftrightError(
                f"{output / name} is also an input, which would be lost. Name another folder."
            )
    return names


def _files(root: Path, output: Path, warn: Callable[[str], None]) -> Iterator[Path]:
    """Without hidden files, such as .git and .env, and without what an earlier job wrote."""

    def refuse(error: OSError) -> None:
        raise ShiftrightError(f"Cannot read {error.filename}: {error.strerror}.")

    real_root = root.resolve()
    for folder, folders, files in os.walk(root, onerror=refuse):
        here = Path(folder)
        if RECORD_NAME in files and here != root:
            _name_strangers(here, warn)
            folders[:] = []
            continue
        folders[:] = sorted(f for f in folders if f[0] != "." and (here / f).resolve() != output)
        files = [name for name in files if name[0] != "." or name in SITE_SETTINGS]
        for path in (here / name for name in sorted(files + folders)):
            if path.is_file() and path.resolve().is_relative_to(real_root):
                yield path.relative_to(root)
            elif path.is_symlink() or not path.is_dir():
                warn(f"{path} was left out: it is neither a file in {root} nor a link to one.")


def _name_strangers(output: Path, warn: Callable[[str], None]) -> None:
    """A file that no job wrote there may be a translation by hand, or a source after all."""
    written = read_record(output)
    for path in sorted(output.rglob("*")):
        name = path.relative_to(output)
        is_hidden = any(part.startswith(".") for part in name.parts)
        if not is_hidden and path.is_file() and name.as_posix() not in written:
            warn(f"{path} was left out: it lies in {output}, which holds translations.")
