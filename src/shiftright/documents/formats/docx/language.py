"""Tells Word the language for proofing, and the direction of writing."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from shiftright.documents.formats.document import Slot, fixed_slot
from shiftright.documents.formats.docx.styles import is_on
from shiftright.documents.formats.html.tags import direction, name_set
from shiftright.documents.formats.xml.tree import Element, attribute_slot
from shiftright.inputs.languages import Pair, is_same_language, parse

# Word insists on the schema's order. These are the properties that come after each one.
_FOLLOWERS = {
    "lang": "eastAsianLayout specVanish oMath rPrChange",
    "rtl": "cs em lang eastAsianLayout specVanish oMath rPrChange",
    "bidi": "adjustRightInd snapToGrid spacing ind contextualSpacing mirrorIndents suppressOverlap "
    "jc textDirection textAlignment textboxTightWrap outlineLvl divId cnfStyle rPr sectPr "
    "pPrChange",
}
_EAST_ASIAN = ("Hans", "Hant", "Jpan", "Kore")
_COMPLEX = name_set("Beng Deva Gujr Guru Khmr Knda Laoo Mlym Mymr Orya Sinh Taml Telu Thai Tibt")
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_LEFT_TO_RIGHT = regex.compile(
    r"(\p{Bidi_Class=L}(?:[^\p{Bidi_Class=R}\p{Bidi_Class=AL}]*\p{Bidi_Class=L})?)"
)


class LanguageChange(NamedTuple):
    tag: str  # with a territory, by which Word picks its dictionary
    attribute: str  # of w:lang, which has one for each kind of script
    is_right_to_left: bool

    @classmethod
    def between(cls, languages: Pair) -> "LanguageChange | None":
        from babel.core import get_global

        source, target = languages.named_source, languages.target_tag
        if not target or (source and is_same_language(source, target)):
            return None
        code, script, territory = parse(target)
        likely = get_global("likely_subtags")
        usual = likely.get(f"{code}_{script}") or likely.get(code) or ""
        if not territory and (last := usual.rpartition("_")[2]).isalpha():
            code = "nb" if code == "no" else code
            target = f"{code}-{script}-{last}" if code in ("sr", "az", "uz") else f"{code}-{last}"
        is_right_to_left = direction(target) == "rtl"
        is_complex = is_right_to_left or script in _COMPLEX
        attribute = "eastAsia" if script in _EAST_ASIAN else "bidi" if is_complex else "val"
        return cls(target, attribute, is_right_to_left)

    def slots(self, source: str, element: Element) -> Iterator[Slot]:
        """Yield the slots that set an element's language and direction."""
        name = f"{element.prefix}:{self.attribute}"
        if element.name == "lang":
            yield attribute_slot(source, element, name, self.tag)
        elif element.name == "rPrDefault" and not any(element.descendants("lang")):
            yield _added(source, element, "rPr", "lang", f' {name}="{self.tag}"')
        elif element.name == "p":
            yield from _switched(source, element, "pPr", "bidi", self.is_right_to_left)


def by_direction(text: str, is_right_to_left: bool) -> Iterator[tuple[str, bool]]:
    """Split a text into runs of one direction, each with whether it is right-to-left."""
    if not (is_right_to_left or _RIGHT_TO_LEFT.search(text)):
        yield text, False
        return
    for index, stretch in enumerate(_LEFT_TO_RIGHT.split(text)):
        if stretch:
            yield stretch, index % 2 == 0


def direction_slots(source: str, run: Element, is_right_to_left: bool) -> Iterator[Slot]:
    """Set a run's direction. Right-to-left text needs twins of its weight, slant and size."""
    yield from _switched(source, run, "rPr", "rtl", is_right_to_left)
    properties = run.find("rPr")
    if not (properties and is_right_to_left):
        return
    for one in properties.elements("b", "i", "sz"):
        if one.is_self_closing and not properties.find(f"{one.name}Cs"):
            twin = source[one.start : one.end].replace(one.tag, f"{one.tag}Cs", 1)
            yield fixed_slot(one.end - 1, one.end, f">{twin}")


def _switched(source: str, element: Element, holder: str, name: str, on: bool) -> Iterator[Slot]:
    properties = element.find(holder)
    if is_on(properties, name) == on:
        return
    if switch := properties and properties.find(name):
        yield attribute_slot(source, switch, f"{switch.prefix}:val", str(int(on)))
    else:
        yield _added(source, element, holder, name)


def _added(source: str, element: Element, holder: str, name: str, attributes: str = "") -> Slot:
    """Add a property to the element's `holder`, which is made if need be."""
    prefix = element.tag.removesuffix(element.name)
    new = f"<{prefix}{name}{attributes}/>"
    parent = element.find(holder)
    if parent is None:
        parent, new = element, f"<{prefix}{holder}>{new}</{prefix}{holder}>"
    elif not parent.is_self_closing:
        later = parent.elements(*_FOLLOWERS[name].split())
        place = later[0].start if later else parent.content_end
        return fixed_slot(place, place + 1, f"{new}<")
    if parent.is_self_closing:
        return fixed_slot(parent.end - 2, parent.end, f">{new}</{parent.tag}>")
    return fixed_slot(parent.content_start - 1, parent.content_start, f">{new}")
