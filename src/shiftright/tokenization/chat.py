"""A checkpoint's chat template, rendered in Jinja's sandbox as transformers renders it."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from shiftright.checkpoint.folder import damaged, last_with, read_json
from shiftright.errors import ShiftrightError
from shiftright.inputs.messages import Message, check_shape
from shiftright.tokenization.tools.support import ToolSupport, probe

_SPECIAL_TOKENS = (
    "bos_token",
    "eos_token",
    "unk_token",
    "pad_token",
    "sep_token",
    "cls_token",
    "mask_token",
)
_END_MARK = "END_OF_THE_UNFINISHED_MESSAGE"
_TAG = re.compile(r"<[^\s<>]+>|\[[^\s\[\]]+\]")
_TRAINING_MARKS = re.compile(r"(?<=\{%)(-?\s*)(end)?generation(?=\s*-?%\})")


class ChatTemplate:
    def __init__(self, folders: Sequence[Path], tokenizer_config: Mapping[str, Any]) -> None:
        """`folders` are the model's, then its adapters'."""
        folder = last_with(folders, "tokenizer_config.json", "chat_template.jinja")
        # Read now, because the folder may be replaced while the model is in use.
        sources = _read_sources(folder, tokenizer_config)
        self.source = sources.get("default")
        self._tool_source = sources.get("tool_use")  # a second one, for chats with tools
        folder = last_with(folders, "tokenizer_config.json")
        self._special_tokens = _read_special_tokens(folder, tokenizer_config) if self.source else {}

    def require(self) -> None:
        if self.source is None:
            raise ShiftrightError(
                "This model has no chat template. Use generate, or an instruction-tuned model "
                "such as HuggingFaceTB/SmolLM2-135M-Instruct."
            )

    def render(
        self, messages: Sequence[Message], variables: Mapping[str, Any] | None = None
    ) -> str:
        """Return the conversation as a prompt, up to where the assistant's answer begins."""
        self.require()
        check_shape(messages)
        return self.fill(messages, variables)

    def render_unfinished(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str:
        """Return the conversation as a prompt that ends within its last message."""
        *earlier, last = messages
        marked = {**last, "content": f"{last['content']}{_END_MARK} "}
        whole = self.render([*earlier, marked], {**variables, "add_generation_prompt": False})
        prompt, mark, rest = whole.rpartition(_END_MARK)
        if not mark:
            raise ShiftrightError("The model's chat template leaves out the message to continue.")
        return prompt if rest.startswith(" ") else prompt.rstrip()  # it trims its messages

    def turn_ending(self) -> str:
        """Return what the template writes after the assistant's last message."""
        turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": _END_MARK}]
        return self.fill(turns, {"add_generation_prompt": False}).partition(_END_MARK)[2]

    def turn_tags(self) -> set[str]:
        """Find the tags, such as <|user|> or [INST], that the template puts around plain turns."""
        turns = [{"role": role, "content": "Hi"} for role in ("user", "assistant", "user")]
        try:
            return set(_TAG.findall(self.fill(turns, {"add_generation_prompt": False})))
        except ShiftrightError:
            return set()

    def tool_support(self, has_tools: bool) -> ToolSupport:
        """Return what the template does with tools, calls and results."""
        support = self._tool_support
        is_unaware = self._tool_source and not has_tools
        return ToolSupport(support.takes_system_message) if is_unaware else support

    def fill(self, messages: Sequence[Message], variables: Mapping[str, Any] | None) -> str:
        """Render messages without checking their shape."""
        values = {
            "messages": messages,
            "add_generation_prompt": True,
            "tools": None,
            "documents": None,
        }
        values = self._special_tokens | values | dict(variables or {})
        try:
            is_for_tools = self._tool_source and values["tools"] is not None
            return str((self._tool_template if is_for_tools else self._template).render(values))
        except Exception as error:  # a template can fail in any way that Python can
            raise ShiftrightError(f"The model's chat template refused or failed: {error}") from None

    @cached_property
    def _template(self) -> Any:
        return _compile(self.source or "")

    @cached_property
    def _tool_template(self) -> Any:
        return _compile(self._tool_source or "")

    @cached_property
    def _tool_support(self) -> ToolSupport:
        return probe(self.fill)


def is_one_conversation(given: Any) -> bool:
    """Return False for a list of conversations, and True for anything else."""
    is_list = isinstance(given, list | tuple) and len(given) > 0
    return not (is_list and isinstance(given[0], list | tuple | str))


def _compile(source: str) -> Any:
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    # These tags only mark the assistant's text for training, so a plain block stands in.
    return environment.from_string(_TRAINING_MARKS.sub(r"\1\2with", source))


def _read_sources(folder: Path, tokenizer_config: Mapping[str, Any]) -> dict[str, str]:
    """Return the templates by name. Most models have only a default one."""
    paths = {
        "default": folder / "chat_template.jinja",
        "tool_use": folder / "additional_chat_templates" / "tool_use.jinja",
    }
    if paths["default"].exists():
        return {name: _read_file(path) for name, path in paths.items() if path.exists()}
    source = tokenizer_config.get("chat_template")
    entries = source if isinstance(source, list) else [{"name": "default", "template": source}]
    return {
        str(entry.get("name")): entry["template"]
        for entry in entries
        if isinstance(entry, dict) and isinstance(entry.get("template"), str)
    }


def _read_file(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise damaged(path, error) from None


def _read_special_tokens(folder: Path, tokenizer_config: Mapping[str, Any]) -> dict[str, Any]:
    named = {**read_json(folder / "special_tokens_map.json"), **tokenizer_config}
    tokens = {name: named[name] for name in _SPECIAL_TOKENS if named.get(name)}
    return {name: t.get("content") if isinstance(t, dict) else t for name, t in tokens.items()}


def _to_json(value: Any, ensure_ascii: bool = False, **layout: Any) -> str:
    allowed = {key: layout[key] for key in ("indent", "separators", "sort_keys") if key in layout}
    return json.dumps(value, ensure_ascii=ensure_ascii, **allowed)


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
