"""Runs the model for several windows at a time, and settles the language of each."""

from collections import Counter, deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field
from itertools import islice

from shiftright.speech.checks import is_sure_of_language
from shiftright.speech.ending import Ending
from shiftright.speech.passages import Passage
from shiftright.speech.recognizer import Opening, Recognizer, WindowJob
from shiftright.speech.retries import Attempt, Decoded, Work, decode_and_retry
from shiftright.speech.sound import to_frames
from shiftright.speech.windows import Window

WINDOWS_IN_FLIGHT = 8  # to share the weights' trips from memory; more only take more of it
_ENOUGH_TO_TELL = to_frames(2)  # of sound, for its language


@dataclass(eq=False)
class _InFlight:
    window: Window
    work: Work
    attempt: Attempt  # that `job` is for
    job: WindowJob
    usual_language: str | None = None
    is_language_settled: bool = False  # for `job`
    passages: list[Passage] | None = None  # once it is done


@dataclass
class WindowDecoder:
    """For one recording. With no `language`, the windows vote on it."""

    recognizer: Recognizer
    language: str | None
    _votes: Counter[str] = field(default_factory=Counter)

    def run(self, windows: Iterable[Window]) -> Generator[tuple[Window, list[Passage]], None, None]:
        """Each window's passages, in order.

        A window starts when the one WINDOWS_IN_FLIGHT before it is reported, so the votes that it
        goes by do not depend on how the jobs happen to share steps.
        """
        unread, flying = iter(windows), deque[_InFlight]()
        try:
            while True:
                known = len(flying)
                for window in islice(unread, WINDOWS_IN_FLIGHT - known):
                    work = decode_and_retry(self.recognizer, Attempt(window))
                    job = self._submit(attempt := next(work), self.language)
                    flying.append(_InFlight(window, work, attempt, job))
                self._vote(list(flying)[known:])
                if not flying:
                    return
                while (passages := flying[0].passages) is None:
                    self._advance([one for one in flying if one.passages is None])
                yield flying.popleft().window, passages
        finally:
            for one in flying:
                self.recognizer.request.cancel(one.job)

    def _submit(self, attempt: Attempt, language: str | None) -> WindowJob:
        recognizer, window = self.recognizer, attempt.window
        if attempt.is_greedy:
            recognizer = recognizer.with_options(num_beams=1, num_beam_groups=1)
        job = recognizer.job(window.samples, language, rule=Ending.of(recognizer, window))
        recognizer.request.submit(job)
        return job

    def _vote(self, new: list[_InFlight]) -> None:
        for one in new if self.language is None else ():
            opening = self._opening(one.job)
            if is_sure_of_language(opening):
                self._votes[opening.language] += int(one.window.has_sound.sum())
        for one in new if self._votes else ():
            one.usual_language = self._votes.most_common(1)[0][0]

    def _opening(self, job: WindowJob) -> Opening:
        self.recognizer.request.wait(job, until=lambda: job.opening is not None)
        assert job.opening
        return job.opening

    def _advance(self, unfinished: list[_InFlight]) -> None:
        """Steps until one of them needs attention, and gives it."""

        def needs_attention(one: _InFlight) -> bool:
            return one.job.is_over or (not one.is_language_settled and one.job.opening is not None)

        request = self.recognizer.request
        request.wait(unfinished[0].job, until=lambda: any(map(needs_attention, unfinished)))
        for one in filter(needs_attention, unfinished):
            opening = self._opening(one.job)
            if not one.is_language_settled:
                one.is_language_settled = True
                is_other = one.usual_language not in (None, opening.language)
                if is_other and not _stands_out(one.attempt.window, opening):
                    request.cancel(one.job)
                    one.job = self._submit(one.attempt, one.usual_language)
                continue
            try:
                one.attempt = one.work.send(Decoded(opening, self.recognizer.result(one.job)))
                one.job, one.is_language_settled = self._submit(one.attempt, self.language), False
            except StopIteration as end:
                one.passages = end.value


def _stands_out(window: Window, opening: Opening) -> bool:
    """Held to another language than is spoken, the model translates the speech or leaves it out."""
    return is_sure_of_language(opening) and window.has_sound.sum() >= _ENOUGH_TO_TELL
