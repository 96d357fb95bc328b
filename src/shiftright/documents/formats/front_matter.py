"""The settings at the top of a page, in YAML or TOML. A few of them are prose."""

import json
import re
import tomllib
from collections.abc import Iterator
from functools import partial

import yaml

from shiftright.documents.formats.document import Slot, lines_of, prose_slot
from shiftright.translation.passages import Passage, has_words, joined

_FRONT_MATTER = re.compile(
    r"(---|\+\+\+)[ \t]*(?:\r\n?|\n)(.*?)(?<=[\r\n])(?:\1|\.\.\.)[ \t]*(?![^\r\n])", re.DOTALL
)
_KEYS = ("title", "description", "subtitle", "summary", "sidebar_label", "linktitle")
_KEY = re.compile(r"[a-z_][\w.:-]*|Title|Description")
_LIKE_SETTINGS = re.compile(r"(?:#.*\n)*(?:[\w-]+:\s|\{|\s*\Z)")
_TOML_STRING = re.compile(r"""\s*(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|'[^']*')\s*(?:#.*)?""")
_LONGEST = 100_000  # characters that are parsed


def read_front_matter(text: str) -> tuple[int, list[Slot]]:
    """Where it ends, which is 0 if there is none, and its slots."""
    match = _FRONT_MATTER.match(text)
    if match is None:
        return 0, []
    if match[1] == "+++":
        return match.end(), list(_toml_slots(text, match))
    try:
        root = yaml.compose(match[2], yaml.SafeLoader) if len(match[2]) <= _LONGEST else None
    except (yaml.YAMLError, RecursionError):  # a template may have tags in it
        root = None
    if isinstance(root, yaml.MappingNode) and any(
        _KEY.fullmatch(str(k.value)) for k, _ in root.value
    ):
        return match.end(), list(_yaml_slots(text, match.start(2), root))
    # What is no setting at all is prose, on a page that starts with a rule and has another.
    return (match.end() if _LIKE_SETTINGS.match(match[2]) else 0), []


def _yaml_slots(text: str, offset: int, root: yaml.MappingNode) -> Iterator[Slot]:
    for key, value in root.value:
        is_string = isinstance(value, yaml.ScalarNode) and value.tag.endswith(":str")
        if not (is_string and str(key.value).lower() in _KEYS and has_words([value.value])):
            continue
        start = offset + value.start_mark.index
        source = text[start : offset + value.end_mark.index].rstrip()
        if value.start_mark.index < key.end_mark.index or source.startswith(("&", "!")):
            continue  # an alias or an anchor: the value is shared with another key
        is_plain = value.style is None and not root.flow_style
        write = partial(_yaml_string, is_plain=is_plain, last_line_end=value.value.endswith("\n"))
        line, passage = value.start_mark.line + 2, [value.value.removesuffix("\n")]
        yield prose_slot(text, start, start + len(source), line, passage, write)


def _yaml_string(translation: Passage, is_plain: bool, last_line_end: bool) -> str:
    text = joined(translation) + ("\n" if last_line_end else "")
    dumped = yaml.safe_dump({"key": text}, allow_unicode=True, width=_LONGEST)
    return text if is_plain and dumped == f"key: {text}\n" else _quoted(translation, last_line_end)


def _toml_slots(text: str, front: re.Match[str]) -> Iterator[Slot]:
    for line in lines_of(text[: front.end(2)]):
        if line.text.lstrip().startswith("[") or re.search("\"\"\"|'''", line.text):
            return  # the keys below belong to a table, or may be inside a string
        if (match := _TOML_STRING.fullmatch(line.text)) and match[1].lower() in _KEYS:
            try:
                value = tomllib.loads(line.text)[match[1]]
            except tomllib.TOMLDecodeError:
                continue
            start, end = (line.start + at for at in match.span(2))
            yield prose_slot(text, start, end, line.number, [value], _quoted)


def _quoted(translation: Passage, last_line_end: bool = False) -> str:
    """JSON's strings are YAML's and TOML's too."""
    return json.dumps(joined(translation) + ("\n" if last_line_end else ""), ensure_ascii=False)
