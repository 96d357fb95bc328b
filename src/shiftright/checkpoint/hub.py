"""From a hub name or a path to a folder. A model that is already cached needs no network."""

import os
from pathlib import Path

from shiftright.checkpoint.downloading import complete, download
from shiftright.checkpoint.folder import ADAPTER_CONFIG_FILE, has_weights
from shiftright.checkpoint.hub_cache import find_in_cache
from shiftright.checkpoint.other_formats import refuse_other_formats
from shiftright.errors import ShiftrightError


def check_model_name(name: object) -> None:
    if not isinstance(name, str | os.PathLike) or not name:
        raise ShiftrightError(f"A model is named by a hub name or a folder, not {name!r}.")


def locate(name: str | os.PathLike[str], revision: str | None, is_adapter: bool = False) -> Path:
    if revision is not None and not isinstance(revision, str):
        raise ShiftrightError(f"revision must name a branch, tag or commit, not {revision!r}.")
    try:
        return _folder(name, revision, is_adapter)
    except OSError as error:
        raise ShiftrightError(f"Cannot open the model {name}: {error.strerror}.") from None


def is_local(name: str | os.PathLike[str]) -> bool:
    return os.path.isdir(os.path.expanduser(name))


def hub_reference(name: str | os.PathLike[str], folder: Path) -> tuple[str, str | None]:
    """The name and revision that find the same files again, from any working directory."""
    return (str(folder.absolute()), None) if is_local(name) else (str(name), folder.name)


def _folder(name: str | os.PathLike[str], revision: str | None, is_adapter: bool) -> Path:
    path = Path(os.path.expanduser(name))
    if path.is_dir():
        if revision is not None:
            raise ShiftrightError(
                f"{name} is a folder, so it has no revisions. Leave revision out."
            )
        if not has_weights(path):
            refuse_other_formats(name, path.iterdir())
        return path
    if path.exists() or str(name).count("/") != 1:  # a repository's name may end in .gguf too
        refuse_other_formats(name, [str(name)])
    if path.exists():
        config = ADAPTER_CONFIG_FILE if is_adapter else "config.json"
        raise ShiftrightError(f"{name} is a file. Name the folder that holds {config}.")
    if not isinstance(name, str) or name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise ShiftrightError(f"There is no model folder {name}. Check the path.")
    cached = find_in_cache(name, revision or "main")
    folder = cached or download(name, revision, is_adapter)
    complete(name, folder)
    if cached and not has_weights(cached):  # what was just fetched shows that it is an adapter
        return download(name, revision, is_adapter)
    return folder
