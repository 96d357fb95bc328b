"""Makes the trace of a watched decode, by replaying its result to look inside the model."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shiftright.backends.cpu.backend import taps_of
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.decoding.choice import rows_per_step
from shiftright.engine.jobs import Generation
from shiftright.explain import labels, limits
from shiftright.explain.labels import Token
from shiftright.explain.layers import replay_layers
from shiftright.explain.output import output_step
from shiftright.explain.trace import Trace
from shiftright.explain.tree import search_tree
from shiftright.explain.watch import Watcher
from shiftright.generation.lengths import max_steps
from shiftright.generation.request import Request
from shiftright.results import Result
from shiftright.transformer.ops import Backend, Source, source_fingerprint


class WatchedDecode(NamedTuple):
    """A finished search, and which of its results to follow."""

    watcher: Watcher
    text: str  # the input
    source: Source
    source_tokens: list[Token]
    prompt: Sequence[int]
    result: Result
    columns: Sequence[int] = ()  # if source tokens stand for runs of positions, where each starts

    @classmethod
    def of(cls, watcher: Watcher, text: str, job: Generation, result: Result) -> "WatchedDecode":
        tokens = labels.tokens(
            watcher.request.tokenizer, source_fingerprint(job.source), target=False
        )
        return cls(watcher, text, job.source, tokens, job.prompt, result)

    @property
    def token_ids(self) -> list[int]:
        """The result's tokens, as far as their steps were recorded."""
        return self.result.token_ids[: len(self.watcher.beam_steps)]

    @property
    def weights_per_head(self) -> int:
        positions = len(self.prompt) + len(self.token_ids) - 1
        return limits.weights_per_head(len(self.source_tokens), positions)


class Tracer:
    """Makes the traces of one call. Its decodes must use `self.request`."""

    def __init__(
        self, checkpoint: Checkpoint, backend: Backend, request: Request, layers: Any, heads: Any
    ) -> None:
        stack, seed = checkpoint.spec.decoder, request.options.seed
        self._selection = limits.Selection.of(layers, heads, stack.layers, stack.attention.heads)
        self._model_name, self._taps = _model_name(checkpoint.folders[-1]), taps_of(backend)
        # A seed that the trace can state, so that its reader can repeat a draw.
        seed = secrets.randbelow(1_000_000) if seed is None else seed
        self.request = request.with_options(seed=seed)

    def check_size(self, job: Generation, source_columns: int) -> None:
        """Refuse a job that cannot fit a trace, even if it ends as early as it may."""
        options, prompt = self.request.options, list(job.prompt)
        least = max(options.min_new_tokens or 0, options.min_length - len(prompt), 1)
        most = max_steps(job.source, prompt, options, self.request.spec.decoder, "The input")
        steps = min(least, most)
        limits.check_search(steps, rows_per_step(options))
        self._selection.fitted(limits.weights_per_head(source_columns, len(prompt) + steps - 1))

    def traces(self, decodes: Sequence[WatchedDecode]) -> list[Trace]:
        """Trace the decodes, which share one budget of attention weights."""
        selection = self._selection.fitted(sum(decode.weights_per_head for decode in decodes))
        return [self._trace(decode, selection) for decode in decodes]

    def without_steps(self, text: str, result: Result) -> Trace:
        request = self.request
        task = request.task
        return Trace(
            self._model_name, request.spec, request.options, task.prefix, text, task.suffix, result
        )

    def _trace(self, decode: WatchedDecode, selection: limits.Selection) -> Trace:
        request, tokenizer = self.request, self.request.tokenizer
        prompt, ids, watcher = decode.prompt, decode.token_ids, decode.watcher
        tokens = labels.tokens(tokenizer, [*prompt, *ids])
        decoder_input = [*prompt, *ids[:-1]]
        logits, steps, histograms = self._replay_logits(decode, decoder_input), [], []
        for index, decision in enumerate(watcher.decisions_along(ids)):
            rival = partial(labels.following, tokenizer, [*prompt, *ids[:index]])
            step, histogram = output_step(
                logits[index], tokens[len(prompt) + index], decision, rival
            )
            steps.append(step)
            histograms.append(histogram)
        label = cache(partial(labels.token, tokenizer))
        shown = selection.layers, selection.heads, label, decode.columns
        return replace(
            self.without_steps(decode.text, decode.result),
            source=decode.source_tokens,
            prompt=tokens[: len(prompt)],
            steps=steps,
            histograms=histograms,
            heads=selection.heads,
            layers=replay_layers(
                self._taps, request, decode.source, decoder_input, len(ids), *shown
            ),
            tree=search_tree(watcher.beam_steps, decode.result, tokenizer, prompt),
        )

    def _replay_logits(
        self, decode: WatchedDecode, decoder_input: list[int]
    ) -> NDArray[np.float32]:
        request, prompt_tokens = self.request, len(decode.prompt)
        logits = request.logits(decode.source, decoder_input, len(decode.token_ids))
        # Under long-RoPE, the steps before the sequence grew long saw other keys.
        long_after = request.spec.decoder.long_after
        if prompt_tokens <= long_after < len(decoder_input):
            early = long_after - prompt_tokens + 1
            logits[:early] = request.logits(decode.source, decoder_input[:long_after], early)
        return logits


def _model_name(folder: Path) -> str:
    """Return the hub name or the folder's name. Pages get shared, so never a path."""
    folder = folder.absolute()
    if folder.parent.name == "snapshots":
        return folder.parent.parent.name.removeprefix("models--").replace("--", "/")
    return folder.name
