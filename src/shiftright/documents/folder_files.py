"""Which files of a tree a folder job takes."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from shiftright.documents.formats import (
    format_in_folder,
    format_of,
    is_android_values,
    known_formats,
    unreadable_kind,
)
from shiftright.errors import ShiftrightError
from shiftright.files.listing import listed
from shiftright.files.manifest import Manifest, holds

# Hidden files without which a site does not build, or is not served as it was.
SITE_SETTINGS = {".authors.yml", ".meta.yml", ".nav.yml", ".pages", ".nojekyll", ".htaccess"}
_HIDDEN = (".", "~$")  # Word keeps one of the second kind beside an open document


def plan_folder(
    root: Path, output: Path, warn: Callable[[str], None], exclude: str | Iterable[str] = ()
) -> list[Path]:
    """Return the inputs, relative to the root."""
    if not root.is_dir():
        raise ShiftrightError(f"There is no folder {root}. Check the path.")
    if output.exists() and not output.is_dir():
        raise ShiftrightError(f"{root} is a directory, so the output must be one, not {output}.")
    if output.exists() and output.samefile(root):
        raise ShiftrightError(f"{output} is also the input, which would be lost. Name another.")
    names = list(_files(root, output.resolve(), _globs(exclude, "exclude"), warn))
    if not names:
        raise ShiftrightError(f"{root} holds no files. Check the path.")
    inputs = {os.path.realpath(root / name) for name in names}
    for name in names:
        if os.path.realpath(output / name) in inputs:
            raise ShiftrightError(
                f"{output / name} is also an input, which would be lost. Name another folder."
            )
    return names


def plan_formats(
    root: Path,
    names: Sequence[Path],
    format: str | None,
    include: str | Iterable[str],
    warn: Callable[[str], None],
) -> dict[Path, str | None]:
    """Return the format in which each file is read, or None for one that is copied."""
    globs = _globs(include, "include")
    included = set() if globs or not format else set(names)
    for glob in globs:
        if not (found := [name for name in names if _matches(glob, root, name)]):
            warn(f"No file in {root} matches --include {glob}.")
        included.update(found)

    def own_format(name: Path) -> str | None:
        if name.name in SITE_SETTINGS:
            return None
        if name in included and (format or format_of(name) != "android"):
            return format or format_of(name)
        return format_in_folder(root / name)

    formats = {name: own_format(name) for name in names}
    return {name: own for name, own in formats.items() if own or not is_left_out(root / name)}


def is_left_out(source: Path) -> bool:
    """Whether it has Android's resources but no strings. Its copy would override dark mode's."""
    return is_android_values(source) and format_in_folder(source) is None


def warn_of_untranslated(copied: list[Path], warn: Callable[[str], None]) -> None:
    by_suffix: dict[str, list[Path]] = {}
    for path in filter(unreadable_kind, copied):
        by_suffix.setdefault(path.suffix.lower(), []).append(path)
    if lists := [listed(paths, f" {suffix} files") for suffix, paths in sorted(by_suffix.items())]:
        has_catalogs = any(format_of(paths[0]) for paths in by_suffix.values())
        advice = "Name those that are catalogs with --include." if has_catalogs else known_formats()
        warn(f"These were copied untranslated: {', '.join(lists)}. {advice}")


def _globs(given: str | Iterable[str], option: str) -> list[str]:
    globs = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(glob, str) and PurePath(glob).parts for glob in globs):
        raise ShiftrightError(f'{option} takes globs such as "locales/*.json", not {given!r}.')
    return list(map(str, globs))


def _matches(glob: str, root: Path, name: Path) -> bool:
    """Match as .gitignore does: a glob with no slash at any depth, and a folder with its files."""
    parts = PurePath(glob).parts
    if len(parts) == 1 and not glob.startswith("./"):
        return _starts_with(name.parts, ("**", *parts))
    # It may also begin with the folder, as it was named.
    return _starts_with(name.parts, parts) or _starts_with((root / name).parts, parts)


def _starts_with(names: Sequence[str], globs: Sequence[str]) -> bool:
    if not globs:
        return True
    if globs[0] == "**":
        return any(_starts_with(names[skipped:], globs[1:]) for skipped in range(len(names)))
    return bool(names) and fnmatchcase(names[0], globs[0]) and _starts_with(names[1:], globs[1:])


def _files(
    root: Path, output: Path, exclude: Sequence[str], warn: Callable[[str], None]
) -> Iterator[Path]:
    """Yield the inputs, without hidden files such as .env, and without an earlier job's output."""

    def refuse(error: OSError) -> None:
        raise ShiftrightError(f"Cannot read {error.filename}: {error.strerror}.")

    real_root = root.resolve()
    for folder, folders, files in os.walk(root, onerror=refuse):
        here = Path(folder)
        if exclude:
            below = here.relative_to(root)
            for own in files, folders:
                own[:] = (n for n in own if not any(_matches(g, root, below / n) for g in exclude))
        if here != root and holds(here, "translations"):
            _warn_of_unknown_files(here, warn)
            folders[:] = []
            continue
        folders[:] = sorted(f for f in folders if f[0] != "." and (here / f).resolve() != output)
        files = [name for name in files if not name.startswith(_HIDDEN) or name in SITE_SETTINGS]
        for path in (here / name for name in sorted(files + folders)):
            if path.is_file() and path.resolve().is_relative_to(real_root):
                yield path.relative_to(root)
            elif path.is_symlink() or not path.is_dir():
                warn(f"{path} was left out: it is neither a file in {root} nor a link to one.")


def _warn_of_unknown_files(output: Path, warn: Callable[[str], None]) -> None:
    """Name the files in an output that no job wrote, since they may be sources after all."""
    written = {one.path for one in Manifest(folder=output).outputs(output)}
    for path in sorted(output.rglob("*")):
        name = path.relative_to(output)
        is_hidden = any(part.startswith(".") for part in name.parts)
        if not is_hidden and path.is_file() and path not in written:
            warn(f"{path} was left out: it lies in {output}, which holds translations.")
