"""Writes the XML of a translated paragraph, from copies of the source's."""

import re
from bisect import bisect_left
from collections.abc import Iterable

from shiftright.documents.formats.docx.items import Words
from shiftright.documents.formats.docx.language import by_direction, direction_slots
from shiftright.documents.formats.docx.runs import NO_BREAK_HYPHEN, content_start, is_drawingml
from shiftright.documents.formats.xml.tree import Element, escape_text
from shiftright.translation.passages import Range

Edit = tuple[int, int, str]


class DocxWriter:
    def __init__(self, source: str, edits: Iterable[Edit], is_right_to_left: bool = False) -> None:
        # The edits are what other slots change within the paragraph, as in a text box.
        self._source, self._edits = source, sorted(edits)
        self._is_right_to_left = is_right_to_left
        self._heads: dict[tuple[int, bool], str] = {}

    def copy(self, spans: Iterable[Range]) -> str:
        pieces = []
        for position, end in spans:
            for start, stop, text in self._edits_in(position, end):
                pieces += [self._source[position:start], text]
                position = stop
            pieces.append(self._source[position:end])
        return "".join(pieces)

    def runs(self, text: str, sample: Words) -> str:
        """Write the text as runs in the sample's style."""
        run, text = sample.run, re.sub(r"[\t\r\n]", " ", text)
        prefix = run.tag.removesuffix(run.name)
        if is_drawingml(run):
            head = self.copy([(run.start, content_start(run))])
            return f"{head}<{prefix}t>{escape_text(text)}</{prefix}t></{run.tag}>"
        opening = f'<{prefix}{sample.tag} xml:space="preserve">'
        closing = f"</{prefix}{sample.tag}>"
        hyphen = f"{closing}<{prefix}noBreakHyphen/>{opening}"  # few fonts have the character
        return "".join(
            self._head(run, is_right_to_left)
            + f"{opening}{escape_text(stretch).replace(NO_BREAK_HYPHEN, hyphen)}{closing}"
            + f"</{run.tag}>"
            for stretch, is_right_to_left in by_direction(text, self._is_right_to_left)
        )

    def _head(self, run: Element, is_right_to_left: bool) -> str:
        if (key := (run.start, is_right_to_left)) not in self._heads:
            head = run.start, content_start(run)
            slots = direction_slots(self._source, run, is_right_to_left)
            edits = [*self._edits_in(*head), *((s.start, s.end, s.write()) for s in slots)]
            self._heads[key] = DocxWriter(self._source, edits).copy([head])
        return self._heads[key]

    def _edits_in(self, start: int, end: int) -> list[Edit]:
        return self._edits[bisect_left(self._edits, (start,)) : bisect_left(self._edits, (end,))]
