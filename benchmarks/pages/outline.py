"""Reduce a page to what a translation must keep: blocks, and the markup in each run of text."""

import re
from dataclasses import dataclass, field

from tree import HEADINGS, UNSEEN, Node, Page

TEXT_ATTRIBUTES = {
    *("abbr", "alt", "label", "placeholder", "title", "aria-description", "aria-label"),
    *("aria-placeholder", "aria-roledescription", "aria-valuetext", "summary"),
}
LANGUAGE_ATTRIBUTES = {"lang", "xml:lang", "dir"}
ORDINAL_ENDINGS = {"st", "nd", "rd", "th"}  # they are wording: German writes 4th as "4."
WRITTEN_ID = re.compile(r"""^\s*#+ .*\{[^}\n]*#([^\s}]+)|<h[1-6]\b[^>]*\bid=["']([^"']+)""", re.M)

# Syntax that the tool leaves in the text for a script or a later stage to read.
MARKERS = re.compile(
    r"""
    \A\s*\[![A-Z]+\](?=[ \t]*(?:\n|\Z))         # an alert, alone on its line
    | \[\[[^\]\n]+\]\]                          # doc-builder's heading id
    | \{\{.*?\}\} | \{[\#:/%@].*?\}             # templates
    | \$\$.*?\$\$ | \\\(.*?\\\) | \\\[.*?\\\]   # maths
    | \(\d\)                                    # an annotation
    | https?://[^\s<>"“”„`]*[\w/]
    """,
    re.S | re.X,
)


@dataclass(frozen=True)
class Part:
    """A block, or a run of text and inline elements. Equal parts have the same structure."""

    label: str
    parts: tuple["Part", ...] = ()
    inline: tuple[str, ...] = ()
    code: str = ""
    text: str = field(default="", compare=False)


def text_attributes(node: Node) -> set[str]:
    """The attributes whose values may be translated."""
    get = node.attributes.get
    if node.tag == "input" and get("type", "").lower() in ("button", "reset", "submit"):
        return TEXT_ATTRIBUTES | {"value"}
    if node.tag == "meta" and get("name", get("property", "")).endswith(("description", "title")):
        return TEXT_ATTRIBUTES | {"content"}
    return TEXT_ATTRIBUTES


def declares_charset(node: Node) -> bool:
    header = node.attributes.get("http-equiv", "").lower()
    return node.tag == "meta" and ("charset" in node.attributes or header == "content-type")


def serialise(node: Node | str) -> str:
    """Code with its inner markup. A highlighter's spans follow from the text."""
    if isinstance(node, str):
        return node
    inner = "".join(serialise(child) for child in node.children)
    if node.tag == "span" or node.attributes.get("id", "").startswith("__codelineno"):
        return inner
    attributes = "".join(f' {name}="{value}"' for name, value in sorted(node.attributes.items()))
    return f"<{node.tag}{attributes}>{inner}</{node.tag}>"


class Outliner:
    """Outlines a source page and its translation by the same rules."""

    def __init__(self, source: Page):
        self.automatic_ids = source.tool != "html5lib"
        self.written_ids = {a or b for a, b in WRITTEN_ID.findall(source.written)}
        self.anchors = {node.attributes.get("id") for node in source.root.walk() if node.tag == "a"}

    def label(self, node: Node, parent: Node, translate: bool) -> str:
        kept = {k: v for k, v in node.attributes.items() if k not in LANGUAGE_ATTRIBUTES}
        if translate:
            for name in text_attributes(node) & kept.keys():
                if kept[name].strip() and not kept[name].startswith("{"):  # not a JSX expression
                    kept[name] = "…"
        if self.automatic_ids:
            automatic = node.tag in HEADINGS and kept.get("id") not in self.written_ids
            if automatic or node.is_tab():
                kept.pop("id", None)
            if node.is_permalink():
                kept.pop("href", None)
            if parent.has_class("tabbed-labels"):
                kept.pop("for", None)
        return "<" + " ".join([node.tag, *(f'{k}="{v}"' for k, v in sorted(kept.items()))]) + ">"

    def is_added_anchor(self, node: Node) -> bool:
        empty = node.tag == "a" and not node.children and node.attributes.keys() == {"id"}
        return empty and node.attributes["id"] not in self.anchors

    def block(self, node: Node, parent: Node, translate: bool = True) -> Part:
        translate = node.translates(translate)
        label = self.label(node, parent, translate)
        if node.is_code():
            code = "".join(serialise(child) for child in node.children)
            return Part(label, code=code, text=node.text())
        parts, run = [], []
        for child in node.children:
            if isinstance(child, str):
                run.append(child)
            elif declares_charset(child) or (node.tag in HEADINGS and self.is_added_anchor(child)):
                continue
            elif child.is_block():
                parts += self.run(run, node, translate)
                parts.append(self.block(child, node, translate))
                run = []
            else:
                run.append(child)
        parts += self.run(run, node, translate)
        return Part(label, tuple(parts), text=" ".join(part.text for part in parts)[:200])

    def run(self, children: list[Node | str], parent: Node, translate: bool) -> list[Part]:
        inline: list[str] = []
        text = self.flatten(children, parent, translate, inline)
        inline += [" ".join(marker.split()) for marker in MARKERS.findall(text)]
        if re.search(r"\w", text):
            inline.append("words")
        if not inline and not text.strip():
            return []
        return [Part("text", inline=tuple(sorted(inline)), text=text)]

    def flatten(
        self, children: list[Node | str], parent: Node, translate: bool, inline: list[str]
    ) -> str:
        """The text outside code. Adds each inline element, at any depth, to `inline`."""
        text = ""
        for child in children:
            if isinstance(child, str):
                text += child
                if not translate and child.strip():
                    inline.append(f'translate="no": {" ".join(child.split())}')
                continue
            if parent.tag == "label" and self.is_added_anchor(child):  # that of a tab
                continue
            translate_child = child.translates(translate)
            label = self.label(child, parent, translate_child)
            if child.is_code():
                code = "".join(serialise(inner) for inner in child.children)
                inline.append(label + re.sub(r"\s*\n\s*", " ", code))
                text += "" if child.tag in UNSEEN else "…"
                continue
            inner = self.flatten(child.children, child, translate_child, inline)
            if child.tag == "sup" and text[-1:].isdigit() and inner in ORDINAL_ENDINGS:
                text += inner
                continue
            if child.tag in ("sub", "sup") and inner.strip().isdigit():
                label += inner.strip()
            elif not inner.strip():
                label += " (no text)"
            inline.append(label)
            if not child.is_permalink():
                text += "\n" if child.tag == "br" else inner
        return text
