"""Finds a passage's marks again in a translation that a person wrote."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from shiftright.translation.markup import icu
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.markup.variables import variables_of
from shiftright.translation.markup.words import RAISED_ENDING, raised_ordinals
from shiftright.translation.passages import (
    Mark,
    Passage,
    PassagePart,
    Role,
    has_role,
    joined,
    marked,
    tidied,
    unfused,
)

Spelled = tuple[str, Mark]  # a mark, and how the translation writes it

_PER_CENT = re.compile(r"\d+(?=\s?%)")
# Only some languages raise an ordinal's ending.
_RAISED_ENDING = re.compile(rf"(?<=[\w}}])<sup>{RAISED_ENDING}</sup>")


class UnusableTranslation(Exception):
    """A person's translation does not fit. The message completes "the translation ..."."""


def with_marks_of(
    source: Passage, spelled: Sequence[Spelled], translation: str
) -> list[PassagePart]:
    """Return the translation as a passage. It must have each of the `spelled` marks once.

    All else in it is text, so a format escapes it.
    """
    parts = tidied(_placed(translation, _needed(source, spelled, translation)))
    taken = {mark for _, mark in spelled}
    check_variables(_text_of(source, taken), _text_of(parts, taken))
    # A format may treat these unlike other text, as a catalog does with % d.
    own = {p.raw: p for p in source if isinstance(p, Mark) and p not in taken and p.raw.strip()}
    own.setdefault("''", Mark("''", Role.CHARACTER, "'", is_markup=False))  # ICU's apostrophe
    pattern = _any_of(own)
    return marked(
        with_spans(parts), lambda text: ((*m.span(), own[m[0]]) for m in pattern.finditer(text))
    )


def _needed(source: Passage, spelled: Sequence[Spelled], translation: str) -> list[Spelled]:
    """Leave out the tags that raise an ordinal's ending, if the translation has no use for them."""
    needed, spellings = list(spelled), {mark: spelling for spelling, mark in spelled}
    for tags in raised_ordinals(source).values():
        if all(tag in spellings for tag in tags):
            opening = spellings[tags[0]]
            if translation.count(opening) < sum(spelling == opening for spelling, _ in needed):
                for tag in tags:
                    needed.remove((spellings[tag], tag))
    return needed


def _placed(translation: str, spelled: Sequence[Spelled]) -> Iterator[PassagePart]:
    if not spelled:
        yield translation
        return
    pairs, loose = _paired(spelled)
    closings: defaultdict[tuple[Spelled, str], list[Mark]] = defaultdict(list)
    for opening, (spelling, closing) in pairs:
        closings[opening, spelling].append(closing)
    unused: defaultdict[str, deque[Mark]] = defaultdict(deque)
    loose_closings = [one for one in loose if one[1].role is Role.CLOSE]
    for spelling, mark in [*loose_closings, *(s for s in spelled if s[1].role is not Role.CLOSE)]:
        unused[spelling].append(mark)
    opened: list[Spelled] = []
    position, found = 0, []
    for match in _any_of(spelling for spelling, _ in spelled).finditer(translation):
        spelling = match[0]
        if opened and closings[opened[-1], spelling]:
            mark = closings[opened.pop(), spelling].pop()
        elif unused[spelling]:
            mark = unused[spelling].popleft()
            if mark.role is Role.OPEN:
                opened.append((spelling, mark))
        else:
            raise UnusableTranslation(f"has {spelling} in the wrong place, or too often")
        yield from (translation[position : match.start()], mark)
        position = match.end()
        found.append((spelling, mark))
    yield translation[position:]
    if missing := Counter(spelled) - Counter(found):
        raise UnusableTranslation(f"lacks {next(iter(missing))[0].strip() or 'a line break'}")
    if _paired(found)[1] != loose:
        raise UnusableTranslation("has tags that cross")


def _paired(spelled: Iterable[Spelled]) -> tuple[list[tuple[Spelled, Spelled]], list[Spelled]]:
    """Return the pairs of tags, and those whose partner is elsewhere."""
    pairs: list[tuple[Spelled, Spelled]] = []
    loose: list[Spelled] = []
    for one in spelled:
        mark, last = one[1], loose[-1][1] if loose else None
        if mark.role is Role.CLOSE and last and (last.role, last.name) == (Role.OPEN, mark.name):
            pairs.append((loose.pop(), one))
        elif mark.role in (Role.OPEN, Role.CLOSE):
            loose.append(one)
    return pairs, loose


def _text_of(passage: Passage, left_out: set[Mark]) -> str:
    return joined([" " if part in left_out else part for part in passage])


def check_variables(source: str, translation: str) -> None:
    """Raise unless both texts spell out the same variables and tags, as in a catalog."""
    wanted, found = variables_of(source), variables_of(translation)
    found -= {f"%{number}" for number in _PER_CENT.findall(source)} - wanted  # Turkish writes %50
    (wanted_tags, wanted_loose), (found_tags, found_loose) = _tags(source), _tags(translation)
    if missing := (wanted - found) or (wanted_tags - found_tags):
        raise UnusableTranslation(f"lacks {min(missing)}")
    if added := (found - wanted) or (found_tags - wanted_tags):
        raise UnusableTranslation(f"adds {min(added)}")
    if found_loose != wanted_loose:
        raise UnusableTranslation("has tags that cross")


def _tags(text: str) -> tuple[set[str], set[str]]:
    """Return the names of all tags, and of those that are not nested. <file> is only a word."""
    if "<" not in text:
        return set(), set()
    text = _RAISED_ENDING.sub("", text)
    # The braces of an ICU message would hide the tags in its branches.
    bare = re.sub("[{}]", " ", text) if icu.spans_of_choices(text) else text
    marks = [p for p in unfused(with_spans([bare])) if isinstance(p, Mark) and p.raw[0] == "<"]
    tags = [(f"<{m.name}>", m) for m in marks if has_role(m, Role.OPEN, Role.CLOSE, Role.BREAK)]
    return {name for name, _ in tags}, {name for name, _ in _paired(tags)[1]}


def _any_of(spellings: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(set(spellings), key=len, reverse=True))))
