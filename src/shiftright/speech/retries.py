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
from shiftright.speech.segments import Stretch, to_stretches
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
    ) -> Work[tuple[WindowInfo, list[Stretch]]]:
        recognizer, second = self.recognizer, runner_up if language is None else None
        decoded = yield from decode_with_fallback(recognizer, window, source, language, second)
        stretches = yield from to_stretches(recognizer, decoded, self.with_words)
        turns = (yield from split_by_language(recognizer, decoded)) if self.detects_language else []
        if not turns:
            return decoded.info, (yield from self._mend(decoded, stretches, _RETRIES))
        stretches = []
        for part, own in turns:
            stretches += yield from self._decode_part(part, own, decoded.info.language, _RETRIES)
        return decoded.info, stretches

    def _mend(
        self, decoded: Decoded, stretches: list[Stretch], retries: int
    ) -> Work[list[Stretch]]:
        """Decode faulty stretches and voices without text again, and keep what says more."""
        window, language = decoded.window, decoded.info.language
        for texts, start, end in reversed(_to_redo(window, stretches)):
            part, found = window.between(start, end).trimmed(), []
            if retries:
                for smaller in _parts_to_retry(part, window, stretches[texts]):
                    found += yield from self._decode_part(smaller, language, language, retries - 1)
            if _text_bytes(found) > _text_bytes(stretches[texts]):
                stretches[texts] = found
            elif part.voice_seconds >= _WORTH_A_WARNING and not stretches[texts]:
                stretches[texts] = [Stretch(*part.seconds(), Fault.NO_TEXT)]
        return stretches

    def _decode_part(
        self, part: Window, expected: str, usual: str, retries: int
    ) -> Work[list[Stretch]]:
        recognizer = self.recognizer
        language = partial(choose_language, part, {expected: 1}) if self.detects_language else usual
        source = recognizer.frames(part.samples)
        decoded = yield from decode_with_fallback(
            recognizer, part, source, language, lambda _: usual
        )
        stretches = yield from to_stretches(recognizer, decoded, self.with_words)
        return (yield from self._mend(decoded, stretches, retries))


def _to_redo(window: Window, stretches: list[Stretch]) -> list[tuple[slice, float, float]]:
    """Return the runs of stretches to decode again, with their times. A voice without text is one.

    A run takes in the neighbours that no pause parts it from, so that no word is cut in two.
    """
    ends, starts = [0.0, *(p.end for p in stretches)], [*(p.start for p in stretches), inf]
    passing = [at for at, stretch in enumerate(stretches) if stretch.fault in _PASSING]
    runs: list[slice] = []
    for before, stop in pairwise([-1, *passing, len(stretches)]):
        first = before + 1
        gap_start = ends[first] + TIMESTAMP_ERROR if first else 0.0
        gap = window.between(gap_start, starts[stop] - TIMESTAMP_ERROR)
        if first == stop and gap.voice_seconds < _WORTH_A_RETRY:
            continue
        if first and not stretches[first - 1].ends_at_pause:
            first -= 1
        if (
            stop < len(stretches)
            and window.between(starts[stop] - 0.05, starts[stop]).voice_seconds
        ):
            stop += 1
        if runs and runs[-1].stop >= first:
            first = runs.pop().start
        runs.append(slice(first, stop))
    return [(run, ends[run.start], starts[run.stop]) for run in runs]


def _parts_to_retry(part: Window, whole: Window, stretches: list[Stretch]) -> list[Window]:
    """Return the part, or its halves if it would go wrong in the same way.

    It would if it is nearly the whole, or if the model wrote a repeated sentence only once.
    """
    is_nearly_all = part.voice_seconds >= _NEARLY_ALL * whole.voice_seconds
    is_sparse = any(stretch.fault is Fault.SPARSE for stretch in stretches)
    if part.voice_seconds < _WORTH_HALVING or not (is_nearly_all or is_sparse):
        return [part] if part and not is_nearly_all else []
    cut = part.best_pause(len(part) // 4, 3 * len(part) // 4, aim=len(part) // 2)
    return list(filter(None, [part[:cut].trimmed(), part[cut:].trimmed()]))


def _text_bytes(stretches: list[Stretch]) -> int:
    """Measure how much is said in the stretches that can be trusted."""
    trusted = [p for p in stretches if p.fault in (*_PASSING, Fault.SPARSE)]
    return sum(spoken_bytes(segment.text) for p in trusted for segment in p.segments)
