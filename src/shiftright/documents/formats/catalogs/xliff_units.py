"""An XLIFF unit's text, its inline codes and its state, in versions 1.2 and 2."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from shiftright.documents.formats.catalogs.message_text import message_passage
from shiftright.documents.formats.catalogs.xml_catalog import XmlCatalog, sole_cdata
from shiftright.documents.formats.document import Slot, fixed_slot
from shiftright.documents.formats.xml.tree import (
    XML,
    Element,
    attribute_slot,
    escape_cdata,
    escape_text,
)
from shiftright.translation.passages import (
    Mark,
    Passage,
    Range,
    Role,
    fused,
    has_role,
    joined,
    marks_by_offset,
    tidied,
)

FINISHED = ("final", "signed-off", "reviewed")
UNTRANSLATED = ("new", "needs-translation", "initial")
_FOR_REVIEW = {"state": "needs-review-translation"}
_FOR_REVIEW_2 = {"state": "translated", "subState": "shiftright:needs-review"}
_REVIEWED_2 = {"state": "reviewed", "subState": "shiftright:approved"}
_ROLES = (
    dict.fromkeys(("x", "ph", "cp"), Role.WORD)
    | dict.fromkeys(("bx", "bpt", "sc"), Role.OPEN)
    | dict.fromkeys(("ex", "ept", "ec"), Role.CLOSE)
    | dict.fromkeys(("it", "sm", "em"), Role.HIDDEN)
)
_BREAK = re.compile(r"(?:x-|xlf:)?(?:lb|pb|br|hr|p|div|li|ul|ol|t[dhr]|h[1-6])")
_PROTECTING = re.compile(r"""<[\w:]*sm\b(?=[^>]*\stranslate=.no\b)[^>]*\sid=["']([^"']*)""")
_INDENTED_LINE = re.compile(r"(?<![ \t\n])[ \t\n]*\n[ \t]+")


@dataclass(frozen=True)
class XliffSegment:
    """A source and its target: a `trans-unit` in version 1.2, and a `segment` in version 2."""

    catalog: XmlCatalog
    element: Element
    source: Element  # which the target follows
    target: Element | None
    keeps_spaces: bool

    @property
    def is_version_2(self) -> bool:
        return self.element.name == "segment"

    @property
    def state(self) -> str | None:
        if self.element.get("approved") == "yes":
            return "final"
        holder = self.element if self.is_version_2 else self.target
        return holder.get("state") if holder else None

    @property
    def needs_review(self) -> bool:
        state, is_ours = self.state or "", self.element.get("subState") == _FOR_REVIEW_2["subState"]
        return (
            state.startswith("needs-")
            or state in UNTRANSLATED
            or (is_ours and state not in FINISHED)
        )

    def mark(self, needs_review: bool) -> list[Slot]:
        """Return the slots that set the state of a segment that has a target."""
        text, element = self.catalog.text, self.element
        if self.is_version_2:
            wanted = _FOR_REVIEW_2 if needs_review else _REVIEWED_2
            return [attribute_slot(text, element, *one) for one in wanted.items()]
        state = _FOR_REVIEW["state"] if needs_review else "signed-off"
        slots = [attribute_slot(text, self.target, "state", state)] if self.target else []
        if needs_review and element.get("approved") == "yes":
            slots.append(attribute_slot(text, element, "approved", "no"))
        return slots

    def passage(self, element: Element | None) -> Passage:
        """Return the content of the source or the target, or nothing if it is only space."""
        parts = tidied(self.catalog.content(element, _role)) if element else []
        if not self.keeps_spaces:
            parts = [_INDENTED_LINE.sub(" ", p) if isinstance(p, str) else p for p in parts]
        return fused(parts, _words_of_codes(parts)) if joined(parts).strip() else []

    def slots(self, original: Element, language: str | None) -> Iterator[Slot]:
        """Yield the slots that make the target a translation of `original`, marked for review."""
        text, target = self.catalog.text, self.target
        wanted = {} if self.is_version_2 else dict(_FOR_REVIEW)
        if language and (target or self.source).get("lang", XML):
            wanted["xml:lang"] = language
        if space := self.source.get("space", XML):
            wanted["xml:space"] = space
        if self.is_version_2:
            yield from (attribute_slot(text, self.element, *one) for one in _FOR_REVIEW_2.items())
        elif self.element.get("approved") == "yes":
            yield attribute_slot(text, self.element, "approved", "no")
        if target is None:
            tag = self.source.tag.removesuffix(self.source.name) + "target"
            attributes = "".join(f' {name}="{value}"' for name, value in wanted.items())
            gap = self.catalog.gap_before(self.catalog.entry("", self.source))
            start = end = self.source.end
            around = f"{gap}<{tag}{attributes}>", f"</{tag}>"
        else:
            yield from (attribute_slot(text, target, *one) for one in wanted.items())
            start, end, around = target.content_start, target.content_end, ("", "")
            if target.is_self_closing:
                start, around = end - len("/>"), (">", f"</{target.tag}>")
        yield fixed_slot(start, start, around[0])
        yield self._text_slot(original, start, end, around[1])

    def _text_slot(self, original: Element, start: int, end: int, closing: str) -> Slot:
        passage = message_passage(_with_angulars_count(self.passage(original)))
        spelled = self.catalog.text[original.content_start : original.content_end]

        def write(translation: Passage) -> str:
            if joined(translation) == joined(passage):
                return spelled + closing
            if sole_cdata(original):
                written = f"<![CDATA[{escape_cdata(joined(translation))}]]>"
            else:
                written = joined(translation, escape_text)
            return re.sub(r"\r?\n", self.catalog.line_end, written) + closing

        return Slot(start, end, original.line, [passage], write)


def _with_angulars_count(passage: Passage) -> Passage:
    """Take the only variable of an Angular plural for its count, whose name Angular hides."""
    variables = {part for part in passage if has_role(part, Role.WORD)}
    if len(variables) != 1 or not joined(passage).lstrip().startswith("{VAR_PLURAL"):
        return passage
    return [
        replace(part, name="{VAR_PLURAL}") if isinstance(part, Mark) and part in variables else part
        for part in passage
    ]


def _words_of_codes(passage: Passage) -> Iterator[Range]:
    """Yield the ranges that read as one word: an empty pair of codes, or protected text."""
    marks, protected = marks_by_offset(passage), None
    for offset, mark in marks.items():
        following = marks.get(offset + 1)
        if protected is None and (found := _PROTECTING.match(mark.raw)):
            protected = offset, re.compile(rf"<[\w:]*em\s+startRef=.{re.escape(found[1])}['\"]")
        elif protected and protected[1].match(mark.raw):
            yield protected[0], offset + 1
            protected = None
        elif not protected and mark.role is Role.OPEN and has_role(following or "", Role.CLOSE):
            yield offset, offset + 2


def _role(element: Element) -> Role | None:
    """Return an inline code's role. Angular's lone codes are paired by their names."""
    if element.get("translate") == "no" or element.get("mtype") == "protected":
        return Role.HIDDEN if element.name == "sm" else Role.WORD
    name = element.get("equiv") or element.get("id") or ""
    kind = element.get("ctype") or element.get("subType") or ""
    if element.name in _ROLES and _BREAK.fullmatch(kind):
        return Role.BREAK
    if element.name in ("x", "ph") and name.startswith(("START_", "CLOSE_")):
        return Role.OPEN if name.startswith("START_") else Role.CLOSE
    return _ROLES.get(element.name)
