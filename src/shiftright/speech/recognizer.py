"""One window of speech as a job for the engine."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shiftright.decoding.answers import answer, log_softmax
from shiftright.decoding.choice import Watch, rows_per_step
from shiftright.decoding.queries import Everything, Given
from shiftright.decoding.strategy import Outcome, Search, Step, dead_end
from shiftright.decoding.timestamps import Rule, Timestamps
from shiftright.engine.jobs import Generation, Job
from shiftright.engine.teacher_forcing import AlignmentJob, AllLogits
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import Task
from shiftright.families.speech import SpeechTokens, find_language
from shiftright.generation.request import Request
from shiftright.generation.resources import Resources
from shiftright.inputs.texts import check_text
from shiftright.results import Result
from shiftright.speech.features import SAMPLES_PER_POSITION, Floats, log_mel
from shiftright.transformer.ops import Backend, Frames

T = TypeVar("T")
Work = Generator[Sequence[Job], None, T]  # yields jobs, and goes on once they are all done
# A code, or a function that picks one by their probabilities. None takes the likeliest.
LanguageChoice = str | Callable[[Mapping[str, float]], str] | None

TASKS = ("transcribe", "translate")
_DEFAULTS = {"num_beams": 5, "merge_beams": False}  # merged beams mishear noisy speech
_LABEL = "The prompt"
_PROBE_PADDING = 50  # positions


class WindowInfo(NamedTuple):
    """What the model makes of a window before it writes."""

    language: str  # that the window is decoded in
    language_probabilities: Mapping[str, float]
    no_speech_probability: float


class WindowJob(Generation):
    infos: list[WindowInfo]  # its search adds one, and so needs no reference back to the job

    @property
    def info(self) -> WindowInfo:
        return self.infos[-1]


@dataclass(frozen=True)
class Recognizer:
    """One task and choice of options. Threads may share it."""

    request: Request
    backend: Backend
    tokens: SpeechTokens
    task: str
    prompt: Sequence[int]  # the decoder's, up to the token that starts a transcript

    @classmethod
    def of(
        cls,
        resources: Resources,
        backend: Backend,
        tokens: SpeechTokens,
        task: str | None,
        prompt: str | None,
        given: Mapping[str, Any],
    ) -> "Recognizer":
        task = tokens.task if task is None else task
        if task not in TASKS:
            raise ShiftrightError(f"task must be transcribe or translate, not {task!r}.")
        if task == "translate" and not tokens.tasks:
            raise ShiftrightError("This model knows only English. Choose a multilingual one.")
        if task == "translate" and not tokens.can_translate:
            raise ShiftrightError(
                "Whisper's turbo model was not trained to translate, and would write the spoken "
                "language. Choose another, such as openai/whisper-small."
            )
        request = Request.of(resources, Task("", _DEFAULTS), given)
        opening = [*_prompt_tokens(request, tokens, prompt), tokens.start]
        return cls(request, backend, tokens, task, opening)

    def with_options(self, **changes: Any) -> "Recognizer":
        return replace(self, request=self.request.with_options(**changes))

    @property
    def window_frames(self) -> int:
        assert self.request.spec.encoder
        return self.request.spec.encoder.max_length

    def language(self, given: str | None) -> str | None:
        """Return the model's own code for a language, or None if it is left to be detected."""
        if given is None:
            return self.tokens.language
        known = list(self.tokens.languages) or ["en"]
        if given == "auto":
            return None if self.tokens.languages else "en"
        if not isinstance(given, str) or not (found := find_language(given, known)):
            raise ShiftrightError(
                f"This model does not know the language {given!r}. It knows {', '.join(known)}."
            )
        return found

    def frames(self, samples: Floats, positions: int | None = None) -> Frames:
        """Return the encoder's input, padded to so many positions or else to a whole window."""
        encoder, positions = self.request.spec.encoder, positions or self.window_frames
        assert encoder
        if len(samples) > (most := positions * SAMPLES_PER_POSITION):
            raise ShiftrightError(f"A window holds at most {most:,} samples.")
        return Frames(log_mel(samples, positions, encoder.mel_bins).reshape(positions, -1))

    def instructions(self, language: str, timestamps: bool) -> list[int]:
        """Return the tokens between the prompt and the transcript."""
        tokens = self.tokens
        task = [tokens.languages[language], tokens.tasks[self.task]] if tokens.languages else []
        return task if timestamps else [*task, tokens.no_timestamps]

    def job(
        self,
        source: Frames,
        language: LanguageChoice = None,
        timestamps: bool = True,
        watch: Watch | None = None,
        rule: Rule | None = None,
        prefix: Sequence[int] = (),
    ) -> WindowJob:
        """Return the job that writes a window's text, or what follows its `prefix`."""
        request, tokens, rules = self.request, self.tokens, None
        if prefix:  # after which the text may end at once
            request = request.with_options(begin_suppress_tokens=())
        if timestamps:
            times = range(tokens.first_timestamp, request.spec.decoder.vocabulary)
            rules = Timestamps(times, tokens.end, tokens.latest_first_timestamp, rule)
        infos: list[WindowInfo] = []

        def transcript(given: Sequence[int]) -> Callable[[], Search]:
            prompt = [*self.prompt, *given]
            return request.search(source, prompt, _LABEL, watch=watch, timestamps=rules)

        def search() -> Search:
            """Detect the language and write the text in one job, so that the encoder runs once."""
            logits = np.empty((1, request.spec.decoder.vocabulary), np.float32)
            yield Step([], [], [Everything(logits)])
            infos.append(info := self._info(logits[0], language))
            given = [*self.instructions(info.language, timestamps), *prefix]
            return (yield from _after(given, transcript(given)(), logits))

        # This refuses unfit options at once.
        transcript(self.instructions(next(iter(tokens.languages), "en"), timestamps))
        options = request.options
        job = WindowJob(source, self.prompt, rows_per_step(options), search, options.cache_salt)
        job.infos = infos
        return job

    def language_job(self, samples: Floats) -> AllLogits:
        """Return a job whose logits tell the language. Its source is hardly padded."""
        positions = min(len(samples) // SAMPLES_PER_POSITION + _PROBE_PADDING, self.window_frames)
        vocabulary, salt = self.request.spec.decoder.vocabulary, self.request.options.cache_salt
        return AllLogits(self.frames(samples, positions), [self.tokens.start], 1, vocabulary, salt)

    def alignment_job(
        self, source: Frames, language: str, token_ids: Sequence[int]
    ) -> AlignmentJob:
        prompt = [self.tokens.start, *self.instructions(language, timestamps=False)]
        align = partial(self.backend.align, source, prompt, token_ids, self.tokens.alignment_heads)
        return AlignmentJob(source, prompt[:1], align, self.request.options.cache_salt)

    def run(self, work: Work[T]) -> T:
        """Run a generator's jobs until it returns, with no other window beside it."""
        try:
            while True:
                self.request.run(next(work))
        except StopIteration as end:
            outcome: T = end.value
            return outcome

    def result(self, job: WindowJob) -> Result:
        """Return a job's result. Its `token_ids` have the timestamps, and its `text` does not."""
        return self.request.result(job, lambda token: token < self.tokens.end)

    def text(self, token_ids: Sequence[int]) -> str:
        return self.request.tokenizer.decode([t for t in token_ids if t < self.tokens.end])

    def language_probabilities(self, logits: Floats) -> dict[str, float]:
        """Return each language's probability, from the logits that follow the start token."""
        if not np.isfinite(logits.max()):
            raise dead_end()
        if not (codes := self.tokens.languages):
            return {"en": 1.0}
        shares = np.exp(log_softmax(logits[list(codes.values())]))
        return dict(zip(codes, shares.tolist(), strict=True))

    def _info(self, logits: Floats, language: LanguageChoice) -> WindowInfo:
        probabilities = self.language_probabilities(logits)
        if callable(language):
            language = language(probabilities)
        language = language or max(probabilities, key=probabilities.__getitem__)
        no_speech = float(np.exp(log_softmax(logits)[self.tokens.no_speech]))
        return WindowInfo(language, probabilities, no_speech)


def _prompt_tokens(request: Request, tokens: SpeechTokens, prompt: str | None) -> list[int]:
    if prompt is None or not check_text(prompt, _LABEL).strip():
        return []
    ids = request.tokenizer.encode(f" {prompt.strip()}", special_tokens=False)
    if max(ids) >= tokens.end:
        raise ShiftrightError(f"{_LABEL} holds {request.tokenizer.piece(max(ids))}. Remove it.")
    most = request.spec.decoder.max_length // 2 - 1  # the transcript needs the other half
    return [tokens.previous, *ids[-most:]]


def _after(instructions: Sequence[int], search: Search, logits: Floats) -> Search:
    """Feed the tokens, and run the search from there. `logits` are those before the tokens."""
    for token, following in pairwise(instructions):
        yield Step([0], [token], [Given([following])])
    try:
        first = next(search)
        if instructions:
            rows = len(first.queries)
            step = first._replace(parents=[0] * rows, tokens=[instructions[-1]] * rows)
        else:  # its first queries are about the row that is there already
            step = search.send([answer(query, logits) for query in first.queries])
            step = step._replace(parents=[0] * len(step.parents))
        while True:
            step = search.send((yield step))
    except StopIteration as end:
        outcomes: list[Outcome] = end.value
        return outcomes
