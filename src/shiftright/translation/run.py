"""One call's way through its sentences, with the checks that nothing gets lost."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from shiftright.translation import alignment, segments
from shiftright.translation.drafts import Draft, drafts
from shiftright.translation.faults import fault, may_lack_a_clause
from shiftright.translation.marks import (
    Mark,
    Passage,
    Role,
    has_words,
    joined,
    outline,
    tidied,
)
from shiftright.translation.memory import Order, Orders, Output
from shiftright.translation.tags import with_tags

if TYPE_CHECKING:
    from shiftright.translation.translator import Translator

MAX_SENTENCE_TOKENS = 160  # past this, models trained on sentences start to skip clauses
_MAX_SENTENCE_PARTS = 80  # strings and marks
_CLEARLY_LONGER = 1.2
_PIECES_AHEAD = 512  # keeps the batch full, and the memory bounded


@dataclass
class Piece:
    before: Passage  # passes through, like `after`
    sentence: Passage = ()
    after: Passage = ()
    label: str = ""
    order: Order | None = None  # for the first draft
    ends_passage: bool = False


class Run:
    def __init__(self, translator: "Translator", count_lines: bool) -> None:
        self._translator = translator
        self._generator = translator.generator
        self._orders = Orders(translator.generator, translator.store)
        self._count_lines = count_lines

    def translated(self, passages: Iterable[tuple[Passage, str]]) -> Iterator[Passage]:
        pieces = (piece for passage, label in passages for piece in self._pieces(passage, label))
        ahead: deque[Piece] = deque()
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

    def _pieces(self, passage: Passage, label: str) -> Iterator[Piece]:
        has_lines = self._count_lines and "\n" in joined(passage).rstrip()
        passage, line = self._translator.protected(passage), 1
        for sentence in segments.sentences(passage, self._translator.language):
            yield from self._started(sentence, f"{label}, line {line}" if has_lines else label)
            line += joined(sentence).count("\n") if has_lines else 0
        yield Piece((), ends_passage=True)

    def _started(self, passage: Passage, label: str) -> Iterator[Piece]:
        if not has_words(passage):
            yield Piece(passage)
            return
        if len(passage) > _MAX_SENTENCE_PARTS and (halves := segments.halves(passage)):
            yield from (piece for half in halves for piece in self._started(half, label))
            return
        before, sentence, after = segments.peel(passage)
        draft = next(self._drafts(sentence), None) if has_words(sentence) else None
        if draft and not self._is_too_long(draft.text):
            yield Piece(before, sentence, after, label, self._orders.place(draft.text, label))
        elif halves := segments.halves(passage):
            yield from (piece for half in halves for piece in self._started(half, label))
        else:
            if has_words(sentence):
                self._doubt(label, sentence, "is too long for one word, and is unchanged")
            yield Piece(passage)

    def _drafts(self, sentence: Passage) -> Iterator[Draft]:
        return drafts(sentence, self._translator.alphabet.spells)

    def _is_too_long(self, sentence: str) -> bool:
        if len(sentence.encode()) <= MAX_SENTENCE_TOKENS:
            return False
        return (
            len(sentence) > 20 * MAX_SENTENCE_TOKENS
            or self._generator.count_tokens(sentence) > MAX_SENTENCE_TOKENS
        )

    def _finished(self, piece: Piece) -> Passage:
        if piece.order is None:
            return piece.before
        return [*piece.before, *self._translation(piece, piece.order), *piece.after]

    def _translation(self, piece: Piece, order: Order) -> Passage:
        """The first draft whose output passes the checks, or else the sentence in pieces."""
        sentence, label = piece.sentence, piece.label
        for attempt, draft in enumerate(self._drafts(sentence)):
            order = self._orders.place(draft.text, label) if attempt else order
            output = self._orders.collect(order)
            wanted_cut = self._wanted_cut(output)
            if problem := self._problem(draft, output):
                if not wanted_cut and (halves := segments.halves(sentence)):
                    return self._each_translated(halves, label)
                self._doubt(label, sentence, f"is unchanged, because its translation {problem}")
                return sentence
            if restored := self._restored(draft, self._capitalized(draft, output)):
                if wanted_cut:
                    self._doubt(label, sentence, wanted_cut)
                elif may_lack_a_clause(draft.text, output.text):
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

    def _wanted_cut(self, output: Output) -> str | None:
        """What to report, if the caller's own options ended the output early."""
        if output.ending == "stop string":
            return "was cut at a stop string that you set"
        if output.ending == "limit" and not self._translator.retry:
            return "was cut at the length limit that you set"
        return None

    def _problem(self, draft: Draft, output: Output) -> str | None:
        options, is_cut = self._generator.options, self._wanted_cut(output)
        if output.ending == "limit" and not is_cut:
            return "hits the length limit"
        if output.ending == "line break" and output.text.endswith(":") and ":" not in draft.text:
            return "is only announced"
        # A minimum length pads each half as much as the whole, so halves would be no cure.
        if is_cut or options.min_new_tokens or options.min_length > 1:
            return None if output.text else "is empty"
        return fault(draft.text, output.text)

    def _capitalized(self, draft: Draft, output: Output) -> Output:
        """T5 has no Ö, so it starts with "öffnen"."""
        capital = output.text[:1].upper()
        if draft.text[0].isupper() and not self._translator.alphabet.spells(capital):
            return output._replace(text=capital + output.text[1:])
        return output

    def _restored(self, draft: Draft, output: Output) -> Passage | None:
        """With the marks back in. None if one of them did not survive."""
        if not draft.survived(text := output.text):
            return None
        parts: Passage | None = [text]
        if draft.tags:
            evidence = partial(alignment.evidence, self._generator, output.token_ids)
            parts = with_tags(draft.text, draft.tags, text, evidence)
        return parts and draft.restored(parts)

    def _each_translated(self, passages: Iterable[Passage], label: str) -> Passage:
        pieces = [piece for passage in passages for piece in self._started(passage, label)]
        return [part for piece in pieces for part in self._finished(piece)]

    def _doubt(self, label: str, sentence: Passage, problem: str) -> None:
        text = joined(sentence)
        excerpt = text if len(text) <= 60 else f"{text[:57]}..."
        self._translator.report(f"{label}: {excerpt!r} {problem}.")


def _kept(sentence: Passage) -> str:
    has_terms = any(isinstance(part, Mark) and part.role is Role.TERM for part in sentence)
    return "glossary terms" if has_terms else "protected spans"
