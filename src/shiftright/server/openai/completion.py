"""Runs a completion or chat request, and responds whole or in a stream of chunks."""

import secrets
import time
from collections.abc import Iterator

from shiftright.engine.jobs import Generation
from shiftright.engine.teacher_forcing import Scoring
from shiftright.generation.request import Repeats
from shiftright.generation.streaming import Stream
from shiftright.results import Part, Result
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
        # The engine streams one text per job. Of several, each goes out whole.
        is_one_text = parameters.n == 1 and not parameters.keeps_best
        self._is_live = parameters.streams and is_one_text and not parameters.echo_only
        count, repeats = len(parameters.prompts), Repeats()
        labels = [f"Prompt {i + 1}" for i in range(count)] if count > 1 else ["The prompt"]
        self._jobs = [
            service.limits.generation(self._request, prompt, label, repeats, self._is_live)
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
        choices = [
            self._choice(index, self._shape.whole(self._echo(index), result), result)
            for index, result in enumerate(results)
        ]
        return {**self._head, "choices": choices, "usage": self.usage()}

    def chunks(self) -> Events:
        no_usage = {"usage": None} if self._parameters.streams_usage else {}
        for choice in self._streamed_choices():
            yield {**self._head, "choices": [choice], **no_usage}
        if self._parameters.streams_usage:
            yield {**self._head, "choices": [], "usage": self.usage()}

    def updates(self) -> Iterator[tuple[int, Part | Result]]:
        """Run the jobs. Yield each choice's pieces and then its result, with the choice's index."""
        streams = []
        for job in self._jobs:
            if self._is_live:
                streams.append(Stream(self._request, job))
            else:
                self._request.submit(job)
        for number, job in enumerate(self._jobs):
            if streams:
                yield from ((number, part) for part in streams[number].parts())
            for index, result in enumerate(self._results(job), number * self._parameters.n):
                if not streams:
                    parts = Part("reasoning", result.reasoning), Part("text", result.text)
                    yield from ((index, part) for part in parts if part.text)
                yield index, result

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

    def _streamed_choices(self) -> Iterator[Json]:
        shape = self._shape
        for index in range(len(self._jobs) * self._parameters.n):
            echo = self._echo(index)
            yield self._choice(index, shape.piece(Part("text", echo)) if echo else shape.opening())
        for index, update in self.updates():
            if isinstance(update, Part):
                yield self._choice(index, shape.piece(update))
                continue
            for call in shape.calls(update):
                yield self._choice(index, call)
            yield self._choice(index, shape.piece(Part("text", "")), update)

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

    def _choice(self, index: int, content: Json, ended: Result | None = None) -> Json:
        return {
            "index": index,
            **content,
            "logprobs": self.logprobs(index, ended) if ended else None,
            "finish_reason": ended.finish_reason if ended else None,
        }

    def logprobs(self, index: int, result: Result) -> Json | None:
        if not self._parameters.logprobs:
            return None
        if not self._scores_prompts:
            return self._shape.logprobs(result)
        job = self._jobs[index // self._parameters.n]
        scores = self._prompt_scores.get(job)
        return self._shape.echoed_logprobs(self._echo(index), job.prompt[0], scores, result)

    def _echo(self, index: int) -> str:
        if not self._parameters.echo:
            return ""
        prompt = self._parameters.prompts[index // self._parameters.n]
        return prompt if isinstance(prompt, str) else self._request.tokenizer.decode(prompt)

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
