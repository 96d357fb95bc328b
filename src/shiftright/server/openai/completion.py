"""Runs a completion or chat request, and responds whole or in a stream of chunks."""

import secrets
import time
from collections.abc import Iterator
from functools import cached_property

from shiftright.engine.jobs import Generation
from shiftright.engine.teacher_forcing import Scoring
from shiftright.generation.request import Repeats
from shiftright.results import Part, Result
from shiftright.server.openai.choices import Choices, Updates
from shiftright.server.openai.parameters import CompletionParameters
from shiftright.server.openai.shapes import CompletionShape, Json
from shiftright.server.resources.limits import check_logprobs
from shiftright.server.resources.memory_costs import scored_prompt_bytes
from shiftright.server.service import Service
from shiftright.server.transport.workers import Events


class Completion:
    """A request's jobs. They are made before a stream starts, so that errors get their status."""

    def __init__(
        self, parameters: CompletionParameters, shape: CompletionShape, service: Service
    ) -> None:
        self._parameters, self._shape, self._request = parameters, shape, parameters.request
        is_live = parameters.streams and not parameters.keeps_best
        count, repeats = len(parameters.prompts), Repeats()
        labels = [f"Prompt {i + 1}" for i in range(count)] if count > 1 else ["The prompt"]
        self._jobs = [
            service.limits.generation(self._request, prompt, label, repeats, is_live)
            for prompt, label in zip(parameters.prompts, labels, strict=True)
        ]
        self._scores_prompts = parameters.echo and parameters.logprobs
        self._prompt_scores = self._score_prompts(service) if self._scores_prompts else {}
        if parameters.echo_only:
            for job in self._jobs:
                self._request.cancel(job)
        self._completion_tokens = self._reasoning_tokens = 0
        self.model_name = parameters.model_name
        self._head = {
            "id": f"{shape.id_prefix}-{secrets.token_hex(12)}",
            "object": shape.chunk_object if parameters.streams else shape.whole_object,
            "created": int(time.time()),
            "model": parameters.model_name,
        }

    def whole(self) -> Json:
        self._request.run(self._jobs)
        results = [result for job in self._jobs for result in self._results(job)]
        choices = [self._whole_choice(index, result) for index, result in enumerate(results)]
        return {**self._head, "choices": choices, "usage": self.usage()}

    def chunks(self) -> Events:
        no_usage = {"usage": None} if self._parameters.streams_usage else {}
        for choice in self._streamed_choices():
            yield {**self._head, "choices": [choice], **no_usage}
        if self._parameters.streams_usage:
            yield {**self._head, "choices": [], "usage": self.usage()}

    def updates(self) -> Updates:
        """Run the jobs. Yield each choice's deltas and then its result, with the choice's index."""
        parameters, request = self._parameters, self._request
        running = {
            number * parameters.n: Choices(request, job, parameters.n, parameters.logprobs)
            for number, job in enumerate(self._jobs)
        }
        for job in self._jobs:
            request.submit(job)
        while running:
            oldest = next(iter(running.values())).job
            request.wait(oldest, until=lambda: any(one.has_news for one in running.values()))
            for first, choices in list(running.items()):
                if choices.job.done:
                    updates = running.pop(first).finish(self._results(choices.job))
                else:
                    updates = choices.advance()
                yield from ((first + index, update) for index, update in updates)

    def _score_prompts(self, service: Service) -> dict[Generation, Scoring]:
        """Score the prompts' own tokens, for `echo` with `logprobs`. A first token has no score."""
        tokens = self._parameters.n * sum(len(job.prompt) for job in self._jobs)
        check_logprobs(tokens, self._request.options.top_logprobs)
        service.memory.reserve(scored_prompt_bytes(tokens, self._request.options.top_logprobs))
        scores = {
            job: self._request.self_scoring(list(job.prompt), "The prompt")
            for job in self._jobs
            if len(job.prompt) > 1
        }
        self._request.run(list(scores.values()))
        return scores

    def _whole_choice(self, index: int, result: Result) -> Json:
        logprobs = self.logprobs(index, result)
        if logprobs and (before := self._prompt_logprobs(index)):
            logprobs = {column: before[column] + logprobs[column] for column in logprobs}
        return _choice(index, self._shape.whole(self._echo(index), result), logprobs, result)

    def _streamed_choices(self) -> Iterator[Json]:
        shape = self._shape
        for index in range(len(self._jobs) * self._parameters.n):
            echo = self._echo(index)
            opening = shape.piece(Part("text", echo)) if echo else shape.opening()
            yield _choice(index, opening, self._prompt_logprobs(index))
        for index, update in self.updates():
            if isinstance(update, Result):
                for call in shape.calls(update):
                    yield _choice(index, call)
                yield _choice(index, shape.piece(Part("text", "")), ended=update)
                continue
            part, own, offset = update
            logprobs = self.logprobs(index, own, offset) if own else None
            if part.text or (logprobs and any(logprobs.values())):
                yield _choice(index, shape.piece(part), logprobs)

    def _results(self, job: Generation) -> list[Result]:
        if self._parameters.echo_only:
            return [Result("", [], [], 0.0, "length")] * self._parameters.n
        first, n = self._request.result(job), self._parameters.n
        results = [first, *first.alternatives] if first.alternatives else [first] * n
        self._completion_tokens += sum(len(result.token_ids) for result in results)
        self._reasoning_tokens += sum(result.reasoning_tokens for result in results)
        if self._parameters.keeps_best:
            results.sort(key=lambda result: -sum(result.logprobs) / len(result.logprobs))
        return results[:n]

    def logprobs(self, index: int, result: Result, offset: int = 0) -> Json | None:
        """Return the logprobs of a result, or of its delta that follows `offset` characters."""
        if not self._parameters.logprobs:
            return None
        if self._scores_prompts:
            return self._shape.logprobs_after_prompt(result, len(self._echo(index)) + offset)
        return self._shape.logprobs(result, offset)

    def _prompt_logprobs(self, index: int) -> Json | None:
        if not self._scores_prompts:
            return None
        job = self._jobs[index // self._parameters.n]
        scores = self._prompt_scores.get(job)
        return self._shape.prompt_logprobs(self._echo(index), job.prompt[0], scores)

    @cached_property
    def _echoes(self) -> list[str]:
        prompts, decode = self._parameters.prompts, self._request.tokenizer.decode
        return [prompt if isinstance(prompt, str) else decode(prompt) for prompt in prompts]

    def _echo(self, index: int) -> str:
        return self._echoes[index // self._parameters.n] if self._parameters.echo else ""

    def usage(self) -> Json:
        prompt_tokens = sum(len(job.source or job.prompt) for job in self._jobs)
        # A prompt that was scored first has been computed for this very request.
        cached_tokens = 0 if self._scores_prompts else sum(job.cached_tokens for job in self._jobs)
        return {
            "prompt_tokens": prompt_tokens,
            "prompt_tokens_details": {"cached_tokens": cached_tokens},
            "completion_tokens": self._completion_tokens,
            "completion_tokens_details": {"reasoning_tokens": self._reasoning_tokens},
            "total_tokens": prompt_tokens + self._completion_tokens,
        }


def _choice(
    index: int, content: Json, logprobs: Json | None = None, ended: Result | None = None
) -> Json:
    reason = ended.finish_reason if ended else None
    return {"index": index, **content, "logprobs": logprobs, "finish_reason": reason}
