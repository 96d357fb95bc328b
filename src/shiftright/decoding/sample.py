"""Sampling, one token after another. Greedy decoding is sampling at temperature 0."""

import random

from shiftright.decoding.hypothesis import Hypothesis
from shiftright.decoding.queries import Draw, Given, Query
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import Search, Step, dead_end


def sample(space: SearchSpace, seed: int) -> Search:
    """Each sample has its own random stream, so the first is the same however many follow."""
    options = space.options
    temperature, top_k, top_p, min_p, typical_p = (
        (options.temperature, options.top_k, options.top_p, options.min_p, options.typical_p)
        if options.do_sample
        else (0.0, 0, 1.0, 0.0, 1.0)
    )
    running = list(range(options.num_return_sequences))
    streams = [random.Random(seed + (index << 64)) for index in running]
    samples = [Hypothesis() for _ in running]
    parents: list[int] = []
    tokens: list[int] = []

    for step in range(space.max_steps):
        queries: list[Query]
        if step in space.forced:
            queries = [Given([space.forced[step]])] * len(running)
        else:
            processors = space.processors(step, [samples[index] for index in running])
            queries = [
                Draw(
                    temperature,
                    top_k,
                    top_p,
                    streams[index].random(),
                    row_processors,
                    min_p,
                    typical_p,
                )
                for index, row_processors in zip(running, processors, strict=True)
            ]
        answers = yield Step(parents, tokens, queries, samples[0].tokens if space.streams else ())

        old, running, parents, tokens = running, [], [], []
        for row, index in enumerate(old):
            if not answers[row]:
                raise dead_end()
            _, _, token, logprob = answers[row][0]
            before = samples[index]
            samples[index] = Hypothesis(before, token, logprob, before.total + logprob)
            if not space.ends(samples[index]):
                running.append(index)
                parents.append(row)
                tokens.append(token)
        if not running:
            break

    return list(map(space.outcome, samples))
