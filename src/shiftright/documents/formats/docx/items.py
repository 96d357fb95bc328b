"""What a paragraph consists of. Each item knows the stretches of the source that spell it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from shiftright.documents.formats.docx.styles import Style
from shiftright.documents.formats.xml.tree import Element
from shiftright.translation.passages import Range, Role


@dataclass(slots=True)
class Words:
    text: str
    style: Style
    run: Element
    xml: list[Range]
    tag: str = "t"  # or delText


@dataclass(slots=True)
class Opaque:
    """What is copied as it is: a picture, a tab, a page number."""

    xml: list[Range]
    role: Role
    name: str
    number: int | None = None  # if that is what it shows


@dataclass(slots=True)
class Container:
    """Items within a link, a content control, a tracked change or the like."""

    name: str
    opening: list[Range]
    items: list["Item"]
    closing: list[Range]
    role: Role | None = None  # if it is one thing in the sentence, and a passage of its own
    identity: object = None  # neighbours that share it are one, which Word has split


@dataclass(slots=True)
class Edge:
    """Where a field, a bookmark or a comment's range begins or ends, in or across paragraphs."""

    side: Literal["begin", "instruction", "separate", "end"]
    name: str
    xml: list[Range]
    text: str = ""  # an id, or a piece of a field's instruction


Item = Words | Opaque | Container | Edge


def xml_of(items: Iterable[Item]) -> list[Range]:
    return [span for item in items for span in _spans(item)]


def words_in(items: Iterable[Item]) -> Iterator[Words]:
    for item in items:
        if isinstance(item, Container):
            yield from words_in(item.items)
        elif isinstance(item, Words):
            yield item


def text_of(items: Iterable[Item]) -> str:
    return "".join(words.text for words in words_in(items))


def _spans(item: Item) -> list[Range]:
    if isinstance(item, Container):
        return [*item.opening, *xml_of(item.items), *item.closing]
    return item.xml
