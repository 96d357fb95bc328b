"""Decodes one window, and again in another language or at rising temperatures if that fails."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from shiftright.decoding.queries import RowProcessors
from shiftright.speech.checks import LOOP, MIN_LOGPROB, RUNAWAY, Fault, check
from shiftright.speech.recognizer import LanguageChoice, Recognizer, WindowInfo, WindowJob, Work
from shiftright.speech.spans import TimedText, join, read_spans
from shiftright.speech.windows import MARGIN, Window, to_frames
from shiftright.transformer.ops import Frames

TEMPERATURES = (0.2, 0.4, 0.6, 0.8, 1.0)
_WORST_TIMESTAMP = to_frames(1.5)  # too early, for a text that is whole
_HOPELESS_LOOP = 32  # tokens
_TOKENS_PER_LOOK = 8  # for a loop, since this runs for each row of each step


class Decoded(NamedTuple):
    window: Window
    source: Frames
    info: WindowInfo
    texts: list[tuple[TimedText, Fault | None]]

    @property
    def runs_away(self) -> bool:
        return any(fault in RUNAWAY for _, fault in self.texts)

    @property
    def mean_logprob(self) -> float:
        return join([span for span, _ in self.texts]).mean_logprob if self.texts else -inf

    @property
    def passes(self) -> bool:
        return not self.runs_away and self.mean_logprob >= MIN_LOGPROB


def decode_with_fallback(
    recognizer: Recognizer,
    window: Window,
    source: Frames,
    language: LanguageChoice,
    second_language: Callable[[WindowInfo], str] | None = None,
    prefix: Sequence[int] | None = None,
) -> Work[Decoded]:
    """Return the first decode that passes, or else the best. One after a `prefix` is untimed."""
    ending = Ending(recognizer, window)

    def job(recognizer: Recognizer, language: LanguageChoice) -> WindowJob:
        return recognizer.job(source, language, prefix is None, rule=ending, prefix=prefix or ())

    def decode(*jobs: WindowJob) -> Work[list[Decoded]]:
        yield jobs
        spans = (read_spans(recognizer, recognizer.result(job), window) for job in jobs)
        return [
            Decoded(window, source, job.info, check(recognizer, window, job.info, own))
            for job, own in zip(jobs, spans, strict=True)
        ]

    (first,) = tried = yield from decode(job(recognizer, language))
    # An accent can pass for a language.
    other = second_language(first.info) if second_language else first.info.language
    if first.texts and not first.passes and other != first.info.language:
        tried += yield from decode(job(recognizer, other))
    best = max(tried, key=lambda one: (one.passes, one.mean_logprob))
    if not best.runs_away:
        return best
    # They share the encoder's output and each step, so five cost what five beams do.
    languages = [one.info.language for one in tried]
    jobs = (job(_sampling(recognizer, t), own) for t in TEMPERATURES for own in languages)
    samples = yield from decode(*jobs)
    sound = (one for one in tried if one.texts and not one.runs_away)
    return next((one for one in samples if one.passes), next(sound, best))


def _sampling(recognizer: Recognizer, temperature: float) -> Recognizer:
    seed = ((recognizer.request.options.seed or 0) + round(10 * temperature)) % 2**64
    no_beams = {"num_beams": 1, "num_beam_groups": 1, "diversity_penalty": 0}
    return recognizer.with_options(do_sample=True, temperature=temperature, seed=seed, **no_beams)


class Ending:
    """The logits processor that says when a window's text may end, and when it must."""

    def __init__(self, recognizer: Recognizer, window: Window) -> None:
        self._end = recognizer.tokens.end
        self._vocabulary = recognizer.request.spec.decoder.vocabulary
        # A text that opens by this timestamp has a voice to go by.
        last_frame = len(window) - MARGIN - _WORST_TIMESTAMP
        self._last_opening = recognizer.tokens.first_timestamp + last_frame

    def __call__(self, generated: Sequence[int], row: RowProcessors) -> RowProcessors:
        end, count = self._end, len(generated)
        if count >= 2 and end < generated[-2] <= generated[-1] <= self._last_opening:
            # Whisper has learnt to open its last text and leave it to the next window. Ours
            # end at a pause, and the next one starts after it.
            return row._replace(banned_ranges=(*row.banned_ranges, (end, end + 1)))
        if count % _TOKENS_PER_LOOK == 0 and count >= _HOPELESS_LOOP:
            loop = LOOP.match("".join(chr(token) for token in reversed(generated) if token < end))
            if loop and len(loop[0]) >= _HOPELESS_LOOP:  # it would run on to the length limit
                return RowProcessors(banned_ranges=((0, end), (end + 1, self._vocabulary)))
        return row
