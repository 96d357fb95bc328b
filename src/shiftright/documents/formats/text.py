"""Plain text: one line out for each line in."""

from functools import partial

from shiftright.documents.formats.document import Document, FormatContext, Slot, lines_of
from shiftright.translation.lines import LineGroup, grouped_lines, restore_lines
from shiftright.translation.passages import Passage, joined
from shiftright.translation.records import Place


def parse(text: str, context: FormatContext) -> Document:
    slots, start = [], 0
    for group in grouped_lines((line.text + line.line_end for line in lines_of(text)), Place()):
        end = start + len(group.text)
        write = partial(_written, group) if len(group.lines) > 1 else joined
        slots.append(Slot(start, end, group.place.line or 1, [[group.text]], write))
        start = end
    return Document(text, slots)


def _written(group: LineGroup, translation: Passage) -> str:
    return "".join(restore_lines(joined(translation), group))
