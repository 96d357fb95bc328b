"""Gives a new model's folder all of its parent's files but the weights."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shiftright import families
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.folder import DESCRIPTION_FILES, VOCABULARY_FILES, last_with, read_json
from shiftright.checkpoint.saving import write_json
from shiftright.families.family import OWN_HEAD

TASKS = "task_specific_params"


def write_config(checkpoint: Checkpoint, folder: Path, changes: Mapping[str, Any]) -> None:
    """Write a whole model's config.json, into which an adapter's tasks move."""
    config = {key: value for key, value in checkpoint.config.items() if key != "torch_dtype"}
    head, embedding = map(checkpoint.parameters.modules, ("head", "decoder.tokens"))
    has_own_head = head == ["lm_head"] and embedding != head
    if families.describe(config).ignores_stored_head and has_own_head:
        config[OWN_HEAD] = True  # an adapter has parted the two
    decoding = read_json(folder / "generation_config.json")
    if tasks := decoding.pop(TASKS, None):
        config[TASKS] = tasks
        write_json(folder / "generation_config.json", decoding)
    write_json(folder / "config.json", {**config, **changes})


def copy_description(folders: list[Path], target: Path) -> None:
    """Copy all but config.json, each from the folder that loading would take it from."""
    tokenizer = last_with(folders, "tokenizer_config.json")
    sources = dict.fromkeys(DESCRIPTION_FILES, tokenizer)
    sources |= dict.fromkeys(VOCABULARY_FILES, last_with(folders, *VOCABULARY_FILES))
    sources["generation_config.json"] = last_with(folders, "generation_config.json")
    sources["chat_template.jinja"] = last_with(
        folders, "tokenizer_config.json", "chat_template.jinja"
    )
    for name, source in sources.items():
        if name != "config.json" and (source / name).exists():
            shutil.copyfile(source / name, target / name)
    _keep_named_templates(sources["chat_template.jinja"], target)


def _keep_named_templates(source: Path, target: Path) -> None:
    """Copy any further chat templates into tokenizer_config.json, as a run writes no subfolders."""
    paths = {path.stem: path for path in sorted(source.glob("additional_chat_templates/*.jinja"))}
    if paths and (default := target / "chat_template.jinja").exists():
        templates = [
            {"name": name, "template": path.read_text("utf-8-sig", "replace")}
            for name, path in ({"default": default} | paths).items()
        ]
        config = target / "tokenizer_config.json"
        write_json(config, read_json(config) | {"chat_template": templates})
        default.unlink()
