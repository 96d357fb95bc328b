"""Translates a stream of texts sentence by sentence, keeping everything between the sentences."""

import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from shiftright.errors import ShiftrightWarning
from shiftright.results import Result
from shiftright.translation.sentences import split_in_two, split_sentences

MAX_SENTENCE_TOKENS = 160  # past this, models trained on sentences start to skip clauses
_PIECES_AHEAD = 512  # keeps the batch full, and the memory bounded


class Sentences(Protocol):
    """Decodes single sentences. Those that are submitted together share the engine's steps."""

    def count_tokens(self, sentence: str) -> int: ...

    def submit(self, sentence: str, label: str) -> Any: ...

    def result(self, job: Any) -> Result: ...

    def cancel(self, job: Any) -> None: ...


@dataclass
class _Piece:
    text: str
    label: str
    job: Any = None  # None if the text has no words, and passes through
    ends_text: bool = False


class Translator:
    def __init__(self, sentences: Sentences, language: str, retry: bool) -> None:
        """With `retry`, a sentence whose translation hits the length limit is redone in halves."""
        self._sentences = sentences
        self._language = language
        self._retry = retry

    def translate(self, texts: Iterable[tuple[str, str]]) -> Iterator[str]:
        """One translation per pair of text and label, in order. It reads a bounded way ahead."""
        parts: list[str] = []
        for piece, translation in self._translated(self._pieces(texts)):
            parts.append(translation)
            if piece.ends_text:
                yield "".join(parts)
                parts.clear()

    def _pieces(self, texts: Iterable[tuple[str, str]]) -> Iterator[_Piece]:
        for text, label in texts:
            for sentence in split_sentences(text, self._language):
                yield from self._submitted(sentence, label)
            yield _Piece("", label, ends_text=True)

    def _submitted(self, text: str, label: str) -> Iterator[_Piece]:
        sentence = text.strip()
        if not any(map(str.isalpha, sentence)):
            yield _Piece(text, label)
        elif self._is_too_long(sentence) and (halves := _halves(text)):
            for half in halves:
                yield from self._submitted(half, label)
        else:
            yield _Piece(text, label, self._sentences.submit(sentence, label))

    def _is_too_long(self, sentence: str) -> bool:
        if len(sentence.encode()) <= MAX_SENTENCE_TOKENS:
            return False
        return (
            len(sentence) > 20 * MAX_SENTENCE_TOKENS
            or self._sentences.count_tokens(sentence) > MAX_SENTENCE_TOKENS
        )

    def _translated(self, pieces: Iterator[_Piece]) -> Iterator[tuple[_Piece, str]]:
        ahead: deque[_Piece] = deque()
        try:
            while True:
                ahead.extend(islice(pieces, _PIECES_AHEAD - len(ahead)))
                if not ahead:
                    return
                yield ahead[0], self._translation(ahead[0])
                ahead.popleft()
        finally:
            for piece in ahead:
                if piece.job is not None:
                    self._sentences.cancel(piece.job)

    def _translation(self, piece: _Piece) -> str:
        if piece.job is None:
            return piece.text
        result = self._sentences.result(piece.job)
        translation = " ".join(result.text.split())  # one line in gives one line out
        cut = result.finish_reason == "length"
        if cut and not self._retry:
            _warn(f"{piece.label}: a translation was cut at the length limit that you set.")
        elif cut or not translation:
            if halves := _halves(piece.text):
                pieces = (p for half in halves for p in self._submitted(half, piece.label))
                return "".join(text for _, text in self._translated(pieces))
            _warn(f"{piece.label}: {piece.text.strip()!r:.60} got no translation and is unchanged.")
            return piece.text
        return piece.text.replace(piece.text.strip(), translation, 1)


def _halves(text: str) -> tuple[str, str] | None:
    halves = split_in_two(text.strip())
    if halves is None:
        return None
    cut = len(text) - len(text.lstrip()) + len(halves[0])
    return text[:cut], text[cut:]


def _warn(message: str) -> None:
    warnings.warn(message, ShiftrightWarning, stacklevel=2)
