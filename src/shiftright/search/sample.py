"""Sampling, one token after another. Greedy decoding is sampling at temperature 0."""

import random
from dataclasses import dataclass, field

from shiftright.queries import Draw, Given, Query
from shiftright.search.rules import Rules
from shiftright.search.strategy import Outcome, Search, Step, dead_end


@dataclass
class _Sample:
    stream: random.Random
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)


def sample(rules: Rules, seed: int) -> Search:
    """Each sample has its own random stream, so the first is the same however many follow."""
    options = rules.options
    filters = (options.temperature, options.top_k, options.top_p)
    filters = filters if options.do_sample else (0.0, 0, 1.0)
    samples = [
        _Sample(random.Random(seed + (index << 64)))
        for index in range(options.num_return_sequences)
    ]
    running = samples
    parents: list[int] = []
    tokens: list[int] = []

    for step in range(rules.max_steps):
        queries: list[Query]
        if step in rules.forced:
            queries = [Given([rules.forced[step]])] * len(running)
        else:
            edits = rules.edits(step, [one.tokens for one in running])
            queries = [
                Draw(*filters, one.stream.random(), edit)
                for one, edit in zip(running, edits, strict=True)
            ]
        answers = yield Step(parents, tokens, queries)

        for one, answer in zip(running, answers, strict=True):
            if not answer:
                raise dead_end()
            _, _, token, logprob = answer[0]
            one.tokens.append(token)
            one.logprobs.append(logprob)
        parents = [i for i, one in enumerate(running) if one.tokens[-1] not in rules.end_tokens]
        running = [running[i] for i in parents]
        tokens = [one.tokens[-1] for one in running]
        if not running:
            break

    return [
        Outcome(
            one.tokens,
            one.logprobs,
            sum(one.logprobs) / len(one.tokens) ** options.length_penalty,
            rules.finish_reason(one.tokens),
        )
        for one in samples
    ]
