"""Runs one decode in the engine's own loop, then replays its result to look inside."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from shiftright.backends.cpu.backend import taps_of
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError
from shiftright.explain import labels, limits
from shiftright.explain.alignment import align
from shiftright.explain.compare import comparisons
from shiftright.explain.explanation import Explanation
from shiftright.explain.forcing import forced_steps
from shiftright.explain.labels import Token
from shiftright.explain.layers import replay_layers
from shiftright.explain.output import output_step
from shiftright.explain.tree import search_tree
from shiftright.explain.watch import Watcher
from shiftright.generation.request import Request
from shiftright.inputs.texts import check_text
from shiftright.results import Result
from shiftright.transformer.ops import Backend, Source, identity

_LABEL = "The input"


def explain(
    checkpoint: Checkpoint,
    backend: Backend,
    new_request: Callable[[Mapping[str, Any]], Request],
    text: str,
    /,
    *,
    target_text: str | None = None,
    compare: bool = False,
    layers: Iterable[int] | int | None = None,
    heads: Iterable[int] | int | None = None,
    **given: Any,
) -> Explanation:
    """`layers` and `heads` narrow the recorded attention. `given` are decoding options."""
    request = new_request(given)
    tracer = Tracer(checkpoint, backend, request, layers, heads)
    job = tracer.watched.generation(check_text(text, _LABEL), _LABEL, watch=tracer.watch)
    limits.check_input(len(job.source) or len(job.prompt))
    tracer.check_size(len(job.source), len(job.prompt))
    forced = []
    if target_text is not None:
        target = request.scoring(text, check_text(target_text, "target_text"), _LABEL)
        limits.check_target(len(target.labels))
        forced = forced_steps(request, target)

    request.run([job])
    result = request.result(job)
    source = labels.tokens(request.tokenizer, identity(job.source), target=False)
    options, seed = tracer.options, tracer.seed
    return replace(
        tracer.explanation(text, job.source, source, job.prompt, result),
        forced=forced,
        comparisons=comparisons(new_request, text, given, options, seed) if compare else [],
        alignments=align(backend, request, job, text, result) if job.source else [],
    )


class Tracer:
    """Follows one job, which the caller makes from `watched` and `watch`."""

    def __init__(
        self, checkpoint: Checkpoint, backend: Backend, request: Request, layers: Any, heads: Any
    ) -> None:
        stack, seed = checkpoint.spec.decoder, request.options.seed
        self._layers = limits.chosen_indices("layers", layers, stack.layers)
        self._heads = limits.chosen_indices("heads", heads, stack.attention.heads)
        if not self._heads:
            raise ShiftrightError(
                "heads is empty. Name one, or leave attention out with layers=[]."
            )
        self._checkpoint, self._taps, self._request = checkpoint, taps_of(backend), request
        # A seed that the trace can state, so that its reader can repeat a draw.
        self.seed = secrets.randbelow(1_000_000) if seed is None else seed
        self.options = replace(request.options, seed=self.seed)
        self._watcher = Watcher(self.options, self._check_length)
        self.watch = self._watcher.watch
        self.watched = request.with_options(seed=self.seed, logits_callback=self._watcher.callback)

    def check_size(self, source_columns: int, prompt_tokens: int) -> None:
        """Before the job runs. Each of its steps checks again."""
        self._source_columns, self._prompt_tokens = source_columns, prompt_tokens
        self._check_length(1)

    def explanation(
        self,
        text: str,
        source: Source,
        source_tokens: list[Token],
        prompt: Sequence[int],
        result: Result,
        columns: Sequence[int] = (),
    ) -> Explanation:
        """If the source tokens stand for runs of positions, `columns` has where each starts."""
        request, tokenizer, ids = self._request, self._request.tokenizer, result.token_ids
        tokens = labels.tokens(tokenizer, [*prompt, *ids])
        decoder_input = [*prompt, *ids[:-1]]
        replay = request.logits(source, decoder_input, len(ids))
        # Under long-RoPE, the steps before the sequence grew long saw other keys.
        long_after = request.spec.decoder.long_after
        if len(prompt) <= long_after < len(decoder_input):
            early = long_after - len(prompt) + 1
            replay[:early] = request.logits(source, decoder_input[:long_after], early)
        outputs = []
        for step, choice in enumerate(self._watcher.choices_along(ids)):
            rival = partial(labels.following, tokenizer, [*prompt, *ids[:step]])
            outputs.append(output_step(replay[step], tokens[len(prompt) + step], choice, rival))
        shown = self._layers, self._heads, cache(partial(labels.token, tokenizer)), columns
        return Explanation(
            model_name=_model_name(self._checkpoint.folders[-1]),
            spec=self._checkpoint.spec,
            options=self.options,
            prefix=request.task.prefix,
            input=text,
            suffix=request.task.suffix,
            result=result,
            source=source_tokens,
            prompt=tokens[: len(prompt)],
            steps=[step for step, _ in outputs],
            spectra=[spectrum for _, spectrum in outputs],
            heads=self._heads,
            layers=replay_layers(self._taps, request, source, decoder_input, len(ids), *shown),
            tree=search_tree(self._watcher.moves, result, tokenizer, prompt),
            forced=[],
            comparisons=[],
            alignments=[],
        )

    def _check_length(self, steps: int) -> None:
        maps, positions = len(self._layers) * len(self._heads), self._prompt_tokens + steps - 1
        limits.check_attention(maps, self._source_columns, positions)


def _model_name(folder: Path) -> str:
    """The hub name of a cached download, or a folder's own name. Pages get shared: no paths."""
    folder = folder.absolute()
    if folder.parent.name == "snapshots":
        return folder.parent.parent.name.removeprefix("models--").replace("--", "/")
    return folder.name
