"""Plain text: one line out for each line in."""

from shiftright.documents.document import Context, Document, Slot, lines_of
from shiftright.translation.lines import grouped_lines
from shiftright.translation.passages import joined
from shiftright.translation.records import Place


def parse(text: str, context: Context) -> Document:
    slots, start = [], 0
    for group in grouped_lines((line.text + line.line_end for line in lines_of(text)), Place()):
        end = start + len(group.text)
        slots.append(Slot(start, end, group.place.line or 1, [[group.text]], joined))
        start = end
    return Document(text, slots)
