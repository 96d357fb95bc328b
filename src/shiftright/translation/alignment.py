"""Asks the model which words of its translation come from which words of the source."""

from collections.abc import Sequence

from shiftright.engine.jobs import Scoring
from shiftright.generator import Generator


def evidence(
    generator: Generator, token_ids: Sequence[int], inside: str, outside: str
) -> list[float]:
    """Per character of the translation: log P(token | inside) - log P(token | outside)."""
    given_inside, given_outside = logprobs(generator, [inside, outside], token_ids)
    weights: list[float] = []
    for count, (one, other) in enumerate(zip(given_inside, given_outside, strict=True), 1):
        end = len(" ".join(generator.tokenizer.decode(token_ids[:count]).split()))
        if end > len(weights):  # a token's weight lies on its last character
            weights += [0.0] * (end - len(weights) - 1) + [one - other]
    return weights


def logprobs(
    generator: Generator, sources: Sequence[str], token_ids: Sequence[int]
) -> list[list[float]]:
    """Of the same output tokens under each source, by teacher forcing."""
    jobs = [
        Scoring(job.source, [*job.prompt, *token_ids[:-1]], list(token_ids))
        for job in (generator.prepare(source, "A sentence") for source in sources)
    ]
    generator.scheduler.run(jobs)
    return [job.logprobs for job in jobs]
