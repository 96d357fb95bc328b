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

Message = Mapping[str, Any]

_SPECIAL_TOKENS = (
    "bos_token",
    "eos_token",
    "unk_token",
    "pad_token",
    "sep_token",
    "cls_token",
    "mask_token",
)
_TRAINING_MARKS = re.compile(r"(?<=\{%)(-?\s*)(end)?generation(?=\s*-?%\})")


class ChatTemplate:
    def __init__(self, folders: Sequence[Path], tokenizer_config: Mapping[str, Any]) -> None:
        """`folders` are the model's, then its adapters'."""
        folder = last_with(folders, "tokenizer_config.json", "chat_template.jinja")
        # Read now, because the folder may be replaced while the model is in use.
        self.source = _read_source(folder, tokenizer_config)
        folder = last_with(folders, "tokenizer_config.json")
        self._special_tokens = _read_special_tokens(folder, tokenizer_config) if self.source else {}

    def require(self) -> None:
        if self.source is None:
            raise ShiftrightError(
                "This model has no chat template. Use generate, or an instruction-tuned model "
                "such as HuggingFaceTB/SmolLM2-135M-Instruct."
            )

    def prompt(self, conversation: Any, label: str, variables: Mapping[str, Any] | None) -> str:
        """Like `render`, but a string is one message from the user, and `label` begins an error."""
        if isinstance(conversation, str):
            conversation = [{"role": "user", "content": conversation}]
        try:
            return self.render(conversation, variables)
        except ShiftrightError as error:
            raise ShiftrightError(f"{label}: {error}" if label else str(error)) from None

    def render(
        self, messages: Sequence[Message], variables: Mapping[str, Any] | None = None
    ) -> str:
        """The conversation as a prompt, up to where the assistant's answer begins."""
        self.require()
        if (
            not isinstance(messages, list | tuple)
            or not messages
            or not all(map(_is_message, messages))
        ):
            raise ShiftrightError(
                'Messages must be a list like [{"role": "user", "content": "Hi"}].'
            )
        return self.fill(messages, variables)

    def fill(self, messages: Sequence[Message], variables: Mapping[str, Any] | None) -> str:
        """Like `render`, for messages of whatever shape the template takes."""
        values = {
            "messages": messages,
            "add_generation_prompt": True,
            "tools": None,
            "documents": None,
        }
        try:
            return str(self._template.render(self._special_tokens | values | dict(variables or {})))
        except Exception as error:  # a template can fail in any way that Python can
            raise ShiftrightError(f"The model's chat template refused or failed: {error}") from None

    @cached_property
    def _template(self) -> Any:
        from jinja2.sandbox import ImmutableSandboxedEnvironment

        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals["raise_exception"] = _refuse
        environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
        # These tags only mark the assistant's text for training, so a plain block stands in.
        return environment.from_string(_TRAINING_MARKS.sub(r"\1\2with", self.source or ""))


def is_one_conversation(given: Any) -> bool:
    """Whether it is anything but a list of conversations."""
    is_list = isinstance(given, list | tuple) and len(given) > 0
    return not (is_list and isinstance(given[0], list | tuple | str))


def _read_source(folder: Path, tokenizer_config: Mapping[str, Any]) -> str | None:
    path = folder / "chat_template.jinja"
    if path.exists():
        try:
            return path.read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            raise damaged(path, error) from None
    source = tokenizer_config.get("chat_template")
    if isinstance(source, list):  # several, by name
        named = {e.get("name"): e.get("template") for e in source if isinstance(e, dict)}
        source = named.get("default")
    return source if isinstance(source, str) else None


def _read_special_tokens(folder: Path, tokenizer_config: Mapping[str, Any]) -> dict[str, Any]:
    named = {**read_json(folder / "special_tokens_map.json"), **tokenizer_config}
    tokens = {name: named[name] for name in _SPECIAL_TOKENS if named.get(name)}
    return {name: t.get("content") if isinstance(t, dict) else t for name, t in tokens.items()}


def _is_message(message: Any) -> bool:
    return (
        isinstance(message, Mapping)
        and isinstance(message.get("role"), str)
        and (isinstance(message.get("content"), str) or "tool_calls" in message)
    )


def _to_json(value: Any, ensure_ascii: bool = False, **layout: Any) -> str:
    allowed = {key: layout[key] for key in ("indent", "separators", "sort_keys") if key in layout}
    return json.dumps(value, ensure_ascii=ensure_ascii, **allowed)


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
