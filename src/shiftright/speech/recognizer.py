"""One window of speech as a job for the engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from shiftright.decoding.answers import answer, log_softmax
from shiftright.decoding.choice import Watch, rows_per_step
from shiftright.decoding.queries import Everything, Given
from shiftright.decoding.strategy import Outcome, Search, Step, dead_end
from shiftright.decoding.timestamps import Rule, Timestamps
from shiftright.engine.jobs import Generation
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import Task
from shiftright.families.speech import SpeechTokens
from shiftright.generation.request import Request
from shiftright.generation.resources import Resources
from shiftright.inputs.languages import closest
from shiftright.inputs.texts import check_text
from shiftright.results import Result
from shiftright.speech.features import SAMPLES_PER_POSITION, Floats, log_mel
from shiftright.transformer.ops import Backend, Frames

TASKS = ("transcribe", "translate")
_DEFAULTS = {"num_beams": 5, "merge_beams": False}  # merged beams mishear noisy speech
_LABEL = "The prompt"


class Opening(NamedTuple):
    """What the model makes of a window before it writes."""

    language: str  # the one that was given, or else the likeliest
    language_probabilities: Mapping[str, float]
    no_speech_probability: float


class WindowJob(Generation):
    openings: list[Opening]  # its search adds one, and so needs no reference back to the job

    @property
    def opening(self) -> Opening | None:
        """After its first step."""
        return self.openings[-1] if self.openings else None

    def release(self) -> None:
        # The cache keeps a source that was used twice, as a window is when its language is set
        # right. But that one is no likelier to come again, and hours of them would fill the cache.
        if self._encoded:
            self._encoded.is_on_probation = True
        super().release()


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
        task: str,
        prompt: str | None,
        given: Mapping[str, Any],
    ) -> "Recognizer":
        if task not in TASKS:
            raise ShiftrightError(f"task must be transcribe or translate, not {task!r}.")
        if task == "translate" and not tokens.tasks:
            raise ShiftrightError("This model knows only English. Choose a multilingual one.")
        request = Request.of(resources, Task("", _DEFAULTS), given)
        opening = [*_prompt_tokens(request, tokens, prompt), tokens.start]
        return cls(request, backend, tokens, task, opening)

    def with_options(self, **changes: Any) -> "Recognizer":
        return replace(self, request=self.request.with_options(**changes))

    @property
    def window_samples(self) -> int:
        assert self.request.spec.encoder
        return self.request.spec.encoder.max_length * SAMPLES_PER_POSITION

    def language(self, given: str | None) -> str | None:
        """The model's own code for it. None if the language is left to be detected."""
        if given is None:
            return self.tokens.language
        known = list(self.tokens.languages) or ["en"]
        if not isinstance(given, str) or not (found := closest(given, known)):
            raise ShiftrightError(
                f"This model does not know the language {given!r}. It knows {', '.join(known)}."
            )
        return found

    def frames(self, samples: Floats) -> Frames:
        encoder = self.request.spec.encoder
        assert encoder
        if len(samples) > self.window_samples:
            raise ShiftrightError(f"A window holds at most {self.window_samples:,} samples.")
        mel = log_mel(samples, encoder.max_length, encoder.mel_bins)
        return Frames(mel.reshape(encoder.max_length, -1))

    def instructions(self, language: str, timestamps: bool) -> list[int]:
        """The tokens between the prompt and the transcript."""
        tokens = self.tokens
        task = [tokens.languages[language], tokens.tasks[self.task]] if tokens.languages else []
        return task if timestamps else [*task, tokens.no_timestamps]

    def job(
        self,
        samples: Floats,
        language: str | None = None,
        timestamps: bool = True,
        watch: Watch | None = None,
        rule: Rule | None = None,
    ) -> WindowJob:
        """For at most `window_samples`. The caller submits it to `request`."""
        request, tokens, frames = self.request, self.tokens, self.frames(samples)
        language, rules = self.language(language), None
        if timestamps:
            times = range(tokens.first_timestamp, request.spec.decoder.vocabulary)
            rules = Timestamps(times, tokens.end, tokens.latest_first_timestamp, rule)

        openings: list[Opening] = []

        def transcript(language: str) -> Callable[[], Search]:
            prompt = [*self.prompt, *self.instructions(language, timestamps)]
            return request.search(frames, prompt, _LABEL, watch=watch, timestamps=rules)

        def search() -> Search:
            """All in one job, so that the encoder runs once."""
            logits = np.empty((1, request.spec.decoder.vocabulary), np.float32)
            yield Step([], [], [Everything(logits)])
            openings.append(opening := self._opening(logits, language))
            instructions = self.instructions(opening.language, timestamps)
            return (yield from _after(instructions, transcript(opening.language)(), logits))

        transcript(language or next(iter(tokens.languages)))  # refuses unfit options at once
        options = request.options
        job = WindowJob(frames, self.prompt, rows_per_step(options), search, options.cache_salt)
        job.openings = openings
        return job

    def result(self, job: WindowJob) -> Result:
        """Its `token_ids` have the timestamps, and its `text` does not."""
        return self.request.result(job, lambda token: token < self.tokens.end)

    def text(self, token_ids: Sequence[int]) -> str:
        return self.request.tokenizer.decode([t for t in token_ids if t < self.tokens.end])

    def _opening(self, logits: Floats, language: str | None) -> Opening:
        if not np.isfinite(logits.max()):
            raise dead_end()
        codes, probabilities = self.tokens.languages, {"en": 1.0}
        if codes:
            shares = np.exp(log_softmax(logits[0, list(codes.values())]))
            probabilities = dict(zip(codes, shares.tolist(), strict=True))
        no_speech = float(np.exp(log_softmax(logits[0])[self.tokens.no_speech]))
        likeliest = max(probabilities, key=probabilities.__getitem__)
        return Opening(language or likeliest, probabilities, no_speech)


def _prompt_tokens(request: Request, tokens: SpeechTokens, prompt: str | None) -> list[int]:
    if prompt is None or not check_text(prompt, _LABEL).strip():
        return []
    ids = request.tokenizer.encode(f" {prompt.strip()}", special_tokens=False)
    if max(ids) >= tokens.end:
        raise ShiftrightError(f"{_LABEL} holds {request.tokenizer.piece(max(ids))}. Remove it.")
    most = request.spec.decoder.max_length // 2 - 1  # the transcript needs the other half
    if len(ids) > most:
        raise ShiftrightError(f"{_LABEL} has {len(ids)} tokens, and the limit is {most}.")
    return [tokens.previous, *ids]


def _after(instructions: Sequence[int], search: Search, logits: Floats) -> Search:
    """Feeds the tokens, and runs the search from there. `logits` are those before the tokens."""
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
