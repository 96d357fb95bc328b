"""What HTML's tags mean for a translation. Markdown holds such tags too."""

import html
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from shiftright.documents.formats.document import Slot, fixed_slot, prose_slot
from shiftright.inputs.languages import Pair, parse, short_code
from shiftright.translation.passages import Passage, has_words, joined


def name_set(names: str) -> frozenset[str]:
    return frozenset(names.split())


_ENDS_PARAGRAPH = name_set(
    "address article aside blockquote dd details dialog div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hgroup hr li main menu nav ol p pre search section "
    "summary table td th tr ul"
)
# Any other element, a custom one too, may stand in a sentence.
BLOCK = _ENDS_PARAGRAPH | name_set(
    "area base body caption center col colgroup dir frame frameset head html legend link meta "
    "noframes noscript optgroup option param source style tbody template tfoot thead title track"
)
VOID = name_set("area base br col embed frame hr img input link meta param source track wbr")
# In a sentence these are things, with text of their own inside.
WIDGETS = name_set("audio canvas datalist map meter object picture progress select video")
UNSEEN = name_set("rp rt script wbr")  # or at least no part of the sentence
_CODE = name_set("code iframe kbd math pre rp rt samp script style svg textarea tt var xmp")
# The open elements that a start tag closes, where HTML lets their end tags be left out.
_CLOSES = {
    "li": "li",
    "dt": "dt dd",
    "dd": "dt dd",
    "td": "td th",
    "th": "td th",
    "tr": "td th tr",
    "tbody": "td th tr thead tbody",
    "tfoot": "td th tr thead tbody",
    "option": "option",
    "optgroup": "option optgroup",
    "rt": "rp rt",
    "rp": "rp rt",
    "body": "head",
}
_READ_ATTRIBUTES = name_set(
    "abbr alt aria-description aria-label aria-placeholder aria-roledescription aria-valuetext "
    "caption description label placeholder summary title"
)
_READ_META = re.compile(r"(?:(?:og|twitter):)?(?:description|title|image:alt)|keywords")
_POINTER = re.compile(r"\b(?:noteref|pagebreak|page-?list)\b")
_TAG_NAME = re.compile(r"</?([^\s/>]*)")
_ATTRIBUTE = re.compile(
    r"""([^\s"'<>/={}]+)(?:\s*=\s*(?:"(?P<double>[^"]*)"|'(?P<single>[^']*)'"""
    r"""|\{(?:[^{}]|\{[^{}]*\})*\}|(?P<bare>[^\s>]*)))?"""
)
_ENTITY = re.compile(r"&#?\w+;")
_CHARSET = re.compile(r"""(?:charset|encoding)\s*=\s*["']?(?!utf-?8)([\w.:-]+)""", re.IGNORECASE)
SPACE = " \t\r\n\f"
_SPACES = re.compile(f"[{SPACE}]{{2,}}|[{SPACE[1:]}]")  # single spaces need no new string


class Attribute(NamedTuple):
    value: str
    start: int  # of the value in the tag, inside any quotes
    end: int
    quote: str


class Tag(NamedTuple):
    source: str
    name: str
    attributes: dict[str, Attribute]

    @classmethod
    def read(cls, source: str) -> "Tag":
        name = _TAG_NAME.match(source)
        assert name is not None
        attributes: dict[str, Attribute] = {}
        for match in _ATTRIBUTE.finditer(source, name.end()):
            group = match.lastgroup
            span = match.span(group) if group else (match.end(), match.end())
            quote = {"double": '"', "single": "'"}.get(str(group), "")
            value = html.unescape(source[slice(*span)])
            attributes.setdefault(match[1].lower(), Attribute(value, *span, quote))
        is_component = name[1][:1].isupper() and not name[1].isupper()  # JSX's <Code> is no <code>
        return cls(source, name[1] if is_component else name[1].lower(), attributes)

    def get(self, attribute: str) -> str | None:
        found = self.attributes.get(attribute)
        return found and found.value.lower()

    @property
    def is_pointer(self) -> bool:
        """Whether it holds a book's page number, or the number of a note."""
        return bool(_POINTER.search(f"{self.get('epub:type')} {self.get('role')}"))


class OpenTag(NamedTuple):
    name: str
    is_translated: bool  # its content
    are_attributes_translated: bool


class OpenElements:
    """The elements around a place in a document, which decide whether it is translated."""

    def __init__(self, languages: Pair, is_xml: bool = False) -> None:
        self.languages, self.is_xml = languages, is_xml
        self.stack = [OpenTag("", True, True)]
        self._counts: Counter[str] = Counter()
        self._source_codes = {languages.source}

    @property
    def is_translated(self) -> bool:
        return self.stack[-1].is_translated

    def close_before(self, name: str) -> None:
        closed = [*_CLOSES.get(name, "").split(), *(["p"] if name in _ENDS_PARAGRAPH else [])]
        while self.stack[-1].name in closed and not self.is_xml:
            self._pop()

    def open(self, tag: Tag) -> OpenTag:
        choice, language = tag.get("translate"), _language(tag)
        if tag.name in ("html", "body"):  # templates leave a wrong one there
            self._source_codes.add(language)
        is_foreign = language and self.languages.source and language not in self._source_codes
        if choice in ("yes", ""):
            element = OpenTag(tag.name, tag.name not in ("script", "style"), True)
        elif choice == "no" or is_foreign or "notranslate" in (tag.get("class") or "").split():
            element = OpenTag(tag.name, False, False)
        else:
            is_translated = self.is_translated and tag.name not in _CODE and not tag.is_pointer
            element = OpenTag(tag.name, is_translated, self.is_translated)
        if tag.name not in VOID and not tag.source.endswith("/>"):
            self.stack.append(element)
            self._counts[tag.name] += 1
        return element

    def close(self, name: str) -> None:
        while self._counts[name] and self._pop().name != name:
            pass

    def _pop(self) -> OpenTag:
        self._counts[self.stack[-1].name] -= 1
        return self.stack.pop()


def attribute_slots(
    tag: Tag, element: OpenTag, languages: Pair, line: int, is_xml: bool = False
) -> list[Slot]:
    """Return the slots, by offsets into the tag, for what people read and for the language."""
    slots = list(charset_slots(tag.source)) if tag.name == "meta" and not tag.get("name") else []
    if element.are_attributes_translated:
        if languages.target_tag:
            slots += _language_slots(tag, languages.target_tag, "xml:lang" if is_xml else "lang")
        for name, (value, start, end, quote) in tag.attributes.items():
            if _is_read(tag, name) and has_words([value]):
                write = partial(_attribute_value, tag.source[start:end], quote)
                slots.append(prose_slot(tag.source, start, end, line, [flowing(value)], write))
    return sorted(slots, key=lambda slot: slot.start)


def charset_slots(markup: str) -> Iterator[Slot]:
    """Make a charset declaration say UTF-8, which the output always is."""
    if found := _CHARSET.search(markup):
        yield fixed_slot(*found.span(1), "utf-8")


def flowing(text: str) -> str:
    return _SPACES.sub(" ", text)


def spellings(source: str) -> dict[int, str]:
    """Return a `str.translate` table of the signs that this source writes as entities."""
    entities = {html.unescape(entity): entity for entity in _ENTITY.findall(source)}
    signs = (sign for sign in entities if len(sign) == 1 and not sign.isascii())
    return {ord(sign): entities[sign] for sign in signs if sign.isspace() or sign not in source}


def escaper(source: str) -> Callable[[str], str]:
    table = spellings(source)

    def escaped(text: str) -> str:
        if text.startswith(("{%", "{{")) and text.endswith("}") and text in source:
            return text  # in a template's {% if a > b %}, the sign is code
        return html.escape(text, quote=False).translate(table)

    return escaped


def _attribute_value(source: str, quote: str, passage: Passage) -> str:
    text = joined(passage, escaper(source))
    if quote == "'":
        return text.replace("'", "&#39;")
    return text.replace('"', "&quot;") if quote else f'"{text.replace(chr(34), "&quot;")}"'


def _is_read(tag: Tag, attribute: str) -> bool:
    if attribute == "content" and tag.name == "meta":
        return bool(_READ_META.fullmatch(tag.get("name") or tag.get("property") or ""))
    if attribute == "value" and tag.name == "input":  # with a name, the value goes to a server
        kind = tag.get("type")
        return kind in ("button", "reset") or (kind == "submit" and not tag.get("name"))
    return attribute in _READ_ATTRIBUTES and tag.name not in ("link", "style")


def _language(tag: Tag) -> str | None:
    if not (code := tag.get("lang") or tag.get("xml:lang")):
        return None
    is_code = re.fullmatch(r"[a-z]{2,3}([-_]\w+)*", code) and tag.name.islower()
    return short_code(code) if is_code else None


def _language_slots(tag: Tag, target: str, declaration: str) -> Iterator[Slot]:
    wanted: dict[str, str] = {
        name: target for name in ("lang", "xml:lang") if name in tag.attributes
    }
    if tag.name == "html":
        wanted[declaration] = target
        if (wanted_direction := direction(target)) != (tag.get("dir") or "ltr"):
            wanted["dir"] = wanted_direction
    elif not _language(tag):
        return
    for name, value in wanted.items():
        if name not in tag.attributes:
            after_name = len(re.split(r"[\s/>]", tag.source, maxsplit=1)[0])
            yield fixed_slot(after_name, after_name, f' {name}="{value}"')
        elif "{" not in (found := tag.attributes[name]).value and (found.quote or found.value):
            yield fixed_slot(found.start, found.end, value)


def direction(tag: str) -> str:
    return "rtl" if parse(tag).script in ("Arab", "Hebr", "Thaa", "Syrc", "Nkoo") else "ltr"
