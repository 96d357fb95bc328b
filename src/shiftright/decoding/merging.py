"""A beam search that does not compute the hypotheses that can no longer win.

Two hypotheses that end in the same two tokens nearly always go on alike. So the worse one follows
the better one at a fixed distance: it takes the same tokens, and needs no row of its own. It still
holds its place in the beam, so that no weaker hypothesis moves up and has to be computed instead.
A hypothesis that is far behind follows the best one in the same way.
"""

from operator import itemgetter

from shiftright.decoding.beam import Beams
from shiftright.decoding.hypothesis import Hypothesis
from shiftright.decoding.queries import Answer
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import Outcome

# In summed log-probability. At 2, a beam that leads into a dead end now and then has no rival left.
FAR_BEHIND = 3.0

_total = itemgetter(0)


class MergingBeams(Beams):
    """Merges hypotheses that end alike. In `running`, those with a row come first, in row order."""

    def __init__(self, space: SearchSpace, width: int) -> None:
        super().__init__(space, width)
        self._row_of = [0]  # for each running hypothesis: its own row, or the one that it follows
        self._followers: set[Hypothesis] = set()  # the tokens after them are not their own

    @property
    def leaders(self) -> list[Hypothesis]:
        return [self.computed[row] for row in self._row_of]

    def spread(self, answer: Answer) -> Answer:
        running, followed = self.running, []
        for index in range(len(self.computed), len(running)):
            leader = self._row_of[index]
            distance = running[index].total - running[leader].total
            for total, row, token, logprob in answer:
                if row == leader:
                    followed.append((total + distance, index, token, logprob))
        return sorted(answer + followed, key=_total, reverse=True) if followed else answer

    def advance(self, candidates: Answer, length: int) -> list[int]:
        old, row_of = self.computed, self._row_of
        computed: list[Hypothesis] = []
        followers, followed_rows, parent_rows = [], [], []
        rows: dict[tuple[int, int], int] = {}  # by the last two tokens
        for parent, beam in zip(super().advance(candidates, length), self.running, strict=True):
            ending = old[row_of[parent]].token, beam.token
            if ending in rows:
                followers.append(beam)
                followed_rows.append(rows[ending])
            elif beam.total < self.running[0].total - FAR_BEHIND:
                followers.append(beam)
                followed_rows.append(0)
            else:
                rows[ending] = len(computed)
                computed.append(beam)
                parent_rows.append(row_of[parent])
        self.computed, self.running = computed, computed + followers
        self._followers.update(followers)
        self._row_of = [*rows.values(), *followed_rows]
        return parent_rows

    def outcomes(self) -> list[Outcome]:
        """Return only what the model itself wrote, which the best result always is."""
        own = (beam for _, beam in self.finished if self._followers.isdisjoint(beam.lineage()))
        return list(map(self.space.outcome, own))
