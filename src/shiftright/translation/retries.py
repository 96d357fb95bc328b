"""Stage 5: tries a sentence in one way after another, and keeps the best attempt that passes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from shiftright.translation import checks
from shiftright.translation.alphabet import unreadable_words
from shiftright.translation.answers import decode_in_full
from shiftright.translation.attempts import Attempt, Examiner, Translation
from shiftright.translation.checks import Fault
from shiftright.translation.decoding import Decode, Work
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
from shiftright.translation.segments import halves, peeled

_FRAMES = ([Frame.DASH, Frame.QUOTES], [Frame.NO_STOP])  # those in a list are decoded together
_FRAMES_IF_LONG = ([Frame.DASH], [Frame.QUOTES], [Frame.NO_STOP])
_FEWEST_TO_HALVE = 8  # words; halves of fewer no longer mean the same
_LONG = 18  # words; a frame changes little in such a sentence, and each retry costs much
_CURED_BY_CLAUSES = (Fault.UNTRANSLATED, Fault.LOOP)
_CURED_BY_LENGTH = (Fault.CUT_OFF, Fault.EMPTY, Fault.SHORT)  # however few the words
_CLEARLY_LONGER = 1.2
# An unchanged name is right, and the model is sure of it. The more ordinary words a copy has, the
# further another output's mean log-probability may lie below the copy's and still replace it.
_MARGIN, _MARGIN_PER_WORD = 0.15, 0.15
# With so few words, no check can tell a wrong guess, so the model has to be sure.
_MOST_IN_A_LABEL, _SURE_OF_A_LABEL = 2, -0.42
_MOST_COPIED_BY_A_CURE = 0.5
_SURE_OF_A_NAME, _SURE_OF_A_LONG_NAME = -0.25, -0.1

Versions = Sequence[tuple[Prepared, Frame]]


def translate_sentence(
    examiner: Examiner, sentence: Passage, rank: int = 0, with_alternatives: bool = False
) -> Work[Translation]:
    """With a `rank`, the first attempt is the beam after that many better ones."""
    retries = _Retries(examiner, sentence, rank)
    found = yield from retries.first_to_pass()
    if not isinstance(found, Translation):
        found = Translation(sentence, 0.0, (f"is unchanged, because its translation {found}",))
    elif with_alternatives:
        found = found._replace(alternatives=(yield from retries.others_to_pass()))
    return found._replace(examined=tuple(retries.examined))


class _Retries:
    def __init__(self, examiner: Examiner, sentence: Passage, rank: int = 0) -> None:
        self._examiner = examiner
        self._sentence = sentence
        self._rank = rank
        self.examined: list[tuple[Attempt, Fault | None]] = []  # with those of its pieces
        self._failures: list[tuple[Fault, Attempt]] = []
        self._postponed: list[Attempt] = []
        self._untried: list[Attempt] = []  # those after the one that passed

    def first_to_pass(self) -> Work[Translation | Fault]:
        for earlier_rounds, versions in enumerate(self._rounds()):
            if passed := (yield from self._best_of(versions)):
                attempt, translation = passed
                if checks.may_lack_a_clause(attempt.prepared.text, attempt.text):
                    return (yield from self._fuller(translation))
                return translation
            wants_clauses = not earlier_rounds and self._wants_clauses_first()
            if wants_clauses and (in_clauses := (yield from self._in_clauses())):
                return in_clauses
        faults = [fault for fault, _ in self._failures] or [Fault.MARK_LOST]
        is_read_and_copied = faults[0] is Fault.UNTRANSLATED and not unreadable_words(
            self._sentence
        )
        if is_read_and_copied and _may_be_a_name(copy := self._failures[0][1]):
            return (yield from self._examiner.restore(self._sentence, copy)) or faults[0]
        is_long = self._count_words() >= _FEWEST_TO_HALVE
        may_halve = is_long or faults[0] in _CURED_BY_LENGTH or not self._failures
        if may_halve and (in_halves := (yield from self._joined(halves(self._sentence)))):
            return in_halves
        if Fault.MARK_LOST in faults and (in_pieces := (yield from self._in_pieces())):
            return in_pieces
        return faults[0]

    def others_to_pass(self) -> Work[tuple[Passage, ...]]:
        passages, seen = [], set()
        for attempt in self._untried:
            if attempt.text in seen or (yield from self._examiner.fault(attempt, False)):
                continue
            seen.add(attempt.text)
            if done := (yield from self._examiner.restore(self._sentence, attempt)):
                passages.append(done.passage)
        return tuple(passages)

    def _wants_clauses_first(self) -> bool:
        return self._failures[0][0] in _CURED_BY_CLAUSES and self._count_words() >= _LONG

    def _count_words(self) -> int:
        return checks.count_words(outline(self._sentence))

    def _in_clauses(self) -> Work[Translation | None]:
        return self._joined(halves(self._sentence, only_at_punctuation=True))

    def _rounds(self) -> Iterator[Versions]:
        """What to decode next. It depends on how the attempts so far have failed."""
        versions = self._examiner.preparer.versions
        first = None
        for prepared in versions(self._sentence):
            first = first or prepared
            yield [(prepared, Frame.NONE)]
        if first is None:
            return
        fault, attempt = self._failures[0]
        if fault in (Fault.NUMBER_LOST, Fault.NAME_LOST):
            source, languages = outline(self._sentence), self._examiner.preparer.languages.codes
            numbers = lost_numbers(source, attempt.text, languages)
            lost = sorted([*numbers, *checks.lost_identifiers(source, attempt.text)])
            for prepared in versions(fused(self._sentence, lost)):
                yield [(prepared, Frame.NONE)]
        for frames in _FRAMES if self._count_words() < _LONG else _FRAMES_IF_LONG:
            if suited := [(first, frame) for frame in frames if frame.suits(first.text)]:
                yield suited

    def _best_of(self, versions: Versions) -> Work[tuple[Attempt, Translation] | None]:
        is_retry = bool(self._failures)
        needs = [Decode(frame.around(one.text), is_retry=is_retry) for one, frame in versions]
        decoded = yield from decode_in_full(needs, self._examiner.detokenize)
        attempts = [
            Attempt(prepared, frame, candidate)
            for (prepared, frame), candidates in zip(versions, decoded, strict=True)
            for candidate in candidates[min(self._rank, len(candidates) - 1) :]
        ]
        if versions[0][1] is not Frame.NONE:
            attempts = sorted(
                [*attempts, *self._postponed], key=lambda a: -a.candidate.mean_logprob
            )
            self._postponed = []
        misled: set[Frame] = set()  # the other beams of an invention are inventions too
        for index, attempt in enumerate(attempts):
            if attempt.frame in misled or not self._improves_on_copies(attempt):
                continue
            # A model that has failed once is likely to be at a loss, unless two frames agree.
            frames = {other.frame for other in attempts if other.text == attempt.text}
            is_strict = bool(self._failures) and len(frames) == 1
            fault = yield from self._examiner.fault(attempt, is_strict)
            if not fault and (done := (yield from self._examiner.restore(self._sentence, attempt))):
                self._untried = attempts[index + 1 :]
                self.examined.append((attempt, None))
                return attempt, done
            self._failures.append((fault or Fault.MARK_LOST, attempt))
            self.examined.append((attempt, fault or Fault.MARK_LOST))
            if fault is Fault.INVENTED:
                misled.add(attempt.frame)
            elif fault is Fault.UNTRANSLATED and versions[0][1] is Frame.NONE:
                # The beams after a copy are often poor, so the frames get to compete with them.
                self._postponed += attempts[index + 1 :]
                break
        return None

    def _improves_on_copies(self, attempt: Attempt) -> bool:
        copy = next((one for fault, one in self._failures if fault is Fault.UNTRANSLATED), None)
        if copy is None:
            return True
        words = len(checks.ordinary_words(copy.prepared.own_words(copy.prepared.text)))
        floor = copy.candidate.mean_logprob - _MARGIN - _MARGIN_PER_WORD * max(words, 1)
        if checks.count_words(copy.prepared.text) <= _MOST_IN_A_LABEL:
            floor = max(floor, _SURE_OF_A_LABEL)
        is_likely = attempt.candidate.mean_logprob >= floor
        return is_likely and attempt.copied_share <= _MOST_COPIED_BY_A_CURE

    def _fuller(self, translation: Translation) -> Work[Translation]:
        """The translation in halves if it is clearly longer, which shows that text was dropped."""
        if translation.warnings:
            return translation
        other = yield from self._in_clauses()
        length = len(outline(translation.passage))
        is_fuller = other and len(outline(other.passage)) > _CLEARLY_LONGER * length
        return other if other and is_fuller else translation

    def _in_pieces(self) -> Work[Translation | None]:
        """The model sees no mark here, so it can lose none."""
        runs = groupby(
            placeholders.grouped(self._sentence),
            key=lambda group: (
                isinstance(group[0], str) or has_role(group[0], Role.CHARACTER, Role.SEAM)
            ),
        )
        pieces = [[part for group in groups for part in group] for _, groups in runs]
        if len(pieces) < 2 or (found := (yield from self._joined(pieces))) is None:
            return None
        has_terms = any(has_role(part, Role.TERM) for part in self._sentence)
        kept = "glossary terms" if has_terms else "protected spans"
        return found._replace(warnings=(f"was translated in pieces, to keep its {kept}",))

    def _joined(self, pieces: Iterable[Passage]) -> Work[Translation | None]:
        """Each translated by itself. None unless all of them pass."""
        parts: list[Part] = []
        translations: list[Translation] = []
        for before, words, after, *_ in map(peeled, pieces):
            if has_words(words):
                retries = _Retries(self._examiner, words)
                found = yield from retries.first_to_pass()
                self.examined += retries.examined
                if not isinstance(found, Translation):
                    return None
                translations.append(found)
                words = found.passage
            parts += [*before, *words, *after]
        if not translations:
            return None
        warnings = dict.fromkeys(warning for one in translations for warning in one.warnings)
        confidence = min(one.confidence for one in translations)
        kept = tuple(attempt for one in translations for attempt in one.kept)
        return Translation(tidied(parts), confidence, (*warnings,), kept=kept)


def _may_be_a_name(copy: Attempt) -> bool:
    """Or a word that both languages have. Then it is right that nothing changed."""
    words = copy.prepared.own_words(copy.prepared.text)
    if len(words.split()) > 1 and len(checks.ordinary_words(words)) > 1:
        return False
    is_long = len(words.split()) > 2 or checks.count_words(words) > 4
    return copy.candidate.mean_logprob >= (_SURE_OF_A_LONG_NAME if is_long else _SURE_OF_A_NAME)
