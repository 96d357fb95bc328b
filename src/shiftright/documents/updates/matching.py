"""Finds an old draft's units in a new one: sentences by their source, and markup by its text.

This is Heckel's diff, which follows text that has moved. What occurs once in both is a match, and
so are a match's equal neighbours.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby

from shiftright.documents.updates.cutting import squeezed
from shiftright.documents.updates.drafts import Draft, Kind, unwrapped

_ROUNDS = 3  # after one, a repeated sentence may be the only one left


def keys_of(draft: Draft) -> list[Hashable]:
    """Two units with one key can take the same correction."""
    pieces: defaultdict[tuple[int, ...], list[str]] = defaultdict(list)
    places = []
    for unit in draft.units:
        places.append(len(pieces[unit.sentences]))
        pieces[unit.sentences] += [squeezed(unit.text)] if unit.is_prose else []
    keys: list[Hashable] = []
    for index, (unit, place) in enumerate(zip(draft.units, places, strict=True)):
        if not unit.is_prose:
            keys.append("" if unit.is_space else unit.text)
            continue
        source, own = unwrapped(draft.source(index, index + 1)), pieces[unit.sentences]
        translations = (squeezed(draft.sentences[n].translation) for n in unit.sentences)
        # A sentence that was not found in its paragraph has the markup around it in its unit.
        is_bare = "".join(own) == "".join(translations)
        keys.append((source, place, len(own), *([] if is_bare else own)))
    return keys


def match_units(
    old: Draft, new: Draft, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable], step: int
) -> dict[int, int]:
    """Neighbours are tried forwards first if `step` is 1, and backwards first if it is -1.

    The two give different matches only where a repeated unit could be either of two.
    """
    old_prose, new_prose = ([i for i, u in enumerate(d.units) if u.is_prose] for d in (old, new))
    sentences = _Matches(len(old_prose), len(new_prose), step)
    sentences.grow(list(_in_paragraphs(old, old_keys)), list(_in_paragraphs(new, new_keys)))
    bare = [old_keys[i] for i in old_prose], [new_keys[i] for i in new_prose]
    sentences.grow(*bare)
    sentences.pair_in_order(*bare)

    units = _Matches(len(old.units), len(new.units), step)
    for before, after in sentences.within().items():
        units.add(old_prose[before], new_prose[after])
    # As neighbours, any two sentences that are left are one that changed. Markup has its match
    # beyond them.
    old_markup, new_markup = (
        [key if isinstance(key, str) else None for key in keys] for keys in (old_keys, new_keys)
    )
    units.extend(old_markup, new_markup)
    units.grow(old_markup, new_markup)
    return {i: j for i, j in units.within().items() if old_keys[i] == new_keys[j]}


def _in_paragraphs(draft: Draft, keys: Sequence[Hashable]) -> Iterator[Hashable]:
    """Each sentence's key, with the rest of its paragraph."""
    indexes = range(len(keys))
    for _, run in groupby(indexes, key=lambda index: draft.units[index].kind is Kind.BETWEEN):
        own = tuple(keys[index] for index in run if draft.units[index].is_prose)
        paragraph = hash(own)
        yield from ((paragraph, key) for key in own)


class _Matches:
    def __init__(self, old_count: int, new_count: int, step: int) -> None:
        self._counts, self._step = (old_count, new_count), step
        self._pairs = {-1: -1, old_count: new_count}  # the two ends
        self._taken = {-1, new_count}

    def within(self) -> dict[int, int]:
        return {old: new for old, new in self._pairs.items() if 0 <= old < self._counts[0]}

    def add(self, old: int, new: int) -> None:
        self._pairs[old] = new
        self._taken.add(new)

    def grow(self, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> None:
        for _ in range(_ROUNDS):
            for key, old, new in self._left(old_keys, new_keys):
                if len(old) == len(new) == 1 and _is_telling(key):
                    self.add(old[0], new[0])
            self.extend(old_keys, new_keys)

    def extend(self, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> None:
        for step in self._step, -self._step:
            for old, new in sorted(self._pairs.items())[::step]:
                while self._are_free(old := old + step, new := new + step):
                    if old_keys[old] != new_keys[new]:
                        break
                    self.add(old, new)

    def pair_in_order(self, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> None:
        """Repeated sentences whose neighbours have all changed, if none has come or gone."""
        for _, old, new in self._left(old_keys, new_keys):
            for pair in zip(old, new, strict=True) if len(old) == len(new) else ():
                self.add(*pair)

    def _are_free(self, old: int, new: int) -> bool:
        is_within = 0 <= old < self._counts[0] and 0 <= new < self._counts[1]
        return is_within and old not in self._pairs and new not in self._taken

    def _left(
        self, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]
    ) -> list[tuple[Hashable, list[int], list[int]]]:
        places: defaultdict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (keys, matched) in enumerate([(old_keys, self._pairs), (new_keys, self._taken)]):
            for index, key in enumerate(keys):
                if index not in matched:
                    places[key][side].append(index)
        return [(key, old, new) for key, (old, new) in places.items()]


def _is_telling(key: Hashable) -> bool:
    """A blank line or a bullet says nothing of where it came from."""
    return any(map(str.isalnum, key)) if isinstance(key, str) else key is not None
