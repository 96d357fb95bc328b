"""Stage 1: cuts a passage into sentences, and takes off their edges what the model need not see."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import regex

from shiftright.inputs.languages import Pair
from shiftright.tokenization.sentences import split_in_two, split_sentences
from shiftright.translation.markup import icu
from shiftright.translation.markup.soft_breaks import GAP
from shiftright.translation.memory import Match, TranslationMemory
from shiftright.translation.passages import (
    EMOJI,
    Passage,
    PassagePart,
    Role,
    cut,
    has_role,
    has_words,
    marks_by_offset,
    outline,
    tidied,
)

_MOST_PARTS = 80  # strings and marks in one sentence
# In an outline, a letter that can start a sentence, but is no capital and so no initial.
_NAME = "ǅ"
_LEADING = regex.compile(  # space, bullets and numbering
    r"[\s\p{Cf}]*(?:(?:(?:[-*+•·>#|=–—,.;:]|\p{So})++|\(?\d{1,3}[.)]|I ?[:)]|\[[ xX]\])\s+)*"
)
_TRAILING = regex.compile(r"(?r)(?:[\s\u200b\u200e\u200f\ufeff]|(?<=\s)\p{So})*")
_PUNCTUATED = regex.compile(r"(?r)\p{P}\s*$")
_CAPITALISED = regex.compile(r"\s*\p{Lu}")


class TextSegment(NamedTuple):
    """A sentence, with the space and markup around it."""

    before: Passage  # passes through, like `after`
    sentence: Passage = ()
    after: Passage = ()
    is_too_long: bool = False  # for the model, and it cannot be cut
    match: Match | None = None  # the memory's translation, or why it cannot be used
    # For a chat model: what a catalog says of it, and the sentence before it.
    note: str = ""
    previous: str = ""

    @property
    def parts(self) -> Passage:
        return [*self.before, *self.sentence, *self.after]


def segments(
    passage: Passage,
    languages: Pair,
    protect: Callable[[Passage], Passage],
    fits: Callable[[Passage], bool],
    memory: TranslationMemory | None = None,
) -> Iterator[TextSegment]:
    """Cut a passage into sentences, and any sentence that does not fit the model further.

    `protect` marks what must not change. What the memory has stays whole, be it the passage, one of
    its lines or a sentence.
    """

    def of_sentence(sentence: Passage) -> Iterator[TextSegment]:
        segment = split_edges(sentence)
        if branches := icu.expanded(segment.sentence, languages):
            yield TextSegment(segment.before)
            yield from segments(branches, languages, protect, fits, memory)
            yield TextSegment(segment.after)
        else:
            yield from _fitting(sentence, segment, fits)

    sentences = sentences_of(protect(passage), languages.source or "en")
    if memory is None:
        return chain.from_iterable(map(of_sentence, sentences))
    return _matched(sentences, memory, of_sentence)


def halves(sentence: Passage, only_at_punctuation: bool = False) -> list[list[PassagePart]]:
    """Cut a sentence in two. Return [] if it is one word."""
    text = outline(sentence, tag="_")
    indent, bare = len(text) - len(text.lstrip()), text.strip()
    found = split_in_two(bare)
    if only_at_punctuation and not (found and _PUNCTUATED.search(found[0])):
        return []
    if found:
        return cut(sentence, [indent + len(found[0])])
    if len(bare) > 8 and (gap := GAP.search(bare, len(bare) // 2, len(bare) - 1)):
        return cut(sentence, [indent + gap.end()])
    return []


def split_edges(sentence: Passage) -> TextSegment:
    """Split spaces, bullets and outer tags off both ends of a sentence.

    A tag at an edge is taken off even if its partner is not. It then stays at that edge.
    """
    if not (has_words(sentence) or any(has_role(part, Role.CHOICE) for part in sentence)):
        return TextSegment(sentence)
    text = outline(sentence, shown=_NAME)
    start, end = _LEADING.match(text).end(), _TRAILING.match(text).start()  # type: ignore[union-attr]
    before, core, after = cut(sentence, [start, max(start, end)])
    # A pair around the first or last words goes with them, wherever the translation puts them.
    if len(core) <= _MOST_PARTS:
        closed, opened = _count_unmatched(core)
        if moved := _reach(reversed(before), Role.OPEN, closed):
            before, core = before[:-moved], before[-moved:] + core
        moved = _reach(after, Role.CLOSE, opened)
        core, after = core + after[:moved], after[moved:]
    return TextSegment(before, core, after)


def sentences_of(passage: Passage, language: str) -> list[list[PassagePart]]:
    text = outline(passage, shown=_NAME)
    starts = set(accumulate(map(len, split_sentences(text, language)))) - {len(text)}
    for offset, mark in marks_by_offset(passage).items():
        if mark.name == EMOJI and _CAPITALISED.match(text, offset, offset + 20):
            starts.add(offset + 1)  # people write one in place of a full stop
    return cut(passage, sorted(starts))


def _matched(
    sentences: Sequence[Passage],
    memory: TranslationMemory,
    unmatched: Callable[[Passage], Iterator[TextSegment]],
) -> Iterator[TextSegment]:
    """Look the sentences up in the memory: all as one, or else by line, or else each alone."""
    if not sentences:
        return
    whole, problem = tidied(chain.from_iterable(sentences)), None
    for segment in _edge_trimmings(whole):
        match = memory.match(segment.sentence)
        if match and not match.problem:
            yield segment._replace(match=match)
            return
        problem = problem or match
    if problem and not (has_words(whole) or any(has_role(part, Role.CHOICE) for part in whole)):
        # A text such as %H:%M counts as a sentence here, so that it gets the warning.
        found: Iterable[TextSegment] = [TextSegment((), whole)]
    elif len(sentences) == 1:
        found = unmatched(whole)
    else:
        lines = _lines(sentences)
        groups = lines if len(lines) > 1 else [[sentence] for sentence in sentences]
        found = chain.from_iterable(_matched(group, memory, unmatched) for group in groups)
    for segment in found:
        if problem and segment.sentence:  # the first sentence gets the warning
            passage = segment.match.passage if segment.match else ()
            segment, problem = segment._replace(match=problem._replace(passage=passage)), None
        yield segment


def _edge_trimmings(passage: Passage) -> Iterator[TextSegment]:
    """Yield the passage less its outer space, then its breaks, then its bullets and tags."""
    found = []
    # A catalog's line break, tab or padding is a mark, and stays outside a match like any space.
    with_breaks = "".join(
        part if isinstance(part, str) else " " if part.raw.isspace() else "_" for part in passage
    )
    for text in with_breaks, outline(passage, tag="_", ornament="_"):
        start = len(text) - len(text.lstrip())
        before, core, after = cut(passage, [start, max(start, len(text.rstrip()))])
        found.append(TextSegment(before, core, after))
    found.append(split_edges(passage))
    return (one for index, one in enumerate(found) if one.sentence and one not in found[:index])


def _lines(sentences: Sequence[Passage]) -> list[list[Passage]]:
    lines: list[list[Passage]] = [[]]
    for sentence in sentences:
        lines[-1].append(sentence)
        text = outline(sentence)
        if "\n" in text[len(text.rstrip()) :]:
            lines.append([])
    return [line for line in lines if line]


def _fitting(
    sentence: Passage, segment: TextSegment, fits: Callable[[Passage], bool]
) -> Iterator[TextSegment]:
    if not has_words(segment.sentence):
        yield TextSegment(sentence)
    elif len(segment.sentence) <= _MOST_PARTS and fits(segment.sentence):
        yield segment
    elif parts := halves(segment.sentence):
        yield TextSegment(segment.before)
        for half in parts:
            yield from _fitting(half, split_edges(half), fits)
        yield TextSegment(segment.after)
    else:
        yield segment._replace(is_too_long=not fits(segment.sentence))


def _count_unmatched(passage: Passage) -> tuple[int, int]:
    """Count the tags that a passage closes but did not open, and those it leaves open."""
    depths = list(accumulate((_step(part, Role.OPEN) for part in passage), initial=0))
    return -min(depths), depths[-1] - min(depths)


def _reach(outwards: Iterable[PassagePart], role: Role, wanted: int) -> int:
    """Count the parts of an edge that hold up to `wanted` unmatched tags of this role."""
    reach = found = 0
    for distance, depth in enumerate(accumulate(_step(part, role) for part in outwards), 1):
        if found < depth <= wanted:
            reach, found = distance, depth
    return reach


def _step(part: PassagePart, role: Role) -> int:
    if isinstance(part, str) or part.role not in (Role.OPEN, Role.CLOSE):
        return 0
    return 1 if part.role is role else -1
