"""Beam search whose output must contain given terms, after Post and Vilar (2018).

Hypotheses are put in banks by how many of the terms' tokens they hold, and the banks share one
beam. So the model computes the same number of rows however many terms there are.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shiftright.queries import Answer, Scores
from shiftright.search.answers import best_candidates
from shiftright.search.constraints import Tokens
from shiftright.search.dense_beams import DenseBeams
from shiftright.search.hypothesis import Hypothesis
from shiftright.search.rules import Rules
from shiftright.search.strategy import Outcome

_SLACK = 1.25


class Progress(NamedTuple):
    missing: frozenset[int]  # indices of terms
    begun: Tokens = ()  # the last tokens, as far as they begin a missing term
    just_met: frozenset[int] = frozenset()

    def after(self, token: int, terms: Sequence[Tokens]) -> "Progress":
        tail = (*self.begun, token)
        met = frozenset(i for i in self.missing if terms[i] and tail[-len(terms[i]) :] == terms[i])
        missing = self.missing - met
        while tail and not any(terms[i][: len(tail)] == tail for i in missing):
            tail = tail[1:]
        return Progress(missing, tail, met)

    def wanted(self, terms: Sequence[Tokens]) -> set[int]:
        """The tokens that would carry a missing term forward."""
        count = len(self.begun)
        return {terms[i][count] for i in self.missing if terms[i][:count] == self.begun}

    def tokens_to_go(self, terms: Sequence[Tokens]) -> int:
        return sum(len(terms[i]) for i in self.missing) - len(self.begun)


class TermBeams(DenseBeams):
    """An empty term stands for one that the vocabulary cannot spell. It is always missing."""

    def __init__(self, rules: Rules, vocabulary: int) -> None:
        super().__init__(rules, vocabulary)
        self._terms = rules.terms
        self._progress = [Progress(frozenset(i for i, term in enumerate(self._terms) if term))]
        self._missing: dict[Hypothesis, frozenset[int]] = {}  # of the finished
        self._last_step = rules.max_steps  # worth taking once a hypothesis is complete

    def choose(self, scores: Scores, logprobs: Scores) -> Answer:
        constraints, ends = self.rules.constraints, list(self.rules.end_tokens)
        pairs: set[tuple[int, int]] = set()
        out_of_words = []
        for row, progress in enumerate(self._progress):
            if (
                progress.just_met - constraints.open_terms
                and constraints.may_follow_term is not None
            ):
                extends_term = ~constraints.may_follow_term
                extends_term[list(progress.wanted(self._terms))] &= not progress.begun
                scores[row, extends_term] = -np.inf
            if progress.missing:
                if scores[row].argmax() in ends:
                    out_of_words.append(row)
                scores[row, ends] = -np.inf
            scores[row] += self.running[row].total
        if out_of_words[:1] == [0]:
            # Far past the text's natural end, only loops still improve their average score.
            length = len(self.running[0].tokens) + sum(map(len, self._terms))
            self._last_step = min(self._last_step, round(_SLACK * length))
        # A beam that would end here could only tack its terms on, so it makes way for others.
        if len(out_of_words) < len(self.running):
            scores[out_of_words] = -np.inf
        for row, progress in enumerate(self._progress):
            tokens = {int(scores[row].argmax()), *progress.wanted(self._terms)}
            pairs |= {(row, token) for token in tokens if scores[row, token] > -np.inf}
        pairs |= {
            (row, token) for _, row, token, _ in best_candidates(scores, logprobs, self.limit)
        }
        candidates = [(float(scores[p]), *p, float(logprobs[p])) for p in sorted(pairs)]
        return sorted(candidates, key=lambda candidate: -candidate[0])

    def advance(self, candidates: Answer, length: int) -> list[int]:
        going_on = []
        bank_sizes: Counter[int] = Counter()
        for total, row, token, logprob in candidates:
            beam = Hypothesis(self.running[row], token, logprob, total)
            progress = self._progress[row].after(token, self._terms)
            bank = progress.tokens_to_go(self._terms)
            if length < self.rules.max_steps and not self.rules.ends(beam):
                going_on.append((bank_sizes[bank], bank, row, beam, progress))
            elif bank_sizes[bank] < self.width:
                self._finish(beam, length, progress.missing)
            bank_sizes[bank] += 1

        # The best of the foremost bank, then each bank's best, then each one's second, and so on.
        foremost = min(going_on, key=lambda entry: entry[1], default=None)
        going_on.sort(key=lambda entry: (entry is not foremost, entry[0]))
        kept = sorted(going_on[: self.width], key=lambda entry: -entry[3].total)
        self.running = [beam for _, _, _, beam, _ in kept]
        self._progress = [progress for *_, progress in kept]
        if self.running and self._is_over(length):
            self.running, kept = [], []
        return [row for _, _, row, _, _ in kept]

    def outcomes(self) -> list[Outcome]:
        unspellable = {i for i, term in enumerate(self._terms) if not term}
        return [
            self.rules.outcome(beam)._replace(
                missing_terms=sorted(self._missing[beam] | unspellable)
            )
            for _, beam in self.finished
        ]

    def _finish(self, beam: Hypothesis, length: int, missing: frozenset[int]) -> None:
        self._missing[beam] = missing
        pool = [*self.finished, (self.rules.score(beam.total, length), beam)]
        pool.sort(key=lambda entry: (len(self._missing[entry[1]]), -entry[0]))
        self.finished = pool[: self.width]

    def _is_over(self, length: int) -> bool:
        """Early finishers often forced their terms, so a full pool alone never ends the search."""
        wanted = self.rules.options.num_return_sequences
        complete = [score for score, beam in self.finished if not self._missing[beam]]
        best_running = self.rules.score(self.running[0].total, length)
        return len(complete) >= wanted and (
            best_running <= complete[wanted - 1] or length >= self._last_step
        )
