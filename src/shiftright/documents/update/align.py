"""Finds which items of one sequence have become which of another.

Doubt makes a region wider, and never pairs the wrong items.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

from shiftright.documents.update.wording import words_of

IndexPairs = list[tuple[int, int]]

_MIN_SIMILARITY = 0.4  # the share of their words that two versions of a text have in common
_CHANCE_SIMILARITY = 0.3  # taken off the share of their letters, which finds inflected words too
_OUT_OF_PLACE = 0.15  # what a pair loses if items must have come or gone on both of its sides
_BAND = 20, 200  # items around the diagonal in which a version is looked for, at least and at most
_MOVED_PHRASES = 4  # of three words; fewer may turn up in another paragraph by chance


class Region(NamedTuple):
    """Old items and the new ones that they have become. Either may be none."""

    old: list[int]
    new: list[int]

    @property
    def is_pair(self) -> bool:
        return len(self.old) == len(self.new) == 1


def matches(old: Sequence[Hashable], new: Sequence[Hashable]) -> IndexPairs:
    """Pair equal items in order, by patience diff: first those that occur once on each side."""
    if list(old) == list(new):
        return [(index, index) for index in range(len(old))]
    pairs = anchors = _longest_increasing(_unique_pairs(old, new))
    for start, end, new_start, new_end in gaps(anchors[:], len(old), len(new)):
        numbers: dict[Hashable, int] = {}
        sides = old[start:end], new[new_start:new_end]
        one, other = ([numbers.setdefault(item, len(numbers)) for item in side] for side in sides)
        for at, new_at, size in Indel.opcodes(one, other).as_matching_blocks():
            pairs += [(start + at + step, new_start + new_at + step) for step in range(size)]
    return sorted(pairs)


def gaps(pairs: IndexPairs, old_count: int, new_count: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield the old and new ranges between rising pairs."""
    start = new_start = 0
    for end, new_end in [*pairs, (old_count, new_count)]:
        if start < end or new_start < new_end:
            yield start, end, new_start, new_end
        start, new_start = end + 1, new_end + 1


def moves(old: Sequence[Hashable], new: Sequence[Hashable], left: Region) -> IndexPairs:
    """Pair the equal items among those that are left, if as many have gone as have come."""
    places: defaultdict[Hashable, Region] = defaultdict(lambda: Region([], []))
    for side, items in enumerate([old, new]):
        for index in left[side]:
            places[items[index]][side].append(index)
    even = (one for one in places.values() if len(one.old) == len(one.new))
    return [pair for one in even for pair in zip(*one, strict=True)]


def align(
    old: Sequence[str],
    new: Sequence[str],
    leads: tuple[Sequence[str], Sequence[str]] | None = None,
) -> list[Region]:
    """Put every text into one region. `leads` are the markup before each paragraph.

    Regions are in order, except that paragraphs which have moved come last.
    """
    regions, moved = [Region([*range(len(old))], [*range(len(new))])], []
    if len(old) <= 1 and len(new) <= 1:  # as with most paragraphs' sentences
        return regions if old or new else []
    if leads:
        regions = _split(
            regions,
            _among(matches, [*zip(leads[0], old, strict=True)], [*zip(leads[1], new, strict=True)]),
        )
    regions = _split(regions, _among(matches, old, new))
    if leads:
        changed = [one for one in regions if not _is_same(one, old, new)]
        left = Region(
            [i for one in changed for i in one.old], [j for one in changed for j in one.new]
        )
        moved = moves(old, new, left)
        gone, come = {i for i, _ in moved}, {j for _, j in moved}
        regions = [
            Region([i for i in one.old if i not in gone], [j for j in one.new if j not in come])
            for one in regions
        ]
    regions = _split(regions, _among(_similar, old, new))
    if leads:  # such as a subtitle's timing
        regions = _split(regions, _among(_by_unique_leads, *leads))
    regions = _split(regions, _among(_by_position, old, new))
    return [*(one for one in regions if one.old or one.new), *(Region([i], [j]) for i, j in moved)]


def with_neighbours(
    regions: Iterable[Region], old: Sequence[str], new: Sequence[str]
) -> list[Region]:
    """Join an added or removed text to a changed neighbour that it seems to be a part of."""

    def mismatch(one: Region) -> int:
        return abs(sum(len(old[i]) for i in one.old) - sum(len(new[j]) for j in one.new))

    joined: list[Region] = []
    for region in regions:
        last = joined[-1] if joined else region
        whole = Region(last.old + region.old, last.new + region.new)
        changed = [one for one in (last, region) if one.old and one.new]
        is_part = (
            len(changed) == 1 and last is not region and mismatch(whole) < mismatch(changed[0])
        )
        if is_part and not _is_same(changed[0], old, new):
            joined[-1] = whole
        else:
            joined.append(region)
    return joined


def text_moves(regions: Sequence[Region], old: Sequence[str], new: Sequence[str]) -> IndexPairs:
    """Return the pairs of regions of which one has gained text that the other has lost."""
    changed = {index: one for index, one in enumerate(regions) if not _is_same(one, old, new)}
    if len(changed) < 2:
        return []
    sides = {
        index: (_phrases(old[i] for i in one.old), _phrases(new[j] for j in one.new))
        for index, one in changed.items()
    }
    gained_by = defaultdict(list)
    for index, (before, after) in sides.items():
        for phrase in after - before:
            gained_by[phrase].append(index)
    found = []
    for index, (before, after) in sides.items():
        takers = Counter(gained_by[one][0] for one in before - after if len(gained_by[one]) == 1)
        for taker, count in takers.items():
            if count >= _MOVED_PHRASES or 2 * count > min(len(before), len(sides[taker][1])):
                found.append((min(index, taker), max(index, taker)))
    return found


def _is_same(region: Region, old: Sequence[str], new: Sequence[str]) -> bool:
    before, after = "".join(old[i] for i in region.old), "".join(new[j] for j in region.new)
    return before.replace(" ", "") == after.replace(" ", "")


def _phrases(texts: Iterable[str]) -> set[tuple[str, ...]]:
    padded = (["", *words_of(text), ""] for text in texts)
    return {tuple(words[at : at + 3]) for words in padded for at in range(len(words) - 2)}


def _split(regions: Iterable[Region], pair: Callable[[Region], IndexPairs]) -> list[Region]:
    """Cut each region at the rising pairs that are found within it."""
    parts = []
    for region in regions:
        start = new_start = 0
        can_split = region.old and region.new and not region.is_pair
        pairs = pair(region) if can_split else []
        for i, j in pairs:
            if start < i or new_start < j:
                parts.append(Region(region.old[start:i], region.new[new_start:j]))
            parts.append(Region([region.old[i]], [region.new[j]]))
            start, new_start = i + 1, j + 1
        if start < len(region.old) or new_start < len(region.new):
            parts.append(Region(region.old[start:], region.new[new_start:]))
    return parts


def _among(
    pair: Callable[..., IndexPairs], old: Sequence[Hashable], new: Sequence[Hashable]
) -> Callable[[Region], IndexPairs]:
    return lambda region: pair([old[i] for i in region.old], [new[j] for j in region.new])


def _similar(old: Sequence[str], new: Sequence[str]) -> IndexPairs:
    """Pair each text with its likeliest version, unless another text is likelier for that."""
    new_words, gained = list(map(words_of, new)), len(new) - len(old)
    band = min(_BAND[0] + abs(gained), _BAND[1])
    best: dict[int, tuple[float, int]] = {}
    for i, words in enumerate(map(words_of, old)):
        middle = i * len(new) // len(old)
        scores = {
            j: max(
                Indel.normalized_similarity(words, new_words[j]),
                Indel.normalized_similarity(old[i], new[j]) - _CHANCE_SIMILARITY,
            )
            - _OUT_OF_PLACE * (not min(0, gained) <= j - i <= max(0, gained))
            for j in range(max(middle - band, 0), min(middle + band + 1, len(new)))
        }
        j = max(scores, key=scores.__getitem__)
        if scores[j] >= _MIN_SIMILARITY and scores[j] > best.get(j, (0, 0))[0]:
            best[j] = scores[j], i
    return _longest_increasing(sorted((i, j) for j, (_, i) in best.items()))


def _by_unique_leads(old: Sequence[str], new: Sequence[str]) -> IndexPairs:
    return _longest_increasing(
        [(i, j) for i, j in _unique_pairs(old, new) if len(words_of(old[i])) > 2]
    )


def _by_position(old: Sequence[str], new: Sequence[str]) -> IndexPairs:
    """Pair as many texts as there were, unless one has become twice or half as long."""
    if len(old) != len(new):
        return []
    lengths = (
        sorted(len(words_of(text)) + 3 for text in pair) for pair in zip(old, new, strict=True)
    )
    return [] if any(b > 2 * a for a, b in lengths) else [(i, i) for i in range(len(old))]


def _unique_pairs(old: Sequence[Hashable], new: Sequence[Hashable]) -> IndexPairs:
    old_counts, new_counts = Counter(old), Counter(new)
    places = {item: j for j, item in enumerate(new)}
    return [
        (i, places[one]) for i, one in enumerate(old) if old_counts[one] == new_counts[one] == 1
    ]


def _longest_increasing(pairs: IndexPairs) -> IndexPairs:
    """Return the longest subsequence of sorted pairs whose second items increase too."""
    tops: list[int] = []
    below: list[int] = []
    for index, (_, j) in enumerate(pairs):
        pile = bisect_left(tops, j, key=lambda top: pairs[top][1])
        below.append(tops[pile - 1] if pile else -1)
        tops[pile : pile + 1] = [index]
    chosen, index = [], tops[-1] if tops else -1
    while index >= 0:
        chosen.append(pairs[index])
        index = below[index]
    return chosen[::-1]
