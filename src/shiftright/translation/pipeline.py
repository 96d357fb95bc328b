"""Takes passages through the stages, and ends each sentence with its record."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from shiftright.generation.request import Request
from shiftright.translation import decoding, steering
from shiftright.translation.alphabet import is_unreadable
from shiftright.translation.attempts import Examiner, Translation
from shiftright.translation.cancellation import stop_if_cancelled
from shiftright.translation.candidates import Store
from shiftright.translation.decoding import NewJob, Work
from shiftright.translation.glossary import Glossary
from shiftright.translation.markup import icu
from shiftright.translation.markup.seams import with_seams
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.markup.words import has_english_ordinal, with_whole_words
from shiftright.translation.memory import Memory
from shiftright.translation.passages import (
    LINE_BREAK,
    Mark,
    Part,
    Passage,
    Role,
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
from shiftright.translation.segments import Segment, segments

MAX_SENTENCE_TOKENS = 160  # past this, models trained on sentences start to skip clauses


class _Done(NamedTuple):
    parts: Passage
    is_changed: bool = False
    record: SentenceRecord | None = None
    ends: Passage | None = None  # the source passage, after its last segment


@dataclass(frozen=True)
class Pipeline:
    request: Request
    examiner: Examiner
    glossary: Glossary | None
    store: Store
    rank: int = 0
    memory: Memory | None = None
    wants_alternatives: bool = False
    new_job: NewJob = decoding.plain_job
    on_sentence: Callable[[SentenceRecord, Translation], None] | None = None  # as each is done

    def translate(
        self, passages: Iterable[tuple[Passage, Place]], record: Callable[[SentenceRecord], None]
    ) -> Iterator[Passage]:
        parts: list[Part] = []
        is_changed = False  # if nothing is, ICU messages keep their form too
        works = self._works(passages)
        for done in decoding.run(self._with_all_beams(), self.store, works, self.new_job):
            parts += done.parts
            is_changed = is_changed or done.is_changed
            if done.record:
                record(done.record)
            if done.ends is not None:
                yield tidied(unfused(icu.escaped(parts))) if is_changed else done.ends
                parts, is_changed = [], False

    def protect(self, passage: Passage) -> Passage:
        """With everything that the model must not touch as marks."""
        passage = with_whole_words(with_spans(icu.with_choices(tidied(passage))))
        if self.glossary:
            passage = marked(passage, self.glossary.spans)
        return with_seams(self.examiner.preparer.alphabet.with_unreadable(passage))

    def _with_all_beams(self) -> Request:
        """The search has the other beams anyway, and a retry may want them."""
        options = self.request.options
        if options.steering_option:
            return self.request
        count = max(options.num_beams, options.num_return_sequences)
        return self.request.with_options(num_return_sequences=count)

    def _works(self, passages: Iterable[tuple[Passage, Place]]) -> Iterator[Work[_Done]]:
        options, languages = self.request.options, self.examiner.preparer.languages
        is_steered, sentences = options.steering_option, 0
        fits = (lambda _: True) if is_steered else self._fits
        for passage, place in passages:
            for segment in segments(passage, languages, self.protect, fits, self.memory):
                stop_if_cancelled()
                sentences += bool(segment.sentence)
                if is_steered and sentences > 1:
                    second = joined(segment.sentence)[:40]
                    raise steering.refusal(options, f"{second!r} starts a second ({place})")
                yield self._translate_segment(segment, _after(place, segment.before))
                place = _after(place, [*segment.before, *segment.sentence, *segment.after])
            yield _at_once(_Done((), ends=passage))

    def _translate_segment(self, segment: Segment, place: Place) -> Work[_Done]:
        before, sentence, after, is_too_long, match = segment
        if not (sentence or is_unreadable(before)):
            return _Done(before, _has_terms(before))
        is_reused = bool(match and match.passage)
        if match and is_reused:
            translation = Translation(match.passage, 1.0)
        elif match and not has_words(sentence):
            translation = Translation(sentence, 0.0)
        elif not sentence or is_unreadable(sentence):  # with no word left, it counted as an edge
            before, sentence = (before, sentence) if sentence else ((), before)
            warning = "is unchanged, because the model cannot read its script"
            translation = Translation(sentence, 0.0, (warning,))
        elif (options := self.request.options).steering_option:
            translation = yield from steering.translate_steered(
                self.examiner, options, segment, place
            )
        elif is_too_long:
            translation = Translation(
                sentence, 0.0, ("is too long for one word, and is unchanged",)
            )
        else:
            translation = yield from translate_sentence(
                self.examiner, sentence, self.rank, self.wants_alternatives
            )
        warnings = translation.warnings
        is_english = self.examiner.preparer.languages.target in (None, "en")
        if not (warnings or is_reused or is_english) and has_english_ordinal(translation.passage):
            warnings += ("still has the English ending of its ordinal",)
        if match and match.problem:
            warnings += (f"has a match in the memory that was not used, as it {match.problem}",)
        texts = _as_written(_on_one_line(sentence)), joined(_on_one_line(translation.passage))
        others = (joined(_on_one_line(other)) for other in translation.alternatives)
        alternatives = tuple(dict.fromkeys(other for other in others if other != texts[1]))
        record = SentenceRecord(
            place, *texts, translation.confidence, warnings, is_reused, alternatives
        )
        if self.on_sentence:
            self.on_sentence(record, translation)
        return _Done([*before, *translation.passage, *after], texts[0] != texts[1], record)

    def _fits(self, sentence: Passage) -> bool:
        text = outline(sentence, shown="QZX", ornament="QZX")
        if len(text.encode()) <= MAX_SENTENCE_TOKENS:
            return True
        is_huge = len(text) > 20 * MAX_SENTENCE_TOKENS
        return not is_huge and self.request.count_tokens(text) <= MAX_SENTENCE_TOKENS


def _has_terms(passage: Passage) -> bool:
    return any(has_role(part, Role.TERM) for part in passage)


def _on_one_line(sentence: Passage) -> Passage:
    """A seam between two subtitles holds their timing."""
    return [" " if has_role(p, Role.SEAM) and "\n" in joined([p]) else p for p in sentence]


def _as_written(sentence: Passage) -> str:
    """With the source's own words where the glossary has put its terms."""
    return joined([p.name if isinstance(p, Mark) and p.role is Role.TERM else p for p in sentence])


def _after(place: Place, passage: Passage) -> Place:
    if place.line is None:
        return place
    in_the_file = [part for part in unfused(passage) if not _is_escaped_line_break(part)]
    return Place(place.name, place.line + joined(in_the_file).count("\n"))


def _is_escaped_line_break(part: Part) -> bool:
    """As in a catalog's string, which has one line in its file."""
    return isinstance(part, Mark) and part.name == LINE_BREAK and not part.is_markup


def _at_once(done: _Done) -> Work[_Done]:
    yield from ()
    return done
