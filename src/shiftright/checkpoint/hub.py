"""From a hub name or a path to a folder. A model that is already cached needs no network."""

import os
from pathlib import Path

from shiftright import families
from shiftright.checkpoint.folder import WEIGHT_FORMATS, read_json, weight_files
from shiftright.errors import ShiftrightError

_VOCABULARIES = ["tokenizer.json", "vocab.json", "spiece.model", "sentencepiece.bpe.model"]
# Fetched before the weights, so that a folder with its weights is complete.
_SMALL_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "merges.txt",
    "source.spm",
    "target.spm",
    "target_vocab.json",
    *_VOCABULARIES,
    "model.safetensors.index.json",
]


def check_model_name(name: object) -> None:
    if not isinstance(name, str | os.PathLike) or not name:
        raise ShiftrightError(f"A model is named by a hub name or a folder, not {name!r}.")


def locate(name: str | os.PathLike[str], revision: str | None) -> Path:
    if revision is not None and not isinstance(revision, str):
        raise ShiftrightError(f"revision must name a branch, tag or commit, not {revision!r}.")
    try:
        return _folder(name, revision)
    except OSError as error:
        raise ShiftrightError(f"Cannot open the model {name}: {error.strerror}.") from None


def _folder(name: str | os.PathLike[str], revision: str | None) -> Path:
    path = Path(os.path.expanduser(name))
    if path.is_dir():
        if revision is not None:
            raise ShiftrightError(
                f"{name} is a folder, so it has no revisions. Leave revision out."
            )
        return path
    if path.exists():
        raise ShiftrightError(f"{name} is a file. Name the folder that holds config.json.")
    if not isinstance(name, str) or name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise ShiftrightError(f"There is no model folder {name}. Check the path.")
    return _cached(name, revision or "main") or _download(name, revision)


def _cached(name: str, revision: str) -> Path | None:
    # The cache's documented layout, read directly: importing the hub's client takes longer
    # than loading a small model.
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    reference = repository / "refs" / revision
    commit = reference.read_text().strip() if reference.is_file() else revision
    folder = repository / "snapshots" / commit
    has_weights = all((folder / file).exists() for file in ["config.json", *weight_files(folder)])
    has_vocabulary = any((folder / file).exists() for file in _VOCABULARIES)
    return folder if has_weights and has_vocabulary else None


def _download(name: str, revision: str | None) -> Path:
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

    folder = fetch(_SMALL_FILES)
    families.describe(read_json(folder / "config.json"))  # refuse before the large download
    fetch(weight_files(folder))
    if not (folder / weight_files(folder)[0]).exists():  # it has only the older format
        fetch([WEIGHT_FORMATS[1], f"{WEIGHT_FORMATS[1]}.index.json"])
        fetch(weight_files(folder))
    return folder
