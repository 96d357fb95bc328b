"""The hidden entries from which Word builds an index, as in the field XE "engine:oil"."""

import html
import re
from collections.abc import Iterator, Sequence

from shiftright.documents.formats.document import Slot
from shiftright.documents.formats.xml.tree import Element, escape_text
from shiftright.translation.passages import Passage, Range, has_words, joined

# These read the XML as it is spelled. A colon sets off a subentry, unless it is escaped.
_ENTRY = re.compile(r'\s*XE\s+(?:"|&quot;)((?:\\&quot;|\\.|(?!&quot;)[^"\\])*)', re.I)
_LEVEL = re.compile(r"(?:\\.|[^:\\])+")


def index_slots(source: str, paragraph: Element, number: int) -> Iterator[Slot]:
    for pieces in _instructions(paragraph):
        spelled = "".join(source[start:end] for start, end in pieces)
        if not (entry := _ENTRY.match(spelled)):
            continue
        for level in _LEVEL.finditer(spelled, *entry.span(1)):
            text = re.sub(r"\\(.)", r"\1", html.unescape(level[0]))
            if has_words([text]):
                for index, span in enumerate(_in_source(level.span(), pieces)):
                    yield _slot(source, span, number, text, is_first=not index)


def _instructions(paragraph: Element) -> Iterator[list[Range]]:
    """Yield the spans of each field's instruction, which Word cuts into runs."""
    pieces: list[Range] = []
    for child in (child for run in paragraph.elements("r") for child in run.elements()):
        if child.name == "instrText":
            pieces.append((child.content_start, child.content_end))
        elif child.name == "fldChar":
            yield pieces
            pieces = []


def _in_source(span: Range, pieces: Sequence[Range]) -> Iterator[Range]:
    """Yield the source spans of a range within the joined pieces."""
    offset = 0
    for start, end in pieces:
        first, last = max(start, start + span[0] - offset), min(end, start + span[1] - offset)
        if first < last:
            yield first, last
        offset += end - start


def _slot(source: str, span: Range, number: int, text: str, is_first: bool) -> Slot:
    """Make a slot for one piece of an entry. The first takes the whole translation."""

    def write(translation: Passage) -> str:
        if (written := joined(translation)) == text:
            return source[slice(*span)]
        return escape_text(re.sub(r'[\\":]', r"\\\g<0>", written)) if is_first else ""

    return Slot(*span, number, [[text]], write)
