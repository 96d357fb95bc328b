"""Stage 5: tries a sentence with one strategy after another, until an attempt passes.

STRATEGIES has their order. Each reads the log of failed attempts, and returns None if it does not
apply or its attempts fail too.
"""

from collections.abc import Callable, Iterable
from itertools import groupby, islice

from shiftright.translation import checks, omissions
from shiftright.translation.alphabet import unreadable_words
from shiftright.translation.attempt_log import AttemptLog
from shiftright.translation.attempts import Checker, Translation
from shiftright.translation.checks import TranslationFault
from shiftright.translation.decoding import Work
from shiftright.translation.markup import placeholders
from shiftright.translation.numerals import lost_numbers
from shiftright.translation.passages import (
    Passage,
    PassagePart,
    Role,
    fused,
    has_role,
    has_words,
    outline,
    tidied,
)
from shiftright.translation.perturbations import Perturbation
from shiftright.translation.preparation import Prepared
from shiftright.translation.records import excerpt
from shiftright.translation.segments import halves, split_edges

MIN_WORDS_TO_HALVE = 8  # halves of fewer no longer mean the same
LONG_SENTENCE_WORDS = 18  # a perturbation seldom helps such a sentence, and each costs much
MIN_NAME_LOGPROB = -0.25  # a model is sure of a name that it copies

_Retry = Work[Translation | None]


def translate_sentence(
    checker: Checker, sentence: Passage, rank: int = 0, with_alternatives: bool = False
) -> Work[Translation]:
    """Translate a sentence by the first strategy that succeeds, or else leave it unchanged.

    With a `rank`, the first attempt is the beam after that many better ones.
    """
    log = AttemptLog(checker, sentence, rank)
    if (found := (yield from _first_to_succeed(log))) is None:
        found = _unchanged(log, "is unchanged")
    elif with_alternatives:
        found = found._replace(alternatives=(yield from log.others_to_pass(found)))
    return found._replace(checked=tuple(log.checked))


def _first_to_succeed(log: AttemptLog) -> _Retry:
    for strategy in STRATEGIES:
        if translation := (yield from strategy(log)):
            return translation
    return None


def _first_attempt(log: AttemptLog) -> _Retry:
    return _try_versions(log, islice(log.checker.preparer.versions(log.sentence), 1))


def _cut_at_the_omission(log: AttemptLog, may_fail: bool = False) -> _Retry:
    """Translate the part that the model left out, such as a second sentence, by itself."""
    if not (failure := log.first_with(TranslationFault.OMISSION)) or not failure.omitted:
        return None
    read = failure.attempt.prepared.text
    pieces = omissions.cut_around(log.sentence, failure.omitted, read)
    # Two sentences stay two, even if one of them cannot be translated.
    may_fail = may_fail or omissions.is_sentence(failure.omitted, read)
    return (yield from _translate_pieces(log, pieces, may_fail))


def _in_clauses(log: AttemptLog) -> _Retry:
    """Cut a long sentence between two clauses, if the model copied it or looped."""
    is_long = _count_words(log) >= LONG_SENTENCE_WORDS
    if not (
        is_long and _first_fault(log) in (TranslationFault.UNTRANSLATED, TranslationFault.LOOP)
    ):
        return None
    return (yield from _translate_pieces(log, halves(log.sentence, only_at_punctuation=True)))


def _with_other_placeholders(log: AttemptLog) -> _Retry:
    return _try_versions(log, islice(log.checker.preparer.versions(log.sentence), 1, None))


def _with_lost_numbers_protected(log: AttemptLog) -> _Retry:
    if _first_fault(log) is not TranslationFault.NUMBER_LOST:
        return None
    source, text = outline(log.sentence), log.failures[0].attempt.text
    numbers = lost_numbers(source, text, log.checker.preparer.languages.codes)
    protected = fused(log.sentence, numbers)
    return (yield from _try_versions(log, log.checker.preparer.versions(protected)))


def _with_perturbations(log: AttemptLog) -> _Retry:
    if not log.failures:
        return None
    prepared = log.failures[0].attempt.prepared
    first, second = [Perturbation.DASH, Perturbation.QUOTES], [Perturbation.NO_STOP]
    for perturbations in first, second:  # those in one list compete
        fitting = [one for one in perturbations if one.applies_to(prepared.text)]
        attempts = yield from log.decode(prepared, fitting)
        attempts.sort(key=lambda attempt: -attempt.candidate.mean_logprob)
        if translation := (yield from log.first_to_pass(attempts)):
            return translation
    return None


def _accept_a_copied_name(log: AttemptLog) -> _Retry:
    """Accept a copy of the source if it is a name, or a word that both languages have."""
    if _first_fault(log) is not TranslationFault.UNTRANSLATED or unreadable_words(log.sentence):
        return None
    copy = log.failures[0].attempt
    words = copy.prepared.own_words(copy.prepared.text)
    if len(words.split()) > 1 and len(checks.ordinary_words(words)) > 1:
        return None
    if copy.candidate.mean_logprob < MIN_NAME_LOGPROB:
        return None
    return (yield from log.checker.restore(log.sentence, copy))


def _accept_the_omission(log: AttemptLog) -> _Retry:
    """Accept most of a translation, with a warning that says what it lacks."""
    if not (failure := log.first_with(TranslationFault.OMISSION)) or not failure.omitted:
        return None
    if found := (yield from _cut_at_the_omission(log, may_fail=True)):
        return found
    if not (found := (yield from log.checker.restore(log.sentence, failure.attempt))):
        return None
    words = failure.attempt.prepared.text[slice(*failure.omitted)].strip()
    return found._replace(warnings=(*found.warnings, f"seems to lose {excerpt(words)!r}"))


def _in_halves(log: AttemptLog) -> _Retry:
    is_too_short = _first_fault(log) in (
        TranslationFault.CUT_OFF,
        TranslationFault.EMPTY,
        TranslationFault.SHORT,
    )
    if _count_words(log) < MIN_WORDS_TO_HALVE and log.failures and not is_too_short:
        return None
    return (yield from _translate_pieces(log, halves(log.sentence)))


def _between_the_marks(log: AttemptLog) -> _Retry:
    """Translate the text between the marks piece by piece, so that none can be lost."""
    if log.failures and not log.first_with(TranslationFault.MARK_LOST):
        return None
    runs = groupby(
        placeholders.grouped(log.sentence),
        key=lambda one: (
            isinstance(one[0], str) or has_role(one[0], Role.CHARACTER, Role.SOFT_BREAK)
        ),
    )
    pieces = [[part for group in groups for part in group] for _, groups in runs]
    if (found := (yield from _translate_pieces(log, pieces))) is None:
        return None
    has_terms = any(has_role(part, Role.TERM) for part in log.sentence)
    kept = "glossary terms" if has_terms else "protected spans"
    return found._replace(warnings=(f"was translated in pieces, to keep its {kept}",))


STRATEGIES: list[Callable[[AttemptLog], _Retry]] = [
    _first_attempt,
    _cut_at_the_omission,
    _in_clauses,
    _with_other_placeholders,
    _with_lost_numbers_protected,
    _with_perturbations,
    _accept_a_copied_name,
    _accept_the_omission,
    _in_halves,
    _between_the_marks,
]


def _try_versions(log: AttemptLog, versions: Iterable[Prepared]) -> _Retry:
    for prepared in versions:
        attempts = yield from log.decode(prepared, [Perturbation.NONE])
        if translation := (yield from log.first_to_pass(attempts)):
            return translation
    return None


def _translate_pieces(
    log: AttemptLog, pieces: list[list[PassagePart]], may_fail: bool = False
) -> _Retry:
    """Translate two pieces or more, each by itself. With `may_fail`, one may stay as it is."""
    if len(pieces) < 2:
        return None
    parts: list[PassagePart] = []
    translations: list[Translation] = []
    for before, words, after, *_ in map(split_edges, pieces):
        if has_words(words):
            own = AttemptLog(log.checker, words)
            found = yield from _first_to_succeed(own)
            log.checked += own.checked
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


def _unchanged(log: AttemptLog, outcome: str) -> Translation:
    warning = f"{outcome}, because its translation {_first_fault(log)}"
    return Translation(log.sentence, 0.0, (warning,))


def _first_fault(log: AttemptLog) -> TranslationFault:
    """Return the first attempt's fault. With too many marks, there was no attempt."""
    return log.failures[0].fault if log.failures else TranslationFault.MARK_LOST


def _count_words(log: AttemptLog) -> int:
    return checks.count_words(outline(log.sentence))
