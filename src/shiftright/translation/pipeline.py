"""Takes passages through the stages, and ends each sentence with its record."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from shiftright.generation.request import Request
from shiftright.translation import decoding, steering
from shiftright.translation.alphabet import is_unreadable
from shiftright.translation.attempts import Checker, Translation
from shiftright.translation.cancellation import stop_if_cancelled
from shiftright.translation.candidates import CandidateCache
from shiftright.translation.context import translate_in_context
from shiftright.translation.decoding import NewJob, Work
from shiftright.translation.glossary import Glossary
from shiftright.translation.markup import icu
from shiftright.translation.markup.soft_breaks import mark_soft_breaks
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.markup.words import has_english_ordinal, with_whole_words
from shiftright.translation.memory import TranslationMemory
from shiftright.translation.passages import (
    LINE_BREAK,
    Mark,
    Passage,
    PassagePart,
    Role,
    as_written,
    has_role,
    has_words,
    joined,
    marked,
    outline,
    tidied,
    unfused,
)
from shiftright.translation.records import Place, SentenceRecord
from shiftright.translation.retries import translate_sentence
from shiftright.translation.segments import TextSegment, segments

MAX_SENTENCE_TOKENS = 160  # past this, models trained on sentences start to skip clauses
END = TextSegment(())  # between two passages or files; it passes through like any empty segment


class Translated(NamedTuple):
    """A segment with its sentence's translation. One that has no sentence has no record."""

    segment: TextSegment
    passage: Passage = ()
    record: SentenceRecord | None = None


@dataclass(frozen=True)
class Pipeline:
    request: Request
    checker: Checker
    glossary: Glossary | None
    store: CandidateCache
    rank: int = 0
    memory: TranslationMemory | None = None
    wants_alternatives: bool = False
    new_job: NewJob = decoding.plain_job
    on_sentence: Callable[[SentenceRecord, Translation], None] | None = None  # as each is done

    def translate(
        self, passages: Iterable[tuple[Passage, Place]], record: Callable[[SentenceRecord], None]
    ) -> Iterator[Passage]:
        sources: deque[Passage] = deque()

        def placed() -> Iterator[tuple[TextSegment, Place]]:
            for passage, place in passages:
                sources.append(passage)
                yield from self.segments(passage, place)
                yield END, place

        done: list[tuple[TextSegment, TextSegment]] = []
        for one in self.translate_segments(placed()):
            if one.record:
                record(one.record)
            if one.segment is END:
                yield assembled(sources.popleft(), done)
                done = []
            else:
                done.append((one.segment, one.segment._replace(sentence=one.passage)))

    def segments(self, passage: Passage, place: Place) -> Iterator[tuple[TextSegment, Place]]:
        """Cut a passage into sentences, each with the place at which it begins."""
        languages = self.checker.preparer.languages
        fits = (lambda _: True) if self.request.options.steering_option else self._fits
        note, previous = place.note, ""
        for segment in segments(passage, languages, self.protect, fits, self.memory):
            stop_if_cancelled()
            start = _after(place, segment.before)
            place = _after(start, [*segment.sentence, *segment.after])
            if not segment.sentence and is_unreadable(segment.before):  # it has no word left
                segment = TextSegment((), segment.before)
            if self.request.task.hints_at is not None:
                segment = segment._replace(note=note, previous=previous)
                line = outline(segment.parts, tag="", shown="QZX", ornament="").rpartition("\n")[2]
                # The lines of a list are no context for each other.
                previous = line.strip() if self._fits([line]) else ""
            yield segment, start

    def translate_segments(
        self, placed: Iterable[tuple[TextSegment, Place]]
    ) -> Iterator[Translated]:
        """Translate in order, reading a bounded way ahead."""
        works: Iterable[tuple[int, Work[Translated]]] = self._works(placed)
        if self.request.options.steering_option:  # a second sentence is refused before any result
            works = list(works)
        return decoding.run(self._with_all_beams(), self.store, works, self.new_job)

    def protect(self, passage: Passage) -> Passage:
        """Mark everything that the model must not touch."""
        passage = with_whole_words(with_spans(icu.with_choices(tidied(passage))))
        if self.glossary:
            passage = marked(passage, self.glossary.spans)
        return mark_soft_breaks(self.checker.preparer.alphabet.with_unreadable(passage))

    def _with_all_beams(self) -> Request:
        """Return a request for every beam. The search has them anyway, and a retry may use them."""
        options = self.request.options
        if options.steering_option:
            return self.request
        count = max(options.num_beams, options.num_return_sequences)
        merges = self.request.merges_beams
        return self.request.with_options(num_return_sequences=count, merge_beams=merges)

    def _works(
        self, placed: Iterable[tuple[TextSegment, Place]]
    ) -> Iterator[tuple[int, Work[Translated]]]:
        options, sentences = self.request.options, 0
        for segment, place in placed:
            sentences += bool(segment.sentence)
            if options.steering_option and sentences > 1:
                second = joined(segment.sentence)[:40]
                raise steering.refusal(options, f"{second!r} starts a second ({place})")
            yield len(outline(segment.sentence)), self._translate_segment(segment, place)

    def _translate_segment(self, segment: TextSegment, place: Place) -> Work[Translated]:
        _, sentence, _, is_too_long, match, note, previous = segment
        if not sentence:
            return Translated(segment)
        is_reused = bool(match and match.passage)
        if match and is_reused:
            translation = Translation(match.passage, 1.0)
        elif match and not has_words(sentence):
            translation = Translation(sentence, 0.0)
        elif is_unreadable(sentence):
            warning = "is unchanged, because the model cannot read its script"
            translation = Translation(sentence, 0.0, (warning,))
        elif (options := self.request.options).steering_option:
            translation = yield from steering.translate_steered(
                self.checker, options, segment, place
            )
        elif is_too_long:
            translation = Translation(
                sentence, 0.0, ("is too long for one word, and is unchanged",)
            )
        else:
            work = partial(
                translate_sentence, self.checker, sentence, self.rank, self.wants_alternatives
            )
            has_context = note or previous
            translation = yield from (
                translate_in_context(self.checker, work, note, previous) if has_context else work()
            )
        warnings = translation.warnings
        is_english = self.checker.preparer.languages.target in (None, "en")
        if not (warnings or is_reused or is_english) and has_english_ordinal(translation.passage):
            warnings += ("still has the English ending of its ordinal",)
        if match and match.problem:
            warnings += (f"has a match in the memory that was not used, as it {match.problem}",)
        texts = source_text(sentence), translation_text(translation.passage)
        others = map(translation_text, translation.alternatives)
        alternatives = tuple(dict.fromkeys(other for other in others if other != texts[1]))
        record = SentenceRecord(
            place, *texts, translation.confidence, warnings, is_reused, alternatives
        )
        if self.on_sentence:
            self.on_sentence(record, translation)
        return Translated(segment, translation.passage, record)

    def _fits(self, sentence: Passage) -> bool:
        text = outline(sentence, shown="QZX", ornament="QZX")
        if len(text.encode()) <= MAX_SENTENCE_TOKENS:
            return True
        is_huge = len(text) > 20 * MAX_SENTENCE_TOKENS
        return not is_huge and self.request.count_tokens(text) <= MAX_SENTENCE_TOKENS


def assembled(source: Passage, translations: Sequence[tuple[TextSegment, TextSegment]]) -> Passage:
    """Join a passage's translated segments, each given with its source."""
    parts = [part for _, one in translations for part in one.parts]
    written = "".join(source_text(segment.parts) for segment, _ in translations)
    if translation_text(parts) == written:  # then ICU messages keep their form too
        return source
    return tidied(unfused(icu.escaped(parts)))


def source_text(sentence: Passage) -> str:
    """Return a sentence as a record has it, with its own words in place of glossary terms."""
    return translation_text(as_written(sentence))


def translation_text(sentence: Passage) -> str:
    """Return a translation as a record has it, with a space in place of a subtitle's timing."""
    return joined(
        [" " if has_role(p, Role.SOFT_BREAK) and "\n" in joined([p]) else p for p in sentence]
    )


def _after(place: Place, passage: Passage) -> Place:
    if place.line is None:
        return place
    in_the_file = [part for part in unfused(passage) if not _is_escaped_line_break(part)]
    return Place(place.name, place.line + joined(in_the_file).count("\n"))


def _is_escaped_line_break(part: PassagePart) -> bool:
    """Return whether it is a line break that takes no line in the file, as `\\n` does."""
    return isinstance(part, Mark) and part.name == LINE_BREAK and not part.is_markup
