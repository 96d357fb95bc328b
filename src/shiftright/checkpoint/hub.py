"""From a hub name or a path to a folder. A model that is already cached needs no network."""

import os
import warnings
from contextlib import suppress
from pathlib import Path

from shiftright import families
from shiftright.checkpoint.adapter_config import AdapterConfig
from shiftright.checkpoint.folder import (
    ADAPTER_CONFIG_FILE,
    ADAPTER_FORMATS,
    DESCRIPTION_FILES,
    SETTINGS_FILES,
    VOCABULARY_FILES,
    WEIGHT_FORMATS,
    WEIGHTS_FILE,
    adapter_file,
    read_json,
    weight_files,
)
from shiftright.checkpoint.gguf import refuse_gguf
from shiftright.errors import ShiftrightError, ShiftrightWarning

_SECONDS_TO_ASK = 5  # the hub whether a cached model is complete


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
        if not _has_weights(path):
            refuse_gguf(name, path.iterdir())
        return path
    if path.exists() or str(name).count("/") != 1:  # a repository's name may end in .gguf too
        refuse_gguf(name, [name])
    if path.exists():
        config = ADAPTER_CONFIG_FILE if is_adapter else "config.json"
        raise ShiftrightError(f"{name} is a file. Name the folder that holds {config}.")
    if not isinstance(name, str) or name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise ShiftrightError(f"There is no model folder {name}. Check the path.")
    folder = _find_in_cache(name, revision or "main")
    if folder and (files := _files_to_ask_for(folder)):
        _complete(name, folder, files)
    # What was just fetched may show that it is an adapter, whose weights are still to come.
    return folder if folder and _has_weights(folder) else _download(name, revision, is_adapter)


def _find_in_cache(name: str, revision: str) -> Path | None:
    # The cache's documented layout, read directly: importing the hub's client takes longer
    # than loading a small model.
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    reference = repository / "refs" / revision
    commit = reference.read_text().strip() if reference.is_file() else revision
    folder = repository / "snapshots" / commit
    files = (ADAPTER_CONFIG_FILE, *VOCABULARY_FILES)  # an adapter may use its base's vocabulary
    has_vocabulary = any((folder / file).exists() for file in files)
    return folder if has_vocabulary and _has_weights(folder) else None


def _has_weights(folder: Path) -> bool:
    if (folder / ADAPTER_CONFIG_FILE).exists():
        return adapter_file(folder) is not None
    return all((folder / file).exists() for file in ["config.json", *weight_files(folder)])


def _files_to_ask_for(folder: Path) -> list[str]:
    """Those that the cache lacks, unless it knows that the model has none.

    Another tool may have fetched only what it needs, and left out a chat template, say.
    """
    listing = folder.parents[1] / "trees" / f"{folder.name}.json"
    published = read_json(listing).get("files", DESCRIPTION_FILES)
    needed = SETTINGS_FILES if (folder / "tokenizer.json").exists() else DESCRIPTION_FILES
    lacking = [
        file
        for file in (*needed, ADAPTER_CONFIG_FILE)
        if file in published and not (folder / file).exists()
    ]
    return [file for file in lacking if not _mark_of_absence(folder, file).exists()]


def _mark_of_absence(folder: Path, file: str) -> Path:
    return folder.parents[1] / ".no_exist" / folder.name / file


def _complete(name: str, folder: Path, files: list[str]) -> None:
    """Fetches those of the files that the cached commit has, and marks the others as absent."""
    from huggingface_hub import constants, hf_hub_download

    if constants.HF_HUB_OFFLINE:
        return
    try:
        published = set(_published_files(name, folder.name))
        for file in published.intersection(files):
            hf_hub_download(name, file, revision=folder.name)
    except Exception:  # the client's network errors share no base class
        warnings.warn(
            f"The cached copy of {name} may lack {', '.join(files)}, and the hub gave no answer. "
            "It is loaded as it is. To skip this check, set HF_HUB_OFFLINE=1.",
            ShiftrightWarning,
            stacklevel=2,
        )
        return
    with suppress(OSError):  # the cache may be read-only
        for mark in (_mark_of_absence(folder, file) for file in files if file not in published):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()


def _published_files(name: str, revision: str | None) -> list[str]:
    from huggingface_hub import model_info

    siblings = model_info(name, revision=revision, timeout=_SECONDS_TO_ASK).siblings
    return [sibling.rfilename for sibling in siblings or ()]


def _refuse_gguf_repository(name: str, revision: str | None) -> None:
    try:
        files = _published_files(name, revision)
    except Exception:  # the caller's own error then stands
        return
    refuse_gguf(name, files)


def _download(name: str, revision: str | None, is_adapter: bool) -> Path:
    from huggingface_hub import errors, snapshot_download

    def fetch(files: list[str]) -> Path:
        try:
            return Path(snapshot_download(name, revision=revision, allow_patterns=files))
        except errors.RevisionNotFoundError:
            cause = f"it has no revision {revision!r}. Check the revision"
        except errors.GatedRepoError:
            cause = "it is gated. Accept its terms on huggingface.co and run `hf auth login`"
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            cause = "no folder or hub model has that name. Check it, or log in if it is private"
        except Exception as error:  # the client's network errors share no base class
            detail = str(error).strip().partition("\n")[0].rstrip(".")
            cause = f"{detail}. Check the name and the connection, or name a local folder"
        raise ShiftrightError(f"Cannot get the model {name}: {cause}.")

    folder = fetch([*DESCRIPTION_FILES, ADAPTER_CONFIG_FILE, f"{WEIGHTS_FILE}.index.json"])
    if is_adapter or (folder / ADAPTER_CONFIG_FILE).exists():
        AdapterConfig(folder)  # refuse before the large download
        for file in ADAPTER_FORMATS:
            if adapter_file(folder) is None:
                fetch([file])
    else:
        config = read_json(folder / "config.json")
        if "architectures" not in config:  # a GGUF repository has no config, or a stub
            _refuse_gguf_repository(name, revision)
        families.describe(config)  # likewise
        fetch(weight_files(folder))
        if not (folder / weight_files(folder)[0]).exists():  # it has only the older format
            fetch([WEIGHT_FORMATS[1], f"{WEIGHT_FORMATS[1]}.index.json"])
            fetch(weight_files(folder))
        if not _has_weights(folder):
            _refuse_gguf_repository(name, revision)
    if files := _files_to_ask_for(folder):  # so that the next load needs no network
        _complete(name, folder, files)
    return folder
