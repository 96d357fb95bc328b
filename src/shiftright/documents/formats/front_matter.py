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
_PROSE_KEY = re.compile(  # at any depth
    r"(?i)(?:sub|link)?title|description|summary|sidebar_label|tagline|details|caption|alt"
    r"|(?:hero|action|link)?text"
)
_KEY = re.compile(r"[a-z_][\w.:-]*|Title|Description")
_LIKE_SETTINGS = re.compile(r"(?:#.*\n)*(?:[\w-]+:\s|\{|\s*\Z)")
_TOML_STRING = re.compile(r"""\s*(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|'[^']*')\s*(?:#.*)?""")
_LONGEST = 100_000  # characters that are parsed


def read_front_matter(text: str) -> tuple[int, list[Slot]]:
    """Return where the front matter ends, which is 0 if there is none, and its slots."""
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
        slots = _yaml_slots(text, match.start(2), root)
        return match.end(), sorted(slots, key=lambda slot: slot.start)
    # What is no setting at all is prose, on a page that starts with a rule and has another.
    return (match.end() if _LIKE_SETTINGS.match(match[2]) else 0), []


def _is_prose(key: str, value: str) -> bool:
    is_banner = key == "hero" and " " in value  # or else it names a picture
    return bool(_PROSE_KEY.fullmatch(key) or is_banner) and has_words([value])


def _yaml_slots(text: str, offset: int, root: yaml.MappingNode) -> Iterator[Slot]:
    for mapping, key, value in _pairs(root, set()):
        if not (isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.ScalarNode)):
            continue
        if not (value.tag.endswith(":str") and _is_prose(key.value, value.value)):
            continue
        start = offset + value.start_mark.index
        source = text[start : offset + value.end_mark.index].rstrip()
        if value.start_mark.index < key.end_mark.index or source.startswith(("&", "!")):
            continue  # an alias or an anchor: the value is shared with another key
        is_plain = value.style is None and not mapping.flow_style
        write = partial(_yaml_string, is_plain=is_plain, last_line_end=value.value.endswith("\n"))
        line, passage = value.start_mark.line + 2, [value.value.removesuffix("\n")]
        yield prose_slot(text, start, start + len(source), line, passage, write)


def _pairs(
    node: yaml.Node, seen: set[yaml.Node]
) -> Iterator[tuple[yaml.MappingNode, yaml.Node, yaml.Node]]:
    """Yield each key and value at any depth, with their mapping. Aliases add no more."""
    if node in seen:
        return
    seen.add(node)
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _pairs(item, seen)
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield node, key, value
            yield from _pairs(value, seen)


def _yaml_string(translation: Passage, is_plain: bool, last_line_end: bool) -> str:
    text = joined(translation) + ("\n" if last_line_end else "")
    dumped = yaml.safe_dump({"key": text}, allow_unicode=True, width=_LONGEST)
    return text if is_plain and dumped == f"key: {text}\n" else _quoted(translation, last_line_end)


def _toml_slots(text: str, front: re.Match[str]) -> Iterator[Slot]:
    for line in lines_of(text[: front.end(2)]):
        if re.search("\"\"\"|'''", line.text):
            return  # the keys below may be inside a string
        if (match := _TOML_STRING.fullmatch(line.text)) and _is_prose(match[1], match[2]):
            try:
                value = tomllib.loads(line.text)[match[1]]
            except tomllib.TOMLDecodeError:
                continue
            start, end = (line.start + at for at in match.span(2))
            yield prose_slot(text, start, end, line.number, [value], _quoted)


def _quoted(translation: Passage, last_line_end: bool = False) -> str:
    """Write a JSON string, which is valid YAML and TOML too."""
    return json.dumps(joined(translation) + ("\n" if last_line_end else ""), ensure_ascii=False)
