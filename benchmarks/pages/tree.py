"""A rendered page, in one form for all the tools that produce HTML."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

import html5lib
import yaml

HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
BLOCKS = HEADINGS | {
    *("address", "article", "aside", "blockquote", "body", "caption", "col", "colgroup", "dd"),
    *("details", "dialog", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form"),
    *("head", "header", "hgroup", "hr", "html", "legend", "li", "link", "main", "menu", "meta"),
    *("nav", "ol", "optgroup", "option", "p", "pre", "script", "section", "style", "summary"),
    *("table", "tbody", "td", "textarea", "tfoot", "th", "thead", "title", "tr", "ul"),
}
CODE = {"code", "kbd", "math", "pre", "samp", "script", "style", "tt", "var"}
UNSEEN = {"#comment", "#doctype", "#esm", "#expression"}
FRONT_MATTER = re.compile(r"(---|\+\+\+)[ \t]*\n(.*?\n)\1[ \t]*(?:\n|\Z)", re.S)


@dataclass(eq=False)
class Node:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Node | str"] = field(default_factory=list)
    flow: bool = False  # MDX says that it is a block

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            if isinstance(child, Node):
                yield from child.walk()

    def text(self) -> str:
        return "".join(c if isinstance(c, str) else c.text() for c in self.children)

    def has_class(self, *names: str) -> bool:
        return any(name in self.attributes.get("class", "").split() for name in names)

    def is_block(self) -> bool:
        return any(node.flow or node.tag in BLOCKS for node in self.walk())

    def is_code(self) -> bool:
        return self.tag in CODE or self.tag in UNSEEN or self.has_class("arithmatex", "keys")

    def is_permalink(self) -> bool:
        return self.tag == "a" and self.has_class("headerlink", "anchor")

    def is_tab(self) -> bool:
        return self.tag == "input" and self.attributes.get("name", "").startswith("__tabbed_")

    def translates(self, inherited: bool) -> bool:
        value = self.attributes.get("translate", "inherit").lower()
        return {"yes": True, "": True, "no": False}.get(value, inherited)


@dataclass
class Page:
    tool: str
    url: str
    written: str  # the file's text
    root: Node = field(default_factory=lambda: Node("#root"))
    error: str = ""  # why the tool refused it


def from_element(element: Element) -> Node:
    if not isinstance(element.tag, str):
        return Node("#comment", children=[element.text or ""])
    tag = element.tag.rpartition("}")[2].replace("<!DOCTYPE>", "#doctype")
    node = Node(tag, {name.rpartition("}")[2]: value for name, value in element.items()})
    if element.text:
        node.children.append(element.text)
    for child in element:
        node.children.append(from_element(child))
        if child.tail:
            node.children.append(child.tail)
    return node


def parse_fragment(html: str) -> Node:
    return Node("#root", children=from_element(html5lib.parseFragment(html)).children)


def split_front_matter(text: str) -> tuple[dict, str]:
    """The fields and the body. Front matter that does not parse counts as body."""
    match = FRONT_MATTER.match(text)
    if not match:
        return {}, text
    try:
        fields = yaml.safe_load(match[2]) if match[1] == "---" else tomllib.loads(match[2])
    except (yaml.YAMLError, ValueError):
        return {}, text
    return (fields, text[match.end() :]) if isinstance(fields, dict) else ({}, text)
