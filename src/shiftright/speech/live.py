"""Transcribes speech while it is spoken. What has been given out is never taken back.

While someone speaks, the window is decoded again each second, and the words that two decodes agree
on are given out. They then open every later decode of that window. A pause settles the rest, and so
does an empty block, which says that the source has stalled.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import chain
from time import monotonic

from shiftright.decoding.hypothesis import shared_length
from shiftright.speech.checks import Fault
from shiftright.speech.decoding import count_languages
from shiftright.speech.fallback import decode_with_fallback
from shiftright.speech.languages import choose_language, is_ruled_out
from shiftright.speech.recognizer import LanguageChoice, Recognizer
from shiftright.speech.segments import Stretch, segments_of
from shiftright.speech.spans import TimedText, join
from shiftright.speech.windows import EMPTY, Window, to_frames
from shiftright.speech.words import time_words

_STEP = to_frames(0.16)  # of new sound, after which it looks for a pause
_PAUSE = to_frames(0.5)
_FIRST_DECODE, _DECODE_INTERVAL = 1.5, 1.0  # seconds
_CONTEXT = to_frames(15)  # up to this, what was settled before a pause stays in the window


def decode_live(
    recognizer: Recognizer,
    with_words: bool,
    blocks: Iterable[Window],
    language: str | None,
    report: Callable[[float], None],
) -> Generator[list[Stretch], None, None]:
    """Yield the stretches that each decode settles. `report` gets the seconds done."""
    current = _OpenWindow(recognizer, with_words, language)
    due = None  # the time in the recording of the next decode, while someone speaks
    steps = (block[at : at + _STEP] for block in blocks for at in range(0, len(block) or 1, _STEP))
    for step in chain(steps, [EMPTY]):
        if not step:
            if due is not None and current.window:
                yield current.decode(is_finished=True)
            due = None
            continue
        window = current.window = current.window.extended(step)[-recognizer.window_frames :]
        report(now := step.seconds()[1])
        if due is None and step.has_voice.any():
            due = now + _FIRST_DECODE
        if due is None:
            continue
        if not window.has_voice[-_PAUSE:].any():
            yield current.decode(is_finished=True)
            due = None
        elif now >= due or current.is_full:
            began = monotonic()
            stretches = current.decode(is_finished=False)
            due = now + max(_DECODE_INTERVAL, 2 * (monotonic() - began))  # a slow model keeps up
            yield stretches


class _OpenWindow:
    def __init__(self, recognizer: Recognizer, with_words: bool, language: str | None) -> None:
        self.window = EMPTY
        self._recognizer, self._with_words = recognizer, with_words
        self._given_language, self._language = language, ""
        self._heard = Counter[str]()
        self._settled: list[TimedText] = []  # words
        self._guess: list[str] = []  # the last decode's further words
        self._turn_start = 0  # after a pause in the window, until a word beyond it is settled

    @property
    def is_full(self) -> bool:
        tokens = sum(len(word.token_ids) for word in self._settled)
        is_long = len(self.window) + _STEP > self._recognizer.window_frames
        return is_long or tokens > self._recognizer.request.spec.decoder.max_length // 4

    def decode(self, is_finished: bool) -> list[Stretch]:
        """Decode what follows the settled words, and return those that this settles."""
        self._drop_context_in_another_language()
        recognizer, window, is_full = self._recognizer, self.window, self.is_full
        language: LanguageChoice = self._language if self._settled else self._given_language
        language = language or partial(choose_language, window, self._heard)
        prefix = [token for word in self._settled for token in word.token_ids]
        source = recognizer.frames(window.samples)
        work = decode_with_fallback(recognizer, window, source, language, prefix=prefix)
        decoded = recognizer.run(work)
        words = []
        if spans := [span for span, _ in decoded.texts]:  # several, if it writes timestamps unasked
            parts = [join(part) for part in (self._settled, spans) if part]
            words = recognizer.run(time_words(recognizer, decoded, parts))[-1]
        self._language = decoded.info.language

        texts = [word.text for word in words]
        if is_finished:
            count = len(words)
        else:  # the last word may be half spoken
            count = len(texts[:-1]) if is_full else shared_length(texts[:-1], self._guess)
        self._guess = texts[count:]
        self._settled += words[:count]
        if is_full or (is_finished and (self.is_full or len(window) > _CONTEXT)):
            cut = words[count].start if count < len(words) else len(window)
            self.window = window[max(cut, len(window) // 2) :]
            self._settled, self._guess = [], []
        if is_finished and self._settled:
            self._turn_start = len(window)
        elif count or not self._settled:
            self._turn_start = 0

        segments = segments_of(decoded, words[:count], self._with_words)
        # A text is bound to be sparse, since it lacks the settled words.
        fault = next((own for _, own in decoded.texts if own not in (None, Fault.SPARSE)), None)
        stretches = [Stretch(s.start, s.end, fault, [s]) for s in segments]
        count_languages(stretches, self._heard)
        return stretches

    def _drop_context_in_another_language(self) -> None:
        if self._turn_start and not self._given_language:
            turn = self.window[self._turn_start :]
            if self._recognizer.run(is_ruled_out(self._recognizer, self._language, turn)):
                self.window, self._settled, self._guess, self._turn_start = turn, [], [], 0
