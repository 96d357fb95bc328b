"""The Hugging Face cache on this machine.

Its documented layout is read directly, because importing the hub's client takes longer than
loading a small model.
"""

from contextlib import suppress
from pathlib import Path

from shiftright.checkpoint.folder import (
    ADAPTER_CONFIG_FILE,
    DESCRIPTION_FILES,
    SETTINGS_FILES,
    TOOL_TEMPLATE_FILE,
    VOCABULARY_FILES,
    has_weights,
    read_json,
)


def find_in_cache(name: str, revision: str) -> Path | None:
    """The folder of a cached commit, if it has at least a vocabulary and weights."""
    from huggingface_hub.constants import HF_HUB_CACHE

    repository = Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")]))
    reference = repository / "refs" / revision
    commit = reference.read_text().strip() if reference.is_file() else revision
    folder = repository / "snapshots" / commit
    files = (ADAPTER_CONFIG_FILE, *VOCABULARY_FILES)  # an adapter may use its base's vocabulary
    has_vocabulary = any((folder / file).exists() for file in files)
    return folder if has_vocabulary and has_weights(folder) else None


def listed_files(folder: Path) -> list[str]:
    """Return the files that the commit has on the hub, if the cache has a list of them."""
    return list(read_json(folder.parents[1] / "trees" / f"{folder.name}.json").get("files", ()))


def files_to_ask_for(folder: Path) -> list[str]:
    """Return the needed files that the cache lacks and that the hub may have.

    Another tool may have fetched only what it needs, and left out a chat template, say.
    """
    published = listed_files(folder) or DESCRIPTION_FILES
    needed = SETTINGS_FILES if (folder / "tokenizer.json").exists() else DESCRIPTION_FILES
    lacking = [
        file
        for file in (*needed, TOOL_TEMPLATE_FILE, ADAPTER_CONFIG_FILE)
        if file in published and not (folder / file).exists()
    ]
    return [file for file in lacking if not _no_exist_marker(folder, file).exists()]


def mark_as_absent(folder: Path, file: str) -> None:
    """Notes that the commit has no such file, so that the next load needs no network."""
    mark = _no_exist_marker(folder, file)
    with suppress(OSError):  # the cache may be read-only
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()


def _no_exist_marker(folder: Path, file: str) -> Path:
    return folder.parents[1] / ".no_exist" / folder.name / file
