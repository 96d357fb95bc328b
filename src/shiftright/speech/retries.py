"""The work on one window: decode it, keep what passes the checks, and decode the rest alone.

The model goes wrong where a window mixes things: loud and quiet, or two languages. The work is a
generator of jobs, so that one window's retries share the engine's steps with the other windows.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import inf

from shiftright.speech.checks import Fault, spoken_bytes
from shiftright.speech.fallback import Decoded, decode_with_fallback
from shiftright.speech.languages import choose_language, runner_up, split_by_language
from shiftright.speech.recognizer import Recognizer, WindowInfo, Work
from shiftright.speech.segments import Passage, to_passages
from shiftright.speech.spans import TIMESTAMP_ERROR
from shiftright.speech.windows import Window
from shiftright.transformer.ops import Frames

_RETRIES = 2  # one within the other
_WORTH_A_RETRY, _WORTH_A_WARNING, _WORTH_HALVING = 0.5, 2, 4  # seconds of voice
_NEARLY_ALL = 0.9  # of a window's voice, which would only be decoded the same way again
_PASSING = (None, Fault.UNSURE)  # with less context, the model would be less sure still


@dataclass(frozen=True)
class WindowWork:
    recognizer: Recognizer
    with_words: bool
    detects_language: bool

    def run(
        self, window: Window, source: Frames, language: str | None
    ) -> Work[tuple[WindowInfo, list[Passage]]]:
        recognizer, second = self.recognizer, runner_up if language is None else None
        decoded = yield from decode_with_fallback(recognizer, window, source, language, second)
        passages = yield from to_passages(recognizer, decoded, self.with_words)
        turns = (yield from split_by_language(recognizer, decoded)) if self.detects_language else []
        if not turns:
            return decoded.info, (yield from self._mend(decoded, passages, _RETRIES))
        passages = []
        for part, own in turns:
            passages += yield from self._decode_part(part, own, decoded.info.language, _RETRIES)
        return decoded.info, passages

    def _mend(self, decoded: Decoded, passages: list[Passage], retries: int) -> Work[list[Passage]]:
        """Decode the faulty passages and the voices without text again, and keep what says more."""
        window, language = decoded.window, decoded.info.language
        for texts, start, end in reversed(_to_redo(window, passages)):
            part, found = window.between(start, end).trimmed(), []
            for smaller in _parts_to_retry(part, window) if retries else []:
                found += yield from self._decode_part(smaller, language, language, retries - 1)
            if _text_bytes(found) > _text_bytes(passages[texts]):
                passages[texts] = found
            elif part.voice_seconds >= _WORTH_A_WARNING and not passages[texts]:
                passages[texts] = [Passage(*part.seconds(), Fault.NO_TEXT)]
        return passages

    def _decode_part(
        self, part: Window, expected: str, usual: str, retries: int
    ) -> Work[list[Passage]]:
        recognizer = self.recognizer
        language = partial(choose_language, part, {expected: 1}) if self.detects_language else usual
        source = recognizer.frames(part.samples)
        decoded = yield from decode_with_fallback(
            recognizer, part, source, language, lambda _: usual
        )
        passages = yield from to_passages(recognizer, decoded, self.with_words)
        return (yield from self._mend(decoded, passages, retries))


def _to_redo(window: Window, passages: list[Passage]) -> list[tuple[slice, float, float]]:
    """Return the runs of passages to decode again, with their times. A voice without text is one.

    A run takes in the neighbours that no pause parts it from, so that no word is cut in two.
    """
    ends, starts = [0.0, *(p.end for p in passages)], [*(p.start for p in passages), inf]
    passing = [at for at, passage in enumerate(passages) if passage.fault in _PASSING]
    runs: list[slice] = []
    for before, stop in pairwise([-1, *passing, len(passages)]):
        first = before + 1
        gap = window.between(
            ends[first] + TIMESTAMP_ERROR * bool(first), starts[stop] - TIMESTAMP_ERROR
        )
        if first == stop and gap.voice_seconds < _WORTH_A_RETRY:
            continue
        if first and not passages[first - 1].ends_at_pause:
            first -= 1
        if stop < len(passages) and window.between(starts[stop] - 0.05, starts[stop]).voice_seconds:
            stop += 1
        runs.append(slice(runs.pop().start if runs and runs[-1].stop >= first else first, stop))
    return [(run, ends[run.start], starts[run.stop]) for run in runs]


def _parts_to_retry(part: Window, whole: Window) -> list[Window]:
    """Return the part, or its halves if it is nearly the whole."""
    if part.voice_seconds < _NEARLY_ALL * whole.voice_seconds:
        return [part] if part else []
    if part.voice_seconds < _WORTH_HALVING:
        return []
    cut = part.best_pause(len(part) // 4, 3 * len(part) // 4, aim=len(part) // 2)
    return list(filter(None, [part[:cut].trimmed(), part[cut:].trimmed()]))


def _text_bytes(passages: list[Passage]) -> int:
    """Measure how much is said in the passages that can be trusted."""
    trusted = [p for p in passages if p.fault in (*_PASSING, Fault.SPARSE)]
    return sum(spoken_bytes(segment.text) for p in trusted for segment in p.segments)
