"""One output for one sentence: whether it passes the checks, and the passage that it makes."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from shiftright.translation import casing, checks, hallucinations
from shiftright.translation.alignment import gather_evidence
from shiftright.translation.candidates import Candidate, Detokenize
from shiftright.translation.checks import TranslationFault
from shiftright.translation.decoding import Work
from shiftright.translation.markup.capitals import with_capitals_restored
from shiftright.translation.markup.soft_breaks import insert_soft_breaks
from shiftright.translation.markup.tags import CannotPlaceTags, TagPlacer
from shiftright.translation.numerals import lost_numbers
from shiftright.translation.passages import Passage
from shiftright.translation.perturbations import Perturbation
from shiftright.translation.preparation import Prepared, Preparer

_MOST_COPIED = 0.8  # of the words; close languages, such as Danish and Norwegian, share many


class Translation(NamedTuple):
    passage: Passage
    confidence: float
    warnings: tuple[str, ...] = ()
    alternatives: tuple[Passage, ...] = ()
    kept: tuple["Attempt", ...] = ()  # what the passage is made of: one, or one for each piece
    checked: tuple[tuple["Attempt", TranslationFault | None], ...] = ()  # with why each failed


class Attempt(NamedTuple):
    prepared: Prepared
    perturbation: Perturbation
    candidate: Candidate

    @property
    def text(self) -> str:
        return self.perturbation.undo(self.candidate.text).strip()

    @property
    def copied_share(self) -> float:
        return checks.copied_share(*map(self.prepared.own_words, (self.prepared.text, self.text)))


@dataclass(frozen=True)
class Checker:
    """Checks attempts, and turns one that passes into a translation."""

    preparer: Preparer
    detokenize: Detokenize
    has_own_limit: bool  # the caller set the length limit, so an output may end at it
    has_minimum: bool  # the caller set a minimum length, which pads any output
    is_chat: bool = False  # the model may take a text for a message to itself

    @property
    def must_differ(self) -> bool:
        """Whether a copy of the source is a fault, as it is between two languages."""
        languages = self.preparer.languages
        return languages.source is None or languages.source != languages.target

    def text_fault(self, attempt: Attempt) -> TranslationFault | None:
        """Return the fault that the two texts show, without asking the model."""
        prepared, text, ending = attempt.prepared, attempt.text, attempt.candidate.ending
        if ending == "limit" and not self.has_own_limit:
            return TranslationFault.CUT_OFF
        if ending == "line break" and checks.is_announcement(prepared.text, text):
            return TranslationFault.ANNOUNCED
        if text and not prepared.has_survived(text):
            return TranslationFault.MARK_LOST
        if self.has_forced_length(attempt):
            return None if text else TranslationFault.EMPTY
        if self.is_chat and checks.is_answer(prepared.text, text):
            return TranslationFault.ANSWERED
        if fault := checks.find_fault(prepared.text, text):
            return fault
        is_copy = self.must_differ and attempt.copied_share > _MOST_COPIED
        return TranslationFault.UNTRANSLATED if is_copy else None

    def fault(self, attempt: Attempt) -> Work[TranslationFault | None]:
        if (fault := self.text_fault(attempt)) or self.has_forced_length(attempt):
            return fault
        if lost_numbers(attempt.prepared.text, attempt.text, self.preparer.languages.codes):
            return TranslationFault.NUMBER_LOST
        prepared, perturbation, candidate = attempt
        if (
            yield from hallucinations.is_hallucination(prepared.text, candidate, perturbation.apply)
        ):
            return TranslationFault.INVENTED
        return None

    def cut_warning(self, attempt: Attempt) -> str | None:
        if attempt.candidate.ending == "stop string":
            return "was cut at a stop string that you set"
        if attempt.candidate.ending == "limit" and self.has_own_limit:
            return "was cut at the length limit that you set"
        return None

    def restore(
        self, sentence: Passage, attempt: Attempt, postprocess: bool = True
    ) -> Work[Translation | None]:
        """Put the sentence's marks back into an attempt. Return None if its tags do not fit."""
        prepared, candidate, text = attempt.prepared, attempt.candidate, attempt.text
        cut = self.cut_warning(attempt)
        warnings = [cut] if cut else []
        if lacking := self.preparer.alphabet.lacking(prepared.text):
            warnings.append(
                f"was translated without {' '.join(sorted(lacking))}, unknown to the model"
            )
        confidence = math.exp(candidate.mean_logprob)
        if text.split() == prepared.text.split() and not prepared.terms:
            return Translation(sentence, confidence, tuple(warnings), kept=(attempt,))
        if postprocess and not cut:
            text = self.preparer.postprocess(prepared, text)
        parts: Passage = [text]
        if prepared.tags:
            try:
                placer = TagPlacer(prepared.text, prepared.tags, text)
                evidence = yield from gather_evidence(
                    prepared.text, placer.wanted_evidence(), candidate, text, self.detokenize
                )
                parts = placer.placed(evidence)
            except CannotPlaceTags:
                return None
        upper = partial(casing.in_capitals, language=self.preparer.languages.target)
        passage = insert_soft_breaks(
            prepared.with_marks(with_capitals_restored(parts, upper)), sentence
        )
        return Translation(passage, confidence, tuple(warnings), kept=(attempt,))

    def has_forced_length(self, attempt: Attempt) -> bool:
        return self.has_minimum or bool(self.cut_warning(attempt))
