"""Several beam searches that are kept apart, for outputs that really differ."""

from collections import Counter
from collections.abc import Sequence

from shiftright.decoding.beam import Beams
from shiftright.decoding.queries import Answer, Query
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import Outcome


class DiverseBeams(Beams):
    """Penalises tokens that earlier groups chose in the same step (Vijayakumar et al., 2016)."""

    def __init__(self, space: SearchSpace, width: int, earlier: Sequence["DiverseBeams"]) -> None:
        super().__init__(space, width)
        self._earlier = list(earlier)
        self._kept = self.limit
        self.limit += len(earlier) * width * width  # the most that the penalty can push down
        self._chosen: dict[int, list[int]] = {}  # the latest step, and its tokens

    def candidates(self, step: int, answer: Answer) -> Answer:
        taken = Counter(t for group in self._earlier for t in group._chosen.get(step, ()))
        penalty = self.space.options.diversity_penalty
        penalized = [(total - penalty * taken[t], row, t, lp) for total, row, t, lp in answer]
        return sorted(penalized, key=lambda candidate: -candidate[0])[: self._kept]

    def advance(self, candidates: Answer, length: int) -> list[int]:
        parents = super().advance(candidates, length)
        last = [token for _, _, token, _ in candidates[: self.width]]  # if no beam goes on
        ends = self.space.end_tokens
        chosen = [beam.token for beam in self.running] or [t for t in last if t not in ends]
        self._chosen = {length - 1: chosen}
        return parents


class AlternativeBeams(Beams):
    """Goes on from the token of one rank at the first position after the prefix."""

    def __init__(self, space: SearchSpace, width: int, rank: int) -> None:
        super().__init__(space, width)
        self._rank = rank
        self._usual_limit = self.limit

    def query(self, step: int) -> Query:
        self.limit = self._rank + 1 if step == self.space.first_free_step else self._usual_limit
        return super().query(step)

    def candidates(self, step: int, answer: Answer) -> Answer:
        return answer[self._rank :] if step == self.space.first_free_step else answer

    def outcomes(self) -> list[Outcome]:
        return super().outcomes()[:1]
