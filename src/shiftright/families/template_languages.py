"""Translation through a chat template that takes languages, and writes the request itself.

Nothing declares this, so the template is tried with two targets, to see whether it tells them
apart. TranslateGemma's reads codes from the message, and Riva Translate's a pair such as en-de
from the system message. Others take variables.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from shiftright.errors import ShiftrightError
from shiftright.families.prompting import (
    FIXED_DATE,
    TEXT,
    ByChat,
    ByDeclaredTask,
    Fill,
    Prompting,
    Task,
    chat_task,
    name_of,
    own_code,
)
from shiftright.inputs.languages import Pair

_FIELD = re.compile(r"\b(?:source|src|target|tgt)_lang(?:uage)?(?:_code|_name)?\b")
_SOURCE = ("source", "src")
# As the keys of a table in the template:
_CODE = re.compile(r"""["']([a-z]{2,3}(?:[-_][A-Z][a-z]{3})?(?:[-_][A-Z]{2})?)["']\s*:""")
_PAIR = re.compile(r"""["']([a-z]{2}(?:-[a-z]{2}){1,2})["']\s*:""")
_FEWEST_CODES = 2


@dataclass(frozen=True)
class _ByFields:
    fill: Fill
    fields: frozenset[str]
    codes: Sequence[str]  # empty if the template has no table of them
    in_parts: bool = False  # a message's content is a list

    def pairs(self) -> Iterable[tuple[str, str]]:
        if not self.codes:
            return ByChat(self.fill).pairs()
        return ((source, target) for source in self.codes for target in self.codes)

    def task(self, source: str | None, target: str | None) -> tuple[Pair, Task]:
        values = {
            field: self._value(field, source, "from")
            if field.startswith(_SOURCE)
            else self._value(field, target, "to")
            for field in sorted(self.fields)
        }
        content = [{"type": "text", "text": TEXT, **values}] if self.in_parts else TEXT
        prompt = self.fill([{"role": "user", "content": content, **values}], values | FIXED_DATE)
        return Pair(source, target), chat_task(prompt)

    def _value(self, field: str, given: str | None, role: str) -> str:
        if given is None:
            raise ShiftrightError(f"Name the language to translate {role}.")
        if self.codes and not field.endswith("_name"):
            return own_code(given, self.codes, role)
        name = name_of(given)
        return given if field.endswith("_code") else name


def by_template(template: str, fill: Fill) -> Prompting | None:
    """Return the way to ask this template for a translation, or None if it has none."""
    if fields := frozenset(_FIELD.findall(template)):
        codes = list(dict.fromkeys(_CODE.findall(template)))
        plain = _ByFields(fill, fields, codes if len(codes) >= _FEWEST_CODES else [])
        for way in plain, replace(plain, in_parts=True):
            if _tells_targets_apart(way, *(plain.codes or ["en", "de"])[:2]):
                return way
    return _by_system_message(_PAIR.findall(template), fill)


def _tells_targets_apart(way: Prompting, one: str, other: str) -> bool:
    try:
        return way.task(one, one)[1] != way.task(one, other)[1]
    except ShiftrightError:
        return False


def _by_system_message(pairs: list[str], fill: Fill) -> Prompting | None:
    tasks = {}
    for pair in pairs:
        messages = [{"role": "system", "content": pair}, {"role": "user", "content": TEXT}]
        try:
            prompt = fill(messages, FIXED_DATE)
            if pair in prompt:  # it was taken for an ordinary system message
                return None
            # Pairs with a territory have English on one side: en-pt-br, zh-tw-en.
            parts = pair.split("-")
            split = 1 if parts[0] == "en" else -1
            source, target = "_".join(parts[:split]), "_".join(parts[split:])
            tasks[f"translation_{source}_to_{target}"] = chat_task(prompt)
        except ShiftrightError:
            return None
    return ByDeclaredTask(tasks) if len({task.prefix for task in tasks.values()}) > 1 else None
