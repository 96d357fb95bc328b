"""Moves a translation to the markup and spacing of another spelling of its source."""

from collections import defaultdict, deque
from collections.abc import Iterator

from shiftright.documents.update.units import Removed, Unit, UnitState
from shiftright.documents.update.wording import (
    flat,
    meaning,
    source_key,
    tags_of,
    trimmed,
    with_soft_breaks_of,
)
from shiftright.translation.passages import Mark, Passage, PassagePart, Role, has_role, outline
from shiftright.translation.segments import TextSegment


def refitted(old: Unit, source: TextSegment, removed: list[Removed]) -> TextSegment:
    """Return a unit's translation with the markup of another spelling of its source.

    A person's markup that has to give way is added to `removed`.
    """
    is_untranslated = flat(old.translation.parts) == flat(old.source.parts)
    if is_untranslated and old.key == source_key(source.sentence):
        return source._replace(sentence=flat(source.sentence))
    pairs: list[tuple[Mark, Mark]] = []
    own: list[Passage] = []
    for was, now, text in zip(old.source[:3], source[:3], old.translation[:3], strict=True):
        olds, news = (tags_of(passage) for passage in (was, now))
        if [mark.role for mark in olds] == [mark.role for mark in news]:
            pairs += zip(olds, news, strict=True)
        is_edge = len(own) != 1
        is_sources = old.state is UnitState.MACHINE or source_key(was) != source_key(now)
        own.append(now if is_edge and is_sources else text)
    marker = Mark("", Role.HIDDEN, is_markup=False)
    parts = list(_respelled([*own[0], marker, *flat(own[1]), marker, *own[2]], pairs, removed))
    first, last = (at for at, part in enumerate(parts) if part is marker)
    sentence: Passage = parts[first + 1 : last]
    if old.state is not UnitState.MACHINE:
        return spaced_like(source, TextSegment(parts[:first], sentence, parts[last + 1 :]))
    if _soft_break_outline(old.source.sentence) != _soft_break_outline(source.sentence):
        sentence = with_soft_breaks_of(flat(source.sentence), sentence)
    return source._replace(sentence=sentence)


def spaced_like(source: TextSegment, translation: TextSegment) -> TextSegment:
    """Give a translation the space that its source has before and after it."""
    if not translation.parts:
        return translation
    lead, _, trail, *_ = trimmed(source.parts)
    marker = Mark("", Role.HIDDEN)
    before = trimmed([*translation.before, marker]).sentence[:-1]
    after = trimmed([marker, *translation.after]).sentence[1:]
    return TextSegment([*lead, *before], translation.sentence, [*after, *trail])


def _respelled(
    translation: Passage, pairs: list[tuple[Mark, Mark]], removed: list[Removed]
) -> Iterator[PassagePart]:
    """Put each new mark in its old one's place. A person's stays, unless its source has changed."""
    by_identity = {id(old): new for old, new in pairs}
    placed = {id(part) for part in translation} & by_identity.keys()
    by_spelling: defaultdict[tuple[str, Role], deque[tuple[Mark, Mark]]] = defaultdict(deque)
    for old, new in (pair for pair in pairs if id(pair[0]) not in placed):
        by_spelling[meaning(old), old.role].append((old, new))
    found: dict[int, PassagePart] = {}
    for index, part in enumerate(translation):
        if id(part) in by_identity:
            found[index] = by_identity[id(part)]
        elif isinstance(part, Mark) and (same := by_spelling[meaning(part), part.role]):
            old, new = same.popleft()
            found[index] = part if part.raw != old.raw == new.raw else new
    left = [pair for own in by_spelling.values() for pair in own if pair[0].is_markup]
    for index, part in enumerate(translation):
        if index not in found and isinstance(part, Mark) and part.is_markup:
            pair = next(
                (one for one in left if (one[0].role, one[0].name) == (part.role, part.name)), None
            )
            if pair:
                left.remove(pair)
            if pair and meaning(pair[0]) != meaning(pair[1]):
                removed.append(Removed(pair[0].raw, part.raw))
                part = pair[1]
        yield found.get(index, part)


def _soft_break_outline(source: Passage) -> str:
    return outline(
        [Mark("", Role.BREAK) if has_role(part, Role.SOFT_BREAK) else part for part in flat(source)]
    )
