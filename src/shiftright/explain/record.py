"""Runs one decode in the engine's own loop, then replays its result to look inside."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError
from shiftright.explain import labels, limits
from shiftright.explain.alignment import align
from shiftright.explain.compare import comparisons
from shiftright.explain.explanation import Explanation
from shiftright.explain.forcing import forced_steps
from shiftright.explain.layers import replay_layers, taps_of
from shiftright.explain.output import output_step
from shiftright.explain.tree import search_tree
from shiftright.explain.watch import Watcher
from shiftright.generation.request import Request
from shiftright.inputs.texts import check_text
from shiftright.transformer.ops import Backend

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
    stack = checkpoint.spec.decoder
    layers = limits.chosen_indices("layers", layers, stack.layers)
    heads = limits.chosen_indices("heads", heads, stack.attention.heads)
    if not heads:
        raise ShiftrightError("heads is empty. Name one, or leave attention out with layers=[].")
    taps = taps_of(backend)

    request = new_request(given)
    # A seed that the trace can state, so that its reader can repeat a draw.
    seed = secrets.randbelow(1_000_000) if request.options.seed is None else request.options.seed
    options, tokenizer = request.with_options(seed=seed).options, request.tokenizer

    def check_length(steps: int) -> None:
        positions = len(job.prompt) + steps - 1
        limits.check_attention(len(layers) * len(heads), len(job.source), positions)

    watcher = Watcher(options, check_length)
    watched = request.with_options(seed=seed, logits_callback=watcher.callback)
    job = watched.generation(check_text(text, _LABEL), _LABEL, watch=watcher.watch)
    limits.check_input(len(job.source) or len(job.prompt))
    check_length(1)
    forced = []
    if target_text is not None:
        target = request.scoring(text, check_text(target_text, "target_text"), _LABEL)
        limits.check_target(len(target.labels))
        forced = forced_steps(request, target)

    request.run([job])
    result = request.result(job)

    ids, label = result.token_ids, cache(partial(labels.token, tokenizer))
    tokens = labels.tokens(tokenizer, [*job.prompt, *ids])
    decoder_input = [*job.prompt, *ids[:-1]]
    replay = request.logits(job.source, decoder_input, len(ids))
    outputs = []
    for step, (logits, choice) in enumerate(zip(replay, watcher.choices_along(ids), strict=True)):
        rival = partial(labels.following, tokenizer, [*job.prompt, *ids[:step]])
        outputs.append(output_step(logits, tokens[len(job.prompt) + step], choice, rival))

    return Explanation(
        model_name=_model_name(checkpoint.folder),
        spec=checkpoint.spec,
        options=options,
        prefix=request.task.prefix,
        input=text,
        suffix=request.task.suffix,
        result=result,
        source=labels.tokens(tokenizer, job.source, target=False),
        prompt=tokens[: len(job.prompt)],
        steps=[step for step, _ in outputs],
        spectra=[spectrum for _, spectrum in outputs],
        heads=heads,
        layers=replay_layers(
            taps, request, job.source, decoder_input, len(ids), layers, heads, label
        ),
        tree=search_tree(watcher.moves, result, tokenizer, job.prompt),
        forced=forced,
        comparisons=comparisons(new_request, text, given, options, seed) if compare else [],
        alignments=align(backend, request, job, text, result) if job.source else [],
    )


def _model_name(folder: Path) -> str:
    """The hub name of a cached download, or a folder's own name. Pages get shared: no paths."""
    folder = folder.absolute()
    if folder.parent.name == "snapshots":
        return folder.parent.parent.name.removeprefix("models--").replace("--", "/")
    return folder.name
