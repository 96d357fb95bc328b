"""Sampling, one token after another. Greedy decoding is sampling at temperature 0."""

import random
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from shiftright.decoding.hypothesis import Hypothesis
from shiftright.decoding.queries import Draw, Given, Query
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import Search, Settled, Step, dead_end
from shiftright.errors import ShiftrightError


def sample(space: SearchSpace, seed: int) -> Search:
    """Draw the samples. Each has its own random stream, so none depends on their number."""
    running = list(range(space.options.num_return_sequences))
    samplers = [_Sampler(space, seed + (index << 64)) for index in running]
    samples = [Hypothesis() for _ in running]
    parents: list[int] = []
    tokens: list[int] = []
    settled: list[Settled] = []

    for step in range(space.max_steps):
        queries = [samplers[index].query(step, samples[index]) for index in running]
        lookahead = partial(samplers[0].lookahead, step, samples[0]) if len(samples) == 1 else None
        answers = yield Step(parents, tokens, queries, settled, lookahead)

        old, running, parents, tokens, settled = running, [], [], [], []
        for row, index in enumerate(old):
            if not answers[row]:
                raise dead_end()
            _, _, token, logprob = answers[row][0]
            before = samples[index]
            samples[index] = Hypothesis(before, token, logprob, before.total + logprob)
            has_ended = space.ends(samples[index])
            if space.streams:
                outcome = space.outcome(samples[index]) if has_ended else None
                settled.append(Settled(index, token, logprob, outcome))
            if not has_ended:
                running.append(index)
                parents.append(row)
                tokens.append(token)
        if not running:
            break

    return list(map(space.outcome, samples))


class _Sampler:
    """Makes one sample's queries. A step's random number is the same whenever it is asked for."""

    def __init__(self, space: SearchSpace, seed: int) -> None:
        self._space = space
        self._stream = random.Random(seed)
        self._uniforms: list[float] = []  # by step

    def query(self, step: int, before: Hypothesis) -> Query:
        space, options = self._space, self._space.options
        if step in space.forced:
            return Given([space.forced[step]])
        (processors,) = space.processors(step, [before])
        if not options.do_sample:
            return Draw(0.0, 0, 1.0, 0.0, processors)
        while len(self._uniforms) <= step:  # a forced step takes none
            is_forced = len(self._uniforms) in space.forced
            self._uniforms.append(0.0 if is_forced else self._stream.random())
        filters = options.temperature, options.top_k, options.top_p
        later_filters = options.min_p, options.typical_p, options.epsilon_cutoff
        return Draw(*filters, self._uniforms[step], processors, *later_filters)

    def lookahead(self, step: int, before: Hypothesis, draft: Sequence[int]) -> list[Query]:
        queries = []
        with suppress(ShiftrightError):  # the draft has left the grammar, so it ends there
            for later, token in zip(range(step + 1, self._space.max_steps), draft, strict=False):
                before = Hypothesis(before, token)
                queries.append(self.query(later, before))
        return queries
