"""Runs the work on several windows at a time, while another thread reads on."""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from time import monotonic

from shiftright.engine.jobs import Job
from shiftright.speech.languages import choose_language
from shiftright.speech.read_ahead import ReadAhead
from shiftright.speech.recognizer import Recognizer, WindowInfo
from shiftright.speech.retries import WindowWork
from shiftright.speech.segments import Stretch
from shiftright.speech.windows import Window, cut_into_windows
from shiftright.transformer.ops import Frames
from shiftright.translation.cancellation import stop_if_cancelled

WINDOWS_IN_FLIGHT = 8  # to share the weights' trips from memory; more only take more of it
_REPORT_SECONDS = 0.1
# For the progress: the share of a window's work that is done once it is read, and once encoded.
_READ_SHARE, _ENCODED_SHARE = 0.1, 0.5
_TOKENS_PER_SECOND = 4  # of voice


class _InFlight:
    def __init__(
        self, work: WindowWork, window: Window, source: Frames, language: str | None
    ) -> None:
        self.window, self.source, self.language = window, source, language
        self.jobs: Sequence[Job] = []
        self.outcome: tuple[WindowInfo, list[Stretch]] | None = None
        self._request, self._steps = work.recognizer.request, work.run(window, source, language)
        self.advance()
        self._first_job = self.jobs[0]

    @property
    def can_advance(self) -> bool:
        return self.outcome is None and all(job.is_over for job in self.jobs)

    def advance(self) -> None:
        for job in self.jobs:
            self._request.wait(job)  # raises its error
        try:
            self.jobs = next(self._steps)
        except StopIteration as end:
            self.jobs, self.outcome = [], end.value
        for job in self.jobs:
            self._request.submit(job)

    @property
    def seconds_done(self) -> float:
        """Estimate the seconds that are transcribed, from how far the first decode has come."""
        job, (start, end) = self._first_job, self.window.seconds()
        if not job.steps:
            return _READ_SHARE * (end - start)
        written = 1 if job.is_over else job.steps / (_TOKENS_PER_SECOND * self.window.voice_seconds)
        return (_ENCODED_SHARE + (1 - _ENCODED_SHARE) * min(written, 1)) * (end - start)


def decode_recording(
    recognizer: Recognizer,
    with_words: bool,
    blocks: Iterable[Window],
    language: str | None,
    report: Callable[[float], None],
) -> Generator[list[Stretch], None, None]:
    """Yield each window's stretches, in order. `report` gets the seconds done."""
    work, request = WindowWork(recognizer, with_words, language is None), recognizer.request
    windows = cut_into_windows(blocks, recognizer.window_frames)
    sources = ((w, recognizer.frames(w.samples)) if w else None for w in windows)
    flying, heard, done = deque[_InFlight](), Counter[str](), 0.0

    def has_room() -> bool:
        return len(flying) < WINDOWS_IN_FLIGHT

    def needs_attention() -> bool:
        is_due = monotonic() > last_report + _REPORT_SECONDS
        return is_due or (has_room() and reader.is_ready) or any(w.can_advance for w in flying)

    try:
        with closing(ReadAhead(sources)) as reader:
            while flying or not reader.is_at_end:
                stop_if_cancelled()
                report(done + sum(one.seconds_done for one in flying))
                last_report = monotonic()
                if has_room() and (item := reader.take(0 if flying else _REPORT_SECONDS)):
                    flying.append(_InFlight(work, *item, language))
                elif flying and (outcome := flying[0].outcome):
                    first, (info, stretches) = flying.popleft(), outcome
                    usual = _usual_language(first.window, info, stretches, heard)
                    if usual and first.language is None:
                        flying.appendleft(_InFlight(work, first.window, first.source, usual))
                        continue
                    count_languages(stretches, heard)
                    done = first.window.seconds()[1]
                    yield stretches
                elif flying:
                    if job := next((j for w in flying for j in w.jobs if not j.is_over), None):
                        request.wait(job, until=needs_attention)
                    for one in flying:
                        if one.can_advance:
                            one.advance()
    finally:
        for one in flying:
            for job in one.jobs:
                request.cancel(job)


def _usual_language(
    window: Window, info: WindowInfo, stretches: list[Stretch], heard: Counter[str]
) -> str | None:
    """Return the language to decode a window again in, if its own is new and not convincing.

    Only the windows before it count, so that the order of the engine's steps has no effect.
    """
    if not heard or info.language in heard or not stretches:
        return None
    if all(stretch.fault for stretch in stretches):
        return heard.most_common(1)[0][0]
    chosen = choose_language(window, heard, info.language_probabilities)
    return chosen if chosen in heard else None


def count_languages(stretches: Iterable[Stretch], heard: Counter[str]) -> None:
    for stretch in stretches:
        for segment in stretch.segments:
            heard[segment.language or ""] += len(segment.text)
