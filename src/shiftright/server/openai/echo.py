"""The log-probabilities of a prompt's own tokens, which evaluation tools ask for with `echo`."""

from collections.abc import Sequence

from shiftright.engine.batching import BatchBuilder
from shiftright.engine.jobs import Scoring
from shiftright.queries import Answer, Best, Query, row_count
from shiftright.results import Result


class _Ranking(Scoring):
    """Reads the same tokens, and asks for the likeliest ones at each position instead."""

    def __init__(self, prompt: Sequence[int], count: int) -> None:
        super().__init__([], prompt[:-1], list(prompt[1:]))
        self._count = count
        self.tops: list[list[tuple[int, float]]] = [[] for _ in self.labels]

    def feed(self, batch: BatchBuilder, room: int) -> Sequence[Query]:
        return [Best(self._count, [0.0])] * sum(map(row_count, super().feed(batch, room)))

    def advance(self, answers: Sequence[Answer]) -> None:
        self.tops[self._asked] = [[(token, p) for *_, token, p in answer] for answer in answers]
        self.done = self._position == len(self.prompt)


class PromptScores:
    """Run `jobs`, then read `result`. The first token follows nothing, so it is left out."""

    def __init__(self, prompt: Sequence[int], top_logprobs: int) -> None:
        self._scoring = Scoring([], prompt[:-1], list(prompt[1:]))
        self._ranking = _Ranking(prompt, top_logprobs)
        self.jobs = [self._scoring, self._ranking][: 1 + bool(top_logprobs)] * (len(prompt) > 1)

    @property
    def result(self) -> Result:
        labels, logprobs = self._scoring.labels, self._scoring.logprobs
        return Result("", labels, logprobs, 0.0, "length", top_logprobs=self._ranking.tops)
