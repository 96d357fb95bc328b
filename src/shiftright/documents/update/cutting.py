"""Cuts a passage into units, and puts their translations together again."""

from collections.abc import Iterable, Sequence

from shiftright.documents.update.units import Unit, UnitGroup
from shiftright.documents.update.wording import plain, trimmed, with_soft_breaks_of, words_of
from shiftright.translation.passages import Mark, Passage, PassagePart, Role, has_role, tidied
from shiftright.translation.pipeline import assembled
from shiftright.translation.records import Place
from shiftright.translation.segments import TextSegment


def units_of(placed: Iterable[tuple[TextSegment, Place]], first_line: int) -> list[Unit]:
    """Make a unit of each sentence. Space and tags between them go with a neighbour."""
    units: list[Unit] = []
    waiting: list[PassagePart] = []
    for segment, place in placed:
        is_wordless = not segment.sentence
        if is_wordless and not words_of(plain(segment.before)):
            waiting += segment.before
            continue
        segment = trimmed(segment.before) if is_wordless else segment
        if units:
            last = units[-1].source
            after, waiting = before_openings([*last.after, *waiting])
            units[-1].source = last._replace(after=after)
        segment, waiting = segment._replace(before=[*waiting, *segment.before]), []
        unit = Unit(segment, segment, author="nobody" if is_wordless else "model")
        unit.line = (place.line or first_line) - first_line
        units.append(unit)
    if units:
        units[-1].source = units[-1].source._replace(after=[*units[-1].source.after, *waiting])
    else:
        units.append(Unit(trimmed(waiting), TextSegment(()), author="nobody"))
    for unit in units:
        unit.translation = unit.source
    return units


def translated(block: UnitGroup, source: Passage) -> Passage:
    """Return a block's translation, given the passage that it was cut from."""
    pairs = [(unit.source, unit.translation) for unit in block.units]
    if not all(unit.source.parts and unit.translation.parts for unit in block.units):
        # Sentences were added or removed, so the space between them is set anew.
        lead, _, trail, *_ = trimmed([part for unit in block.units for part in unit.source.parts])
        parts: list[PassagePart] = []
        for _, text, gap, *_ in (trimmed(unit.translation.parts) for unit in block.units):
            if text:
                parts += [*text, *(gap if gap and gap != trail else [" "])]
        whole = TextSegment(lead, trimmed(parts).sentence, trail)
        pairs = [(TextSegment([part for own, _ in pairs for part in own.parts]), whole)]
    passage = assembled(source, pairs)
    soft_breaks = [part for part in source if has_role(part, Role.SOFT_BREAK)]
    if sum(has_role(part, Role.SOFT_BREAK) for part in passage) != len(soft_breaks):
        return with_soft_breaks_of(source, passage)
    in_order = iter(soft_breaks)
    return [next(in_order) if has_role(part, Role.SOFT_BREAK) else part for part in passage]


def joined_unit(units: Sequence[Unit]) -> Unit:
    """Return one unit for the sources of several."""
    first, *middle, last = (unit.source for unit in units)
    inner = [part for segment in middle for part in segment.parts]
    sentence = tidied([*first.sentence, *first.after, *inner, *last.before, *last.sentence])
    source = TextSegment(first.before, sentence, last.after)
    return Unit(source, source, line=units[0].line, is_joined=True)


def before_openings(parts: Passage) -> tuple[list[PassagePart], list[PassagePart]]:
    """Cut off the tags at the end that open for the next sentence."""
    end = len(parts)
    for index, part in reversed(list(enumerate(parts))):
        if has_role(part, Role.OPEN):
            end = index
        elif isinstance(part, Mark) or part.strip():
            break
    return list(parts[:end]), list(parts[end:])
