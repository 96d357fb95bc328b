"""Translates a stream of texts sentence by sentence, and checks that nothing gets lost."""

import copy
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice

from shiftright.errors import ShiftrightError, ShiftrightWarning
from shiftright.generator import Generator
from shiftright.translation import alignment, segments
from shiftright.translation.drafts import Draft, drafts
from shiftright.translation.faults import fault, may_lack_a_clause
from shiftright.translation.glossary import Glossary
from shiftright.translation.marks import (
    Mark,
    Passage,
    Role,
    has_words,
    joined,
    marked,
    outline,
    tidied,
)
from shiftright.translation.memory import Order, Orders, Output, Recent, Store
from shiftright.translation.protection import Alphabet, protected_spans
from shiftright.translation.tags import with_tags

MAX_SENTENCE_TOKENS = 160  # past this, models trained on sentences start to skip clauses
_MAX_SENTENCE_PARTS = 80  # strings and marks
_CLEARLY_LONGER = 1.2
_PIECES_AHEAD = 512  # keeps the batch full, and the memory bounded


class Translator:
    """One language pair and choice of options. Threads may share it."""

    def __init__(
        self,
        generator: Generator,
        language: str,
        retry: bool,
        glossary: Mapping[str, str] | None = None,
    ) -> None:
        """Without `retry`, the length limit is the caller's own, and an output may end at it."""
        self.generator = generator
        self.language = language
        self.retry = retry
        self.glossary = None if glossary is None else Glossary(glossary)
        self.alphabet = Alphabet(generator.tokenizer.encode, generator.tokenizer.unknown_id)
        self.store: Store = Recent()
        self.report: Callable[[str], None] = _warn

    def reporting_to(self, report: Callable[[str], None]) -> "Translator":
        """A translator that gives its doubts to `report`, instead of warning."""
        other = copy.copy(self)
        other.report = report
        return other

    def storing_in(self, store: Store) -> "Translator":
        other = copy.copy(self)
        other.store = store
        return other

    def translate(self, texts: Iterable[tuple[str, str]]) -> Iterator[str]:
        """One translation per pair of text and label, in order. It reads a bounded way ahead."""
        passages = (([text], label) for text, label in texts)
        for passage in _Run(self, count_lines=True).translated(passages):
            yield joined(passage)

    def translate_passages(self, passages: Iterable[tuple[Passage, str]]) -> Iterator[Passage]:
        """The same for text with markup. Every mark comes out once, and pairs stay nested."""
        return _Run(self, count_lines=False).translated(passages)

    def protected(self, passage: Passage) -> Passage:
        passage = marked(tidied(passage), protected_spans)
        if self.glossary:
            passage = marked(passage, self.glossary.spans)
        return marked(passage, self.alphabet.unspellable_spans)


@dataclass
class _Piece:
    before: Passage  # passes through, like `after`
    sentence: Passage = ()
    after: Passage = ()
    label: str = ""
    order: Order | None = None  # for the first draft
    ends_passage: bool = False


class _Run:
    def __init__(self, translator: Translator, count_lines: bool) -> None:
        self._translator = translator
        self._generator = translator.generator
        self._orders = Orders(translator.generator, translator.store)
        self._count_lines = count_lines

    def translated(self, passages: Iterable[tuple[Passage, str]]) -> Iterator[Passage]:
        pieces = (piece for passage, label in passages for piece in self._pieces(passage, label))
        ahead: deque[_Piece] = deque()
        parts: list[str | Mark] = []
        try:
            while True:
                ahead.extend(islice(pieces, _PIECES_AHEAD - len(ahead)))
                if not ahead:
                    return
                piece = ahead.popleft()
                parts += self._finished(piece)
                if piece.ends_passage:
                    yield tidied(parts)
                    parts = []
        finally:
            self._orders.cancel()

    def _pieces(self, passage: Passage, label: str) -> Iterator[_Piece]:
        has_lines = self._count_lines and "\n" in joined(passage).rstrip()
        passage, line = self._translator.protected(passage), 1
        orders = 0
        for sentence in segments.sentences(passage, self._translator.language):
            for piece in self._started(sentence, f"{label}, line {line}" if has_lines else label):
                if (orders := orders + bool(piece.order)) > 1:
                    self._allow_parts(label)
                yield piece
            line += joined(sentence).count("\n") if has_lines else 0
        yield _Piece((), ends_passage=True)

    def _started(self, passage: Passage, label: str) -> Iterator[_Piece]:
        if not has_words(passage):
            yield _Piece(passage)
            return
        if len(passage) > _MAX_SENTENCE_PARTS and (halves := segments.halves(passage)):
            yield from (piece for half in halves for piece in self._started(half, label))
            return
        before, sentence, after = segments.peel(passage)
        draft = next(self._drafts(sentence), None) if has_words(sentence) else None
        if draft and not self._is_too_long(draft.text):
            yield _Piece(before, sentence, after, label, self._orders.place(draft.text, label))
        elif halves := segments.halves(passage):
            yield from (piece for half in halves for piece in self._started(half, label))
        else:
            if has_words(sentence):
                self._doubt(label, sentence, "is too long for one word, and is unchanged")
            yield _Piece(passage)

    def _drafts(self, sentence: Passage) -> Iterator[Draft]:
        return drafts(sentence, self._translator.alphabet.spells)

    def _is_too_long(self, sentence: str) -> bool:
        if len(sentence.encode()) <= MAX_SENTENCE_TOKENS:
            return False
        return (
            len(sentence) > 20 * MAX_SENTENCE_TOKENS
            or self._generator.count_tokens(sentence) > MAX_SENTENCE_TOKENS
        )

    def _finished(self, piece: _Piece) -> Passage:
        if piece.order is None:
            return piece.before
        return [*piece.before, *self._translation(piece, piece.order), *piece.after]

    def _translation(self, piece: _Piece, order: Order) -> Passage:
        """The first draft whose output passes the checks, or else the sentence in pieces."""
        sentence, label = piece.sentence, piece.label
        for attempt, draft in enumerate(self._drafts(sentence)):
            order = self._orders.place(draft.text, label) if attempt else order
            output = self._orders.collect(order)
            is_wanted_cut = output.was_cut and not self._translator.retry
            problem = "hits the length limit" if output.was_cut else fault(draft.text, output.text)
            if problem and not is_wanted_cut:
                if halves := segments.halves(sentence):
                    return self._each_translated(halves, label)
                self._doubt(label, sentence, f"is unchanged, because its translation {problem}")
                return sentence
            if draft.survived(output.text) and (restored := self._restored(draft, output)):
                options = self._generator.options
                for word in options.force_words:
                    if word.strip() not in output.text:
                        self._doubt(label, sentence, f"was translated without the term {word!r}")
                if is_wanted_cut:
                    self._doubt(label, sentence, "was cut at the length limit that you set")
                elif may_lack_a_clause(draft.text, output.text) and not options.describe_one_text:
                    return self._fuller(restored, sentence, label)
                is_same = output.text.split() == draft.text.split() and not draft.terms
                return sentence if is_same else restored
        # The model sees no mark here, so it can lose none.
        self._doubt(label, sentence, f"was translated in pieces, to keep its {_kept(sentence)}")
        return self._each_translated([[part] for part in sentence], label)

    def _fuller(self, translation: Passage, sentence: Passage, label: str) -> Passage:
        """The translation in halves if it is clearly longer, which shows that text was dropped."""
        other = self._each_translated(segments.halves(sentence), label)
        is_fuller = len(outline(other)) > _CLEARLY_LONGER * len(outline(translation))
        return other if is_fuller else translation

    def _restored(self, draft: Draft, output: Output) -> Passage | None:
        text = output.text
        if draft.text[0].isupper() and not self._translator.alphabet.spells(text[:1].upper()):
            text = text[:1].upper() + text[1:]  # T5 has no Ö, so it starts with "öffnen"
        parts: Passage | None = [text]
        if draft.tags:
            evidence = partial(alignment.evidence, self._generator, output.token_ids)
            parts = with_tags(draft.text, draft.tags, text, evidence)
        return parts and draft.restored(parts)

    def _each_translated(self, passages: Iterable[Passage], label: str) -> Passage:
        self._allow_parts(label)
        pieces = [piece for passage in passages for piece in self._started(passage, label)]
        return [part for piece in pieces for part in self._finished(piece)]

    def _allow_parts(self, label: str) -> None:
        if self._generator.options.describe_one_text:
            raise ShiftrightError(
                f"{label} has to be translated in parts, but target_prefix, force_words, regex "
                "and json_schema apply to one sentence. Give one, or use a glossary for terms."
            )

    def _doubt(self, label: str, sentence: Passage, problem: str) -> None:
        text = joined(sentence)
        excerpt = text if len(text) <= 60 else f"{text[:57]}..."
        self._translator.report(f"{label}: {excerpt!r} {problem}.")


def _kept(sentence: Passage) -> str:
    has_terms = any(isinstance(part, Mark) and part.role is Role.TERM for part in sentence)
    return "glossary terms" if has_terms else "protected spans"


def _warn(message: str) -> None:
    warnings.warn(message, ShiftrightWarning, stacklevel=2)
