"""Beam search: keep the best sequences by summed log-probability, as transformers does."""

from collections.abc import Sequence

import numpy as np

from shiftright.queries import Answer, Best, Everything, Given
from shiftright.search.beam_sampling import draw_candidates
from shiftright.search.rules import Rules
from shiftright.search.strategy import Outcome, Search, Step, dead_end


def beam_search(rules: Rules, vocabulary: int, seed: int) -> Search:
    options = rules.options
    width = options.num_beams
    # Enough candidates that `width` of them go on even if every beam could end here.
    limit = max(2, 1 + len(rules.end_tokens)) * width
    generator = np.random.default_rng(seed) if options.do_sample else None

    # The running beams, best first.
    sequences: list[tuple[int, ...]] = [()]
    logprobs: list[tuple[float, ...]] = [()]
    totals = [0.0]
    finished: list[Outcome] = []
    parents: list[int] = []
    tokens: list[int] = []

    for step in range(rules.max_steps):
        if step in rules.forced:
            forced = Given([rules.forced[step]] * len(totals))
            (candidates,) = yield Step(parents, tokens, [forced])
            candidates = _at_no_cost(candidates, totals)
        else:
            best = Best(limit, totals, rules.edits(step, sequences))
            if generator is None:
                (candidates,) = yield Step(parents, tokens, [best])
            else:
                logits = np.empty((len(totals), vocabulary), np.float32)
                yield Step(parents, tokens, [Everything(logits)])
                candidates = draw_candidates(logits, best, options, generator)

        length = step + 1
        parents, tokens, totals, next_sequences, next_logprobs = [], [], [], [], []
        for rank, (total, row, token, logprob) in enumerate(candidates):
            sequence, sequence_logprobs = (*sequences[row], token), (*logprobs[row], logprob)
            if token not in rules.end_tokens and length < rules.max_steps:
                parents.append(row)
                tokens.append(token)
                totals.append(total)
                next_sequences.append(sequence)
                next_logprobs.append(sequence_logprobs)
                if len(parents) == width:
                    break
            elif rank < width:
                score = total / length**options.length_penalty
                reason = rules.finish_reason(sequence)
                finished.append(Outcome(sequence, sequence_logprobs, score, reason))
                finished = sorted(finished, key=lambda outcome: -outcome.score)[:width]
        sequences, logprobs = next_sequences, next_logprobs

        if not totals or (len(finished) == width and _is_settled(rules, finished, totals, length)):
            break

    if not finished:
        raise dead_end()
    return finished[: options.num_return_sequences]


def _at_no_cost(candidates: Answer, totals: Sequence[float]) -> Answer:
    """A forced token adds nothing to its beam's total."""
    return [(totals[row], row, token, logprob) for _, row, token, logprob in candidates]


def _is_settled(rules: Rules, finished: list[Outcome], totals: list[float], length: int) -> bool:
    """Whether to stop with a full pool, because no running beam is expected to enter it."""
    options = rules.options
    if options.early_stopping is True:
        return True
    if options.early_stopping == "never" and options.length_penalty > 0:
        length = rules.max_steps
    return bool(totals[0] / length**options.length_penalty <= finished[-1].score)
