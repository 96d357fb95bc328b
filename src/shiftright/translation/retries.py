"""Stage 5: tries a sentence with one strategy after another, until an attempt passes."""

from collections.abc import Callable, Iterable
from itertools import groupby, islice

from shiftright.translation import checks, omissions
from shiftright.translation.alphabet import unreadable_words
from shiftright.translation.attempts import Examiner, Translation
from shiftright.translation.checks import Fault
from shiftright.translation.decoding import Work
from shiftright.translation.frames import Frame
from shiftright.translation.markup import placeholders
from shiftright.translation.numerals import lost_numbers
from shiftright.translation.passages import (
    Part,
    Passage,
    Role,
    fused,
    has_role,
    has_words,
    outline,
    tidied,
)
from shiftright.translation.preparation import Prepared
from shiftright.translation.records import excerpt
from shiftright.translation.segments import halves, peeled
from shiftright.translation.trial import Trial

MIN_WORDS_TO_HALVE = 8  # halves of fewer no longer mean the same
LONG_SENTENCE_WORDS = 18  # a frame seldom helps such a sentence, and each costs much
MIN_NAME_LOGPROB = -0.25  # a model is sure of a name that it copies

Outcome = Work[Translation | None]


def translate_sentence(
    examiner: Examiner, sentence: Passage, rank: int = 0, with_alternatives: bool = False
) -> Work[Translation]:
    """With a `rank`, the first attempt is the beam after that many better ones."""
    trial = Trial(examiner, sentence, rank)
    if (found := (yield from _first_to_succeed(trial))) is None:
        found = _unchanged(trial, "is unchanged")
    elif with_alternatives:
        found = found._replace(alternatives=(yield from trial.others_to_pass(found)))
    return found._replace(examined=tuple(trial.examined))


def _first_to_succeed(trial: Trial) -> Outcome:
    for strategy in STRATEGIES:
        if translation := (yield from strategy(trial)):
            return translation
    return None


def _as_written(trial: Trial) -> Outcome:
    return _unframed(trial, islice(trial.examiner.preparer.versions(trial.sentence), 1))


def _cut_at_the_omission(trial: Trial, may_fail: bool = False) -> Outcome:
    """What the model dropped, such as a second sentence, is translated by itself."""
    if not (failure := trial.first_with(Fault.OMISSION)) or not failure.omitted:
        return None
    read = failure.attempt.prepared.text
    pieces = omissions.cut_around(trial.sentence, failure.omitted, read)
    # Two sentences stay two, even if one of them cannot be translated.
    may_fail = may_fail or omissions.is_sentence(failure.omitted, read)
    return (yield from _joined(trial, pieces, may_fail))


def _in_clauses(trial: Trial) -> Outcome:
    """A long sentence that is copied or loops is too much for the model."""
    is_long = _count_words(trial) >= LONG_SENTENCE_WORDS
    if not (is_long and _first_fault(trial) in (Fault.UNTRANSLATED, Fault.LOOP)):
        return None
    return (yield from _joined(trial, halves(trial.sentence, only_at_punctuation=True)))


def _with_other_placeholders(trial: Trial) -> Outcome:
    return _unframed(trial, islice(trial.examiner.preparer.versions(trial.sentence), 1, None))


def _with_lost_numbers_protected(trial: Trial) -> Outcome:
    if _first_fault(trial) is not Fault.NUMBER_LOST:
        return None
    source, text = outline(trial.sentence), trial.failures[0].attempt.text
    numbers = lost_numbers(source, text, trial.examiner.preparer.languages.codes)
    protected = fused(trial.sentence, numbers)
    return (yield from _unframed(trial, trial.examiner.preparer.versions(protected)))


def _in_frames(trial: Trial) -> Outcome:
    if not trial.failures:
        return None
    prepared = trial.failures[0].attempt.prepared
    for frames in [Frame.DASH, Frame.QUOTES], [Frame.NO_STOP]:  # those in a list compete
        attempts = yield from trial.decode(prepared, [f for f in frames if f.suits(prepared.text)])
        attempts.sort(key=lambda attempt: -attempt.candidate.mean_logprob)
        if translation := (yield from trial.first_to_pass(attempts)):
            return translation
    return None


def _unchanged_as_a_name(trial: Trial) -> Outcome:
    """A copy is right for a name, or for a word that both languages have."""
    if _first_fault(trial) is not Fault.UNTRANSLATED or unreadable_words(trial.sentence):
        return None
    copy = trial.failures[0].attempt
    words = copy.prepared.own_words(copy.prepared.text)
    if len(words.split()) > 1 and len(checks.ordinary_words(words)) > 1:
        return None
    if copy.candidate.mean_logprob < MIN_NAME_LOGPROB:
        return None
    return (yield from trial.examiner.restore(trial.sentence, copy))


def _with_the_omission(trial: Trial) -> Outcome:
    """Most of a translation is better than none, if its reader is told what it lacks."""
    if not (failure := trial.first_with(Fault.OMISSION)) or not failure.omitted:
        return None
    if found := (yield from _cut_at_the_omission(trial, may_fail=True)):
        return found
    if not (found := (yield from trial.examiner.restore(trial.sentence, failure.attempt))):
        return None
    words = failure.attempt.prepared.text[slice(*failure.omitted)].strip()
    return found._replace(warnings=(*found.warnings, f"seems to lose {excerpt(words)!r}"))


def _in_halves(trial: Trial) -> Outcome:
    is_too_short = _first_fault(trial) in (Fault.CUT_OFF, Fault.EMPTY, Fault.SHORT)
    if _count_words(trial) < MIN_WORDS_TO_HALVE and trial.failures and not is_too_short:
        return None
    return (yield from _joined(trial, halves(trial.sentence)))


def _between_the_marks(trial: Trial) -> Outcome:
    """The model sees no mark here, so it can lose none."""
    if trial.failures and not trial.first_with(Fault.MARK_LOST):
        return None
    runs = groupby(
        placeholders.grouped(trial.sentence),
        key=lambda one: isinstance(one[0], str) or has_role(one[0], Role.CHARACTER, Role.SEAM),
    )
    pieces = [[part for group in groups for part in group] for _, groups in runs]
    if (found := (yield from _joined(trial, pieces))) is None:
        return None
    has_terms = any(has_role(part, Role.TERM) for part in trial.sentence)
    kept = "glossary terms" if has_terms else "protected spans"
    return found._replace(warnings=(f"was translated in pieces, to keep its {kept}",))


STRATEGIES: list[Callable[[Trial], Outcome]] = [
    _as_written,
    _cut_at_the_omission,
    _in_clauses,
    _with_other_placeholders,
    _with_lost_numbers_protected,
    _in_frames,
    _unchanged_as_a_name,
    _with_the_omission,
    _in_halves,
    _between_the_marks,
]


def _unframed(trial: Trial, versions: Iterable[Prepared]) -> Outcome:
    for prepared in versions:
        attempts = yield from trial.decode(prepared, [Frame.NONE])
        if translation := (yield from trial.first_to_pass(attempts)):
            return translation
    return None


def _joined(trial: Trial, pieces: list[list[Part]], may_fail: bool = False) -> Outcome:
    """Translate two pieces or more, each by itself. With `may_fail`, one may stay as it is."""
    if len(pieces) < 2:
        return None
    parts: list[Part] = []
    translations: list[Translation] = []
    for before, words, after, *_ in map(peeled, pieces):
        if has_words(words):
            own = Trial(trial.examiner, words)
            found = yield from _first_to_succeed(own)
            trial.examined += own.examined
            if found is None and not may_fail:
                return None
            found = found or _unchanged(own, "is partly unchanged")
            translations.append(found)
            words = found.passage
        parts += [*before, *words, *after]
    if not translations:
        return None
    warnings = dict.fromkeys(warning for one in translations for warning in one.warnings)
    confidence = min(one.confidence for one in translations)
    kept = tuple(attempt for one in translations for attempt in one.kept)
    return Translation(tidied(parts), confidence, (*warnings,), kept=kept)


def _unchanged(trial: Trial, outcome: str) -> Translation:
    warning = f"{outcome}, because its translation {_first_fault(trial)}"
    return Translation(trial.sentence, 0.0, (warning,))


def _first_fault(trial: Trial) -> Fault:
    """Nothing is decoded for a sentence with more marks than there are placeholders."""
    return trial.failures[0].fault if trial.failures else Fault.MARK_LOST


def _count_words(trial: Trial) -> int:
    return checks.count_words(outline(trial.sentence))
