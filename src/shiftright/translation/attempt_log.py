"""The attempts at one sentence: decodes them, checks them, and remembers how each one failed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from shiftright.translation import checks, omissions
from shiftright.translation.answers import decode_in_full
from shiftright.translation.attempts import Attempt, Checker, Translation
from shiftright.translation.checks import TranslationFault
from shiftright.translation.decoding import Decode, Work
from shiftright.translation.passages import Passage, Range
from shiftright.translation.perturbations import Perturbation
from shiftright.translation.preparation import Prepared
from shiftright.translation.records import LOW_CONFIDENCE

MARGIN_OVER_COPY = 0.3  # how far a retry's mean log-probability may lie below a copy's
# With so few words, no check can tell a wrong guess, so the model has to be sure.
MAX_LABEL_WORDS, MIN_LABEL_LOGPROB = 2, -0.42
MAX_SOURCE_OVERLAP_ON_RETRY = 0.5


class Failure(NamedTuple):
    attempt: Attempt
    fault: TranslationFault
    omitted: Range | None = None  # of the text that the model read


@dataclass
class AttemptLog:
    checker: Checker
    sentence: Passage
    rank: int = 0  # how many of the best beams to pass over
    failures: list[Failure] = field(default_factory=list)
    # In order, with the attempts at its pieces. None stands for one that passed.
    checked: list[tuple[Attempt, TranslationFault | None]] = field(default_factory=list)
    untried: list[Attempt] = field(default_factory=list)  # the beams after the one that passed

    def first_with(self, fault: TranslationFault) -> Failure | None:
        return next((one for one in self.failures if one.fault is fault), None)

    def decode(
        self, prepared: Prepared, perturbations: Sequence[Perturbation], is_retry: bool = False
    ) -> Work[list[Attempt]]:
        """Return the beams of the text under each perturbation."""
        is_retry = is_retry or bool(self.failures)
        needs = [
            Decode(perturbation.apply(prepared.text), is_retry=is_retry)
            for perturbation in perturbations
        ]
        decoded = yield from decode_in_full(needs, self.checker.detokenize)
        return [
            Attempt(prepared, perturbation, candidate)
            for perturbation, candidates in zip(perturbations, decoded, strict=True)
            for candidate in candidates[min(self.rank, len(candidates) - 1) :]
        ]

    def first_to_pass(self, attempts: Sequence[Attempt]) -> Work[Translation | None]:
        for index, attempt in enumerate(attempts):
            if not self._improves_on_copy(attempt):
                continue
            found = yield from self._check(attempt)
            if isinstance(found, Translation):
                self.checked.append((attempt, None))
                self.untried = list(attempts[index + 1 :])
                return found
            self.failures.append(found)
            self.checked.append((attempt, found.fault))
            if found.omitted and attempt.perturbation is Perturbation.NONE:
                break  # cutting the sentence helps more often than another beam
        return None

    def others_to_pass(self, passed: Translation) -> Work[tuple[Passage, ...]]:
        """Return the other beams that pass too. A merged search has few, so it may be repeated."""
        others = self.untried
        if len(passed.kept) == 1 and not self.failures:
            (attempt,) = passed.kept
            if not others or passed.confidence < LOW_CONFIDENCE:
                others = yield from self.decode(
                    attempt.prepared, [Perturbation.NONE], is_retry=True
                )
        passages = []
        for attempt in {one.text: one for one in others}.values():
            if isinstance(found := (yield from self._check(attempt)), Translation):
                passages.append(found.passage)
        return tuple(passages)

    def _check(self, attempt: Attempt) -> Work[Translation | Failure]:
        if fault := (yield from self.checker.fault(attempt)):
            return Failure(attempt, fault)
        if omitted := (yield from self._omitted(attempt)):
            return Failure(attempt, TranslationFault.OMISSION, omitted)
        translation = yield from self.checker.restore(self.sentence, attempt)
        return translation or Failure(attempt, TranslationFault.MARK_LOST)

    def _omitted(self, attempt: Attempt) -> Work[Range | None]:
        if self.checker.has_forced_length(attempt):
            return None
        if self.checker.must_differ and (copied := omissions.find_copied_sentence(attempt)):
            return copied
        has_omitted = bool(self.first_with(TranslationFault.OMISSION))
        return (yield from omissions.find_omission(attempt, has_omitted))

    def _improves_on_copy(self, attempt: Attempt) -> bool:
        if not (failure := self.first_with(TranslationFault.UNTRANSLATED)):
            return True
        prepared, _, copy = failure.attempt
        floor = copy.mean_logprob - MARGIN_OVER_COPY
        if checks.count_words(prepared.text) <= MAX_LABEL_WORDS:
            floor = max(floor, MIN_LABEL_LOGPROB)
        is_likely = attempt.candidate.mean_logprob >= floor
        return is_likely and attempt.copied_share <= MAX_SOURCE_OVERLAP_ON_RETRY
