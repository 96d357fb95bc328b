"""The files that training writes, and how to tell them from someone else's of the same name."""

import filecmp
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from shiftright import families
from shiftright.checkpoint.adapter import Adapter
from shiftright.checkpoint.folder import (
    ADAPTER_CONFIG_FILE,
    ADAPTER_WEIGHTS_FILE,
    DESCRIPTION_FILES,
    WEIGHTS_FILE,
    read_json,
)
from shiftright.checkpoint.tensors import Tensors
from shiftright.errors import ShiftrightError
from shiftright.training.data.corpus import LENGTHS_FILE, TOKENS_FILE

LEARNED_FILES = (WEIGHTS_FILE, ADAPTER_WEIGHTS_FILE)  # a run writes one of them
CONSTANT_FILES = (*DESCRIPTION_FILES, ADAPTER_CONFIG_FILE)  # which stay as they are during a run
MODEL_FILES = (*LEARNED_FILES, *CONSTANT_FILES)
# Names that anything might have. A tokenizer uses each only together with one of the others.
_COMPANIONS = {
    "vocab.json": ("merges.txt", "source.spm", "sentencepiece.bpe.model"),
    "target_vocab.json": ("target.spm",),
    "merges.txt": ("vocab.json",),
}

# Within a run's state.
CANDIDATE = "candidate"  # a whole model or adapter, with the weights last validated
STATE_FILE = "state.safetensors"
# Within its copy of the data, which before format 3 lay in the state's folder.
VALIDATION_FILE = "validation.jsonl"
SPOOL_FILE = "pairs.jsonl"
CORPUS_FILES = (TOKENS_FILE, LENGTHS_FILE, VALIDATION_FILE, SPOOL_FILE)
_STATE_FILES = (STATE_FILE, *CORPUS_FILES)
# What a killed run may leave: our temporary files, and in 0.2.0 those of the safetensors library.
_TEMPORARY = re.compile(r"\.shiftright-[0-9a-f-]+\.tmp|\.tmp[A-Za-z0-9]{6}")

_LOGGED_TAG = b"training/tokens_per_second"
_HEAD_BYTES = 1 << 16


def is_state(folder: Path) -> bool:
    """Recognise a run's state by its file names, so that a damaged one can still be replaced."""
    has_progress = (folder / STATE_FILE).is_file() or (folder / TOKENS_FILE).is_file()
    return has_progress and any((folder / CANDIDATE / name).is_file() for name in CONSTANT_FILES)


def has_corpus(folder: Path) -> bool:
    """Check an older state for its data. The spool was there until all tokens were written."""
    return (folder / TOKENS_FILE).exists() and not (folder / SPOOL_FILE).exists()


def remove_corpus(folder: Path) -> None:
    """Remove the data, the tokens first, so that a half-removed corpus is not taken for whole."""
    for name in CORPUS_FILES:
        (folder / name).unlink(missing_ok=True)


def foreign_files_in_state(folder: Path) -> Iterator[Path]:
    """Yield the files that no run wrote, in a state's folder that may be half made or removed."""
    if folder.is_symlink() or folder.is_file():
        yield folder
    elif folder.exists():
        for path in folder.iterdir():
            if path.name == CANDIDATE and path.is_dir():
                yield from (file for file in path.iterdir() if not _is_own_file(file, MODEL_FILES))
            elif not _is_own_file(path, _STATE_FILES):
                yield path


def files_of_model(folder: Path) -> set[str]:
    """Return the names of the files that make up a readable model or adapter in the folder."""
    names = set()
    with suppress(ShiftrightError):
        families.describe(read_json(folder / "config.json"))
        Tensors(folder)
        names |= {WEIGHTS_FILE, *DESCRIPTION_FILES}
    with suppress(ShiftrightError):
        Adapter(folder)
        names |= {ADAPTER_WEIGHTS_FILE, *CONSTANT_FILES} - {"config.json"}
    names = {name for name in names if (folder / name).is_file()}
    return {
        name for name in names if name not in _COMPANIONS or names.intersection(_COMPANIONS[name])
    }


def files_published(candidate: Path, folder: Path) -> set[str]:
    """Return the names of the files that were copied from a candidate, even if some are missing."""
    names = {
        name
        for name in CONSTANT_FILES
        if (candidate / name).is_file()
        and (folder / name).is_file()
        and filecmp.cmp(candidate / name, folder / name, shallow=False)
    }
    # The weights cannot be compared: the folder has the best, and the candidate the latest.
    weights = WEIGHTS_FILE if (candidate / "config.json").is_file() else ADAPTER_WEIGHTS_FILE
    return names | {weights} if names and (folder / weights).is_file() else names


def is_event_log(path: Path) -> bool:
    return _LOGGED_TAG in _head(path)


def is_plot(path: Path) -> bool:
    head = _head(path)
    return head.startswith(b"\x89PNG") and b"Matplotlib" in head


def _is_own_file(path: Path, names: tuple[str, ...]) -> bool:
    return path.is_file() and (path.name in names or bool(_TEMPORARY.fullmatch(path.name)))


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
