"""Beam search whose output must contain given phrases, after Post and Vilar (2018).

Hypotheses that hold all the phrases fill one beam. Those that still lack some fill a second, wider
one, because the opening that suits a phrase may look poor until the phrase arrives. A phrase is
often improbable, so totals alone would favour whoever puts it off. The second beam is therefore
ranked by total plus an estimate of what the missing phrases will cost. Neither grows with the
phrases.
"""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftright.decoding.answers import best_candidates
from shiftright.decoding.constraints import Tokens
from shiftright.decoding.dense_beams import DenseBeams
from shiftright.decoding.hypothesis import Hypothesis
from shiftright.decoding.queries import Answer, Scores
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import Outcome

_SLACK = 1.25  # how much longer than expected a text may turn out
_DISCOUNT = 0.75  # on a phrase's lowest cost so far, since its best place may be still to come
_PHRASES_TRIED = 8  # per row and step, which bounds the work when there are hundreds


def incomplete_width(num_beams: int) -> int:
    """How many hypotheses that lack a phrase are kept, beside `num_beams` that hold them all."""
    return max(num_beams, min(3 * num_beams, 24))


class Coverage(NamedTuple):
    missing: frozenset[int]  # indices of phrases
    begun: Tokens = ()  # the last tokens, as far as they begin a missing phrase
    just_met: frozenset[int] = frozenset()

    def after(self, token: int, phrases: Sequence[Tokens]) -> "Coverage":
        tail = (*self.begun, token)
        met = frozenset(
            i for i in self.missing if phrases[i] and tail[-len(phrases[i]) :] == phrases[i]
        )
        missing = self.missing - met
        while tail and not any(phrases[i][: len(tail)] == tail for i in missing):
            tail = tail[1:]
        return Coverage(missing, tail, met)

    def wanted(self, phrases: Sequence[Tokens]) -> set[int]:
        """Return the tokens that would carry a missing phrase forward."""
        count = len(self.begun)
        return {phrases[i][count] for i in self.missing if phrases[i][:count] == self.begun}

    def tokens_left(self, phrases: Sequence[Tokens]) -> int:
        return sum(len(phrases[i]) for i in self.missing) - len(self.begun)


class PhraseCosts:
    """The best log-probability that each token of each phrase has had so far, in any hypothesis."""

    def __init__(self, phrases: Sequence[Tokens]) -> None:
        self._phrases = phrases
        self._best: list[dict[int, float]] = [{} for _ in phrases]  # by position in the phrase

    def observe(self, coverage: Coverage, scores: Scores) -> None:
        """Update the costs from the next token's scores, after a hypothesis with this coverage."""
        count = len(coverage.begun)
        for index in coverage.missing:
            phrase, best = self._phrases[index], self._best[index]
            for position in {0, count} if phrase[:count] == coverage.begun else {0}:
                score = float(scores[phrase[position]])
                if score > best.get(position, -np.inf):
                    best[position] = score

    def remaining_cost(self, coverage: Coverage) -> float:
        """Return what the phrase tokens still to be written would add to a total, at their best."""
        count = len(coverage.begun)
        whole = sum(sum(self._best[index].values()) for index in coverage.missing)
        written = [
            sum(self._best[index].get(position, 0) for position in range(count))
            for index in coverage.missing
            if self._phrases[index][:count] == coverage.begun
        ]
        return whole - min(written, default=0)


class Extension(NamedTuple):
    row: int  # of its parent
    beam: Hypothesis
    coverage: Coverage
    tokens_left: int
    estimate: float  # of its total once it holds every phrase


class PhraseBeams(DenseBeams):
    """Beam search with required phrases. An empty one cannot be spelled, and is always missing."""

    def __init__(self, space: SearchSpace, vocabulary: int) -> None:
        super().__init__(space, vocabulary)
        self._phrases = space.phrases
        self._costs = PhraseCosts(self._phrases)
        self._incomplete_width = incomplete_width(self.width)
        self._start = Coverage(frozenset(i for i, phrase in enumerate(self._phrases) if phrase))
        self._coverage = [self._start]
        self._missing: dict[Hypothesis, frozenset[int]] = {}  # of the finished
        self._stops_early = space.options.early_stopping != "never"
        self._natural_ends = 0
        self._best_would_end = False
        self._last_step = space.max_steps  # worth taking once a hypothesis is complete

    def choose(self, scores: Scores, logprobs: Scores) -> Answer:
        ends = list(self.space.end_tokens)
        would_end = []
        for row, coverage in enumerate(self._coverage):
            self._keep_words_whole(coverage, scores[row])
            self._costs.observe(coverage, scores[row])
            would_end.append(scores[row].argmax() in ends)
            if coverage.missing:
                scores[row, ends] = -np.inf
            scores[row] += self.running[row].total
        self._note_natural_ends(would_end)
        candidates = [
            (float(scores[pair]), *pair, float(logprobs[pair]))
            for pair in sorted(self._candidate_pairs(scores))
            if scores[pair] > -np.inf
        ]
        return sorted(candidates, key=lambda candidate: -candidate[0])

    def advance(self, candidates: Answer, length: int) -> list[int]:
        extensions = []
        result = self._worst_result()
        cost = self._costs.remaining_cost(self._start) if self._stops_early else 0
        ranks: Counter[int] = Counter()  # among those with as many tokens to go
        for total, row, token, logprob in candidates:
            beam = Hypothesis(self.running[row], token, logprob, total)
            coverage = self._coverage[row].after(token, self._phrases)
            tokens_left = coverage.tokens_left(self._phrases)
            if length < self.space.max_steps and not self.space.ends(beam):
                estimate = total + _DISCOUNT * self._costs.remaining_cost(coverage)
                candidate = Extension(row, beam, coverage, tokens_left, estimate)
                if result is None or self._could_beat(result, candidate, length, cost):
                    extensions.append(candidate)
            elif ranks[tokens_left] < self.width and (
                result is None or self._beats(result, total, length, cost)
            ):
                self._finish(beam, length, coverage.missing)
            ranks[tokens_left] += 1

        complete = [one for one in extensions if not one.coverage.missing]
        incomplete = [one for one in extensions if one.coverage.missing]
        kept = complete[: self.width] + self._best_incomplete(incomplete, length)
        kept.sort(key=lambda one: -one.beam.total)
        self.running = self.computed = [one.beam for one in kept]
        self._coverage = [one.coverage for one in kept]
        return [one.row for one in kept]

    def outcomes(self) -> list[Outcome]:
        unspellable = {i for i, phrase in enumerate(self._phrases) if not phrase}
        return [
            self.space.outcome(beam)._replace(
                missing_phrases=sorted(self._missing[beam] | unspellable)
            )
            for _, beam in self.finished
        ]

    def _finish(self, beam: Hypothesis, length: int, missing: frozenset[int]) -> None:
        self._missing[beam] = missing
        pool = [*self.finished, (self.space.score(beam.total, length), beam)]
        pool.sort(key=lambda entry: (len(self._missing[entry[1]]), -entry[0]))
        self.finished = pool[: self.width]

    def _keep_words_whole(self, coverage: Coverage, scores: Scores) -> None:
        """Bans the tokens that would make a longer word of a phrase that has just ended."""
        constraints = self.space.constraints
        if (
            coverage.just_met - constraints.open_phrases
            and constraints.may_follow_phrase is not None
        ):
            extends_phrase = ~constraints.may_follow_phrase
            extends_phrase[list(coverage.wanted(self._phrases))] &= not coverage.begun
            scores[extends_phrase] = -np.inf

    def _note_natural_ends(self, would_end: Sequence[bool]) -> None:
        """Limit the length to the text's natural end plus the phrases. More would be padding.

        One hypothesis may be unusually short, so the limit is loose until a beam's worth agree.
        """
        self._natural_ends += sum(would_end[: self.width])
        self._best_would_end |= would_end[0]
        if self._best_would_end:
            slack = _SLACK if self._natural_ends >= self.width else 2
            length = len(self.running[0].tokens) + sum(map(len, self._phrases))
            self._last_step = min(self._last_step, round(slack * length))

    def _candidate_pairs(self, totals: Scores) -> set[tuple[int, int]]:
        """Return (row, token) pairs: the best for each beam, and those that advance a phrase."""
        pairs: set[tuple[int, int]] = set()
        for row, coverage in enumerate(self._coverage):
            wanted = coverage.wanted(self._phrases)
            beginnings = {self._phrases[index][0] for index in coverage.missing} - wanted
            tokens = [int(totals[row].argmax())]
            for choices in wanted, beginnings:
                tokens += heapq.nlargest(_PHRASES_TRIED, sorted(choices), key=totals[row].item)
            pairs.update((row, token) for token in tokens)

        per_beam = self.limit // self.width
        for lacks_phrases, width in (False, self.width), (True, self._incomplete_width):
            rows = [row for row, p in enumerate(self._coverage) if bool(p.missing) == lacks_phrases]
            # Most tokens break off a phrase that was begun, so all of it is still to come.
            remaining_cost = [
                self._costs.remaining_cost(Coverage(self._coverage[row].missing)) for row in rows
            ]
            estimates = totals[rows] + _DISCOUNT * np.array(remaining_cost)[:, None]
            best = best_candidates(estimates, estimates, per_beam * width)
            pairs.update((rows[index], token) for _, index, token, _ in best)
        return pairs

    def _worst_result(self) -> Hypothesis | None:
        """Return the worst hypothesis that would be returned, once enough hold every phrase."""
        wanted = self.space.options.num_return_sequences
        complete = [beam for _, beam in self.finished if not self._missing[beam]]
        return complete[wanted - 1] if len(complete) >= wanted else None

    def _beats(self, result: Hypothesis, total: float, length: int, cost: float) -> bool:
        """Return whether a total beats the result. A score is a mean, so padding dilutes `cost`.

        That cost, which every result has to pay, is therefore left out on both sides.
        """
        score = self.space.score
        return score(total - cost, length) > score(result.total - cost, len(result.tokens))

    def _could_beat(
        self, result: Hypothesis, candidate: Extension, length: int, cost: float
    ) -> bool:
        """Return whether a candidate could beat the result, if the rest of it were certain."""
        longest = self.space.max_steps
        if self._stops_early:
            if length >= self._last_step:
                return False
            longest = math.ceil(_SLACK * (length + candidate.tokens_left))
        if self.space.options.length_penalty > 0:
            length = longest
        # It may yet find a place where its missing phrases cost nothing.
        cost = 0 if candidate.coverage.missing else cost
        return self._beats(result, candidate.beam.total, length, cost)

    def _best_incomplete(self, candidates: list[Extension], length: int) -> list[Extension]:
        """Keep the best by their estimates. These are rough, so each stage's best goes first."""
        steps_left = self.space.max_steps - length
        ranked = sorted(candidates, key=lambda one: (one.tokens_left > steps_left, -one.estimate))
        stages: dict[tuple[frozenset[int], Tokens], Extension] = {}
        for one in ranked:
            stages.setdefault((one.coverage.missing, one.coverage.begun), one)
        leaders = list(stages.values())[: self._incomplete_width // 2]
        # Keeping the one with the fewest tokens to go ensures that some hypothesis gets there.
        nearest = heapq.nsmallest(1, ranked, key=lambda one: one.tokens_left)
        return list(dict.fromkeys(nearest + leaders + ranked))[: self._incomplete_width]
