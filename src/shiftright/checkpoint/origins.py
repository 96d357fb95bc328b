"""From a name to the folder of a model's weights, and the adapters that go over them."""

import os
from pathlib import Path
from typing import NamedTuple

from shiftright.checkpoint.adapter_config import AdapterConfig
from shiftright.checkpoint.folder import ADAPTER_CONFIG_FILE, weight_files
from shiftright.checkpoint.hub import hub_reference, is_local, locate
from shiftright.errors import ShiftrightError

Name = str | os.PathLike[str]


class Origin(NamedTuple):
    folder: Path
    # These find the same files again, from any working directory.
    name: str
    revision: str | None


def find_origins(
    name: Name, revision: str | None, adapter: Name | None, adapter_revision: str | None
) -> list[Origin]:
    """Return where the weights are, and then each adapter in the order in which they apply."""
    if adapter is None:
        if adapter_revision is not None:
            raise ShiftrightError("adapter_revision is given, so name the adapter too.")
        return _with_bases(_origin(name, revision), ())
    last = _origin(adapter, adapter_revision, is_adapter=True)
    AdapterConfig(last.folder)  # refuses before the base is downloaded
    origins = _with_bases(_origin(name, revision), ())
    is_applied = any(last.folder.samefile(origin.folder) for origin in origins[1:])
    return origins if is_applied else [*origins, last]


def _origin(name: Name, revision: str | None, is_adapter: bool = False) -> Origin:
    folder = locate(name, revision, is_adapter)
    return Origin(folder, *hub_reference(name, folder))


def _with_bases(origin: Origin, above: tuple[Path, ...]) -> list[Origin]:
    folder = origin.folder
    if not (folder / ADAPTER_CONFIG_FILE).exists():
        return [origin]
    config = AdapterConfig(folder)
    # As in transformers, only in a local folder. On the hub such weights are often merged already.
    files = ("config.json", weight_files(folder)[0])
    if is_local(origin.name) and all((folder / file).exists() for file in files):
        return [origin, origin]
    advice = "Name the base as the model, and this as the adapter."
    if not config.base or folder.resolve() in above:
        problem = "its own adapter as" if config.base else "no"
        raise ShiftrightError(f"{config.path} names {problem} base model. {advice}")
    try:
        revision = None if is_local(config.base) else config.base_revision
        base = _origin(config.base, revision)
    except ShiftrightError as error:
        raise ShiftrightError(
            f"{origin.name} is an adapter for {config.base}. {error} To use another copy of that "
            "model, name it as the model, and this as the adapter."
        ) from None
    return [*_with_bases(base, (*above, folder.resolve())), origin]
