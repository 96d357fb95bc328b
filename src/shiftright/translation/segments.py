"""Cuts a passage into sentences, and takes off their edges what the model need not see."""

import re
from itertools import accumulate

from shiftright.translation.marks import UNSPACED, Mark, Passage, Role, cut, outline
from shiftright.translation.sentences import split_in_two, split_sentences

_EDGE = re.compile(r"\s*(?:(?:[-*+•·>#|=–—,.;:]+|\(?\d{1,3}[.)]|\[[ xX]\])\s+)*")  # bullets too


def sentences(passage: Passage, language: str) -> list[list[str | Mark]]:
    lengths = [len(sentence) for sentence in split_sentences(outline(passage), language)]
    return cut(passage, accumulate(lengths[:-1]))


def halves(sentence: Passage) -> list[list[str | Mark]]:
    """Two shorter passages, or none if it is one word."""
    text = outline(sentence)
    bare = text.strip()
    if found := split_in_two(bare):
        middle = len(found[0])
    elif len(bare) > 8 and re.match(f"[{UNSPACED}]", bare[len(bare) // 2]):
        middle = len(bare) // 2
    else:
        return []
    return cut(sentence, [len(text) - len(text.lstrip()) + middle])


def peel(sentence: Passage) -> tuple[Passage, Passage, Passage]:
    """What comes before the sentence proper, that sentence, and what follows it.

    A tag at an edge is taken off even if its partner is not. It then stays at that edge.
    """
    text = outline(sentence)
    start, end = _EDGE.match(text).end(), len(text.rstrip())  # type: ignore[union-attr]
    before, core, after = [*cut(sentence, [start, max(start, end)]), [], []][:3]
    # A pair around the first or last words goes with them, wherever the translation puts them.
    while index := _partner(before, core, Role.OPEN):
        before, core = before[:-index], before[-index:] + core
    while index := _partner(after[::-1], core[::-1], Role.CLOSE):
        core, after = core + after[:index], after[index:]
    return before, core, after


def _partner(edge: Passage, core: Passage, role: Role) -> int:
    """How far back in `edge` the nearest tag lies whose partner is in `core`. 0 if none does."""
    if not any(isinstance(part, Mark) for part in edge) or _unmatched(core, role) == 0:
        return 0
    depth = 0
    for distance, part in enumerate(reversed(edge), 1):
        depth += _step(part, role)
        if depth > 0:
            return distance
    return 0


def _unmatched(core: Passage, role: Role) -> int:
    return min(accumulate((_step(part, role) for part in core), initial=0))


def _step(part: str | Mark, role: Role) -> int:
    if isinstance(part, str) or part.role not in (Role.OPEN, Role.CLOSE):
        return 0
    return 1 if part.role is role else -1
