"""Fetches from the hub the files that a model needs, and no others."""

import warnings
from pathlib import Path
from typing import Any

from shiftright import families
from shiftright.checkpoint.adapter_config import AdapterConfig
from shiftright.checkpoint.folder import (
    ADAPTER_CONFIG_FILE,
    ADAPTER_FORMATS,
    DESCRIPTION_FILES,
    TOOL_TEMPLATE_FILE,
    WEIGHT_FORMATS,
    WEIGHTS_FILE,
    adapter_file,
    has_weights,
    read_json,
    weight_files,
)
from shiftright.checkpoint.hub_cache import files_to_ask_for, listed_files, mark_as_absent
from shiftright.checkpoint.other_formats import refuse_other_formats
from shiftright.errors import ShiftrightError, ShiftrightWarning

_LISTING_TIMEOUT_SECONDS = 5  # the hub which files a model has
# Without one of these, a model would still load, and then write something else.
_AFFECT_OUTPUT = {"generation_config.json", "tokenizer_config.json"}


class NoSuchModel(ShiftrightError):
    """The hub answered, and has no public model of that name."""


def download(name: str, revision: str | None, is_adapter: bool) -> Path:
    """Download a model or an adapter, and return its folder.

    The small files come first, so that an unsupported model is refused before its weights.
    """
    index = f"{WEIGHTS_FILE}.index.json"
    small_files = [*DESCRIPTION_FILES, TOOL_TEMPLATE_FILE, ADAPTER_CONFIG_FILE, index]
    folder = _fetch(name, revision, small_files)
    if is_adapter or (folder / ADAPTER_CONFIG_FILE).exists():
        AdapterConfig(folder)
        for file in ADAPTER_FORMATS:
            if adapter_file(folder) is None:
                _fetch(name, revision, [file], shows_progress=True)
        return folder

    config = read_json(folder / "config.json")
    if "architectures" not in config:  # one for another engine has no config, or a stub
        _refuse_other_repository(name, revision)
    families.describe(config)
    _fetch(name, revision, weight_files(folder), shows_progress=True)
    if not (folder / weight_files(folder)[0]).exists():  # it has only the older format
        _fetch(name, revision, [f"{WEIGHT_FORMATS[1]}.index.json"])
        _fetch(name, revision, _older_weight_files(folder), shows_progress=True)
    if not has_weights(folder):
        _refuse_other_repository(name, revision)
    return folder


def complete(name: str, folder: Path) -> None:
    """Fetch the small files that a cached commit lacks, or note that the hub has none."""
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE or not (files := files_to_ask_for(folder)):
        return
    from huggingface_hub import hf_hub_download

    try:
        published = set(_published_files(name, folder.name))
        for file in published.intersection(files):
            hf_hub_download(name, file, revision=folder.name)
    except Exception:  # the client's network errors share no base class
        if lacking := _AFFECT_OUTPUT.intersection(files, listed_files(folder)):
            raise ShiftrightError(
                f"The cached copy of {name} lacks {', '.join(sorted(lacking))}, and the hub gave "
                "no answer. Check the connection. To load it as it is, set HF_HUB_OFFLINE=1."
            ) from None
        warnings.warn(
            f"The cached copy of {name} may lack {', '.join(files)}, and the hub gave no answer. "
            "It is loaded as it is. To skip this check, set HF_HUB_OFFLINE=1.",
            ShiftrightWarning,
            stacklevel=2,
        )
        return
    for file in set(files) - published:
        mark_as_absent(folder, file)


def _older_weight_files(folder: Path) -> list[str]:
    is_sharded = (folder / f"{WEIGHT_FORMATS[1]}.index.json").exists()
    return weight_files(folder) if is_sharded else [WEIGHT_FORMATS[1]]


def _fetch(name: str, revision: str | None, files: list[str], shows_progress: bool = False) -> Path:
    """Download those of the files that the model has, and return their folder."""
    from huggingface_hub import errors, snapshot_download

    bar = _bar_class(shows_progress)
    try:
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=files, tqdm_class=bar)
        )
    except errors.RevisionNotFoundError:
        cause = f"it has no revision {revision!r}. Check the revision"
    except errors.GatedRepoError:
        cause = "it is gated. Accept its terms on huggingface.co and run `hf auth login`"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        cause = "no folder or hub model has that name. Check it, or log in if it is private"
        raise NoSuchModel(f"Cannot get the model {name}: {cause}.") from None
    except Exception as error:  # the client's network errors share no base class
        detail = str(error).strip().partition("\n")[0].rstrip(".")
        cause = f"{detail}. Check the name and the connection, or name a local folder"
    raise ShiftrightError(f"Cannot get the model {name}: {cause}.")


def _bar_class(shows_bytes: bool) -> Any:
    """Return a progress bar that may count bytes, but never files, which would go to logs."""
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        def __init__(self, *args: Any, **settings: Any) -> None:
            if not shows_bytes or settings.get("unit") != "B":
                settings["disable"] = True
            super().__init__(*args, **settings)  # type: ignore[no-untyped-call]

    return Bar


def _published_files(name: str, revision: str | None) -> list[str]:
    from huggingface_hub import model_info

    siblings = model_info(name, revision=revision, timeout=_LISTING_TIMEOUT_SECONDS).siblings
    return [sibling.rfilename for sibling in siblings or ()]


def _refuse_other_repository(name: str, revision: str | None) -> None:
    try:
        files = _published_files(name, revision)
    except Exception:  # the caller's own error then stands
        return
    refuse_other_formats(name, files)
