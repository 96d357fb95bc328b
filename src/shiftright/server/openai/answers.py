"""Runs an order, and gives the answer whole or as a stream of chunks."""

import secrets
import time
from collections.abc import Iterator

from shiftright.engine.jobs import Generation
from shiftright.results import Result
from shiftright.server.limits import Limits, check_logprobs
from shiftright.server.openai.echo import PromptScores
from shiftright.server.openai.order import Order
from shiftright.server.openai.shapes import CompletionShape, Json
from shiftright.server.workers import Events
from shiftright.streaming import Stream


class Answer:
    """Every prompt is checked here, so that a stream's faults still get their status."""

    def __init__(self, order: Order, shape: CompletionShape, limits: Limits) -> None:
        self._order, self._shape, self._generator = order, shape, order.generator
        # The engine streams one text per job. Of several, each goes out whole.
        self._is_live = order.streams and order.n == 1 and not (order.keeps_best or order.echo_only)
        count = len(order.prompts)
        labels = [f"Prompt {i + 1}" for i in range(count)] if count > 1 else ["The prompt"]
        self._jobs = [
            limits.job(self._generator, prompt, label, self._is_live)
            for prompt, label in zip(order.prompts, labels, strict=True)
        ]
        self._scores: list[PromptScores] = []
        if order.echo and order.logprobs:
            tops = self._generator.options.top_logprobs
            check_logprobs(order.n * sum(len(job.prompt) for job in self._jobs), tops)
            self._scores = [PromptScores(job.prompt, tops) for job in self._jobs]
            self._generator.scheduler.run([job for one in self._scores for job in one.jobs])
        for job in self._jobs if order.echo_only else ():
            self._generator.cancel(job)
        self._completion_tokens = 0
        self._head = {
            "id": f"{shape.id_prefix}-{secrets.token_hex(12)}",
            "object": shape.chunk_object if order.streams else shape.whole_object,
            "created": int(time.time()),
            "model": order.model_name,
        }

    def whole(self) -> Json:
        self._generator.scheduler.run(self._jobs)
        results = [result for job in self._jobs for result in self._results(job)]
        choices = [
            self._choice(index, self._shape.whole(self._echo(index) + result.text), result)
            for index, result in enumerate(results)
        ]
        return {**self._head, "choices": choices, "usage": self._usage()}

    def chunks(self) -> Events:
        no_usage = {"usage": None} if self._order.streams_usage else {}
        for choice in self._streamed_choices():
            yield {**self._head, "choices": [choice], **no_usage}
        if self._order.streams_usage:
            yield {**self._head, "choices": [], "usage": self._usage()}

    def _streamed_choices(self) -> Iterator[Json]:
        shape, n, streams = self._shape, self._order.n, []
        for job in self._jobs:
            if self._is_live:
                streams.append(Stream(self._generator, job))
            else:
                self._generator.scheduler.submit(job)
        for index in range(len(self._jobs) * n):
            echo = self._echo(index)
            yield self._choice(index, shape.piece(echo) if echo else shape.opening())
        for number, job in enumerate(self._jobs):
            for piece in streams[number] if streams else ():
                yield self._choice(number, shape.piece(piece))
            for index, result in enumerate(self._results(job), number * n):
                if result.text and not streams:
                    yield self._choice(index, shape.piece(result.text))
                yield self._choice(index, shape.piece(""), result)

    def _results(self, job: Generation) -> list[Result]:
        if self._order.echo_only:
            return [Result("", [], [], 0.0, "length")] * self._order.n
        first, n = self._generator.result(job), self._order.n
        results = [first, *first.alternatives] if first.alternatives else [first] * n
        self._completion_tokens += sum(len(result.token_ids) for result in results)
        if self._order.keeps_best:
            results.sort(key=lambda result: -sum(result.logprobs) / len(result.logprobs))
        return results[:n]

    def _choice(self, index: int, content: Json, ended: Result | None = None) -> Json:
        return {
            "index": index,
            **content,
            "logprobs": self._logprobs(index, ended) if ended and self._order.logprobs else None,
            "finish_reason": ended.finish_reason if ended else None,
        }

    def _logprobs(self, index: int, result: Result) -> Json:
        if not self._scores:
            return self._shape.logprobs(result)
        number = index // self._order.n
        first = self._jobs[number].prompt[0]
        return self._shape.echoed_logprobs(first, self._scores[number].result, result)

    def _echo(self, index: int) -> str:
        prompt = self._order.prompts[index // self._order.n] if self._order.echo else ""
        return prompt if isinstance(prompt, str) else self._generator.tokenizer.decode(prompt)

    def _usage(self) -> Json:
        prompt_tokens = sum(len(job.source or job.prompt) for job in self._jobs)
        return {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": self._completion_tokens,
            "total_tokens": prompt_tokens + self._completion_tokens,
        }
