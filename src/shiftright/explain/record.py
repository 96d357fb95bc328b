"""Runs one decode in the engine's own loop, then replays its result to look inside."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError
from shiftright.explain import labels, limits
from shiftright.explain.alignment import align
from shiftright.explain.compare import comparisons
from shiftright.explain.explanation import Explanation
from shiftright.explain.forcing import LastLogits, forced_steps
from shiftright.explain.layers import replay_layers, taps_of
from shiftright.explain.output import output_step
from shiftright.explain.tree import search_tree
from shiftright.explain.watch import Watcher
from shiftright.generator import Generator
from shiftright.ops import Backend

_LABEL = "The input"


def explain(
    checkpoint: Checkpoint,
    backend: Backend,
    new_generator: Callable[[Mapping[str, Any]], Generator],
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

    generator = new_generator(given)
    options, tokenizer = generator.options, generator.tokenizer
    # A seed that the trace can state, so that its reader can repeat a draw.
    seed = secrets.randbelow(1_000_000) if options.seed is None else options.seed
    options = replace(options, seed=seed)

    def check_length(steps: int) -> None:
        positions = len(job.prompt) + steps - 1
        limits.check_attention(len(layers) * len(heads), len(job.source), positions)

    watcher = Watcher(options, check_length)
    job = generator.requests.generation(
        text, generator.task, watcher.options, _LABEL, watch=watcher.watched
    )
    limits.check_input(len(job.source) or len(job.prompt))
    check_length(1)
    forced = []
    if target_text is not None:
        target = generator.requests.scoring(text, target_text, _LABEL, generator.task)
        limits.check_target(len(target.labels))
        reading = LastLogits(target.source, target.prompt, len(target.labels), stack.vocabulary)
        forced = forced_steps(generator, reading, target.labels)

    generator.scheduler.run([job])
    result = generator.result(job)

    ids, label = result.token_ids, cache(partial(labels.token, tokenizer))
    tokens = labels.tokens(tokenizer, [*job.prompt, *ids])
    replay = LastLogits(job.source, [*job.prompt, *ids[:-1]], len(ids), stack.vocabulary)
    generator.scheduler.run([replay])
    outputs = []
    for step, (logits, rule) in enumerate(
        zip(replay.logits, watcher.rules_along(ids), strict=True)
    ):
        rival = partial(labels.following, tokenizer, [*job.prompt, *ids[:step]])
        outputs.append(output_step(logits, tokens[len(job.prompt) + step], rule, rival))

    return Explanation(
        model_name=_model_name(checkpoint.folder),
        spec=checkpoint.spec,
        options=options,
        prefix=generator.prefix,
        input=text,
        suffix=generator.task.suffix,
        result=result,
        source=labels.tokens(tokenizer, job.source, target=False),
        prompt=tokens[: len(job.prompt)],
        steps=[step for step, _ in outputs],
        spectra=[spectrum for _, spectrum in outputs],
        heads=heads,
        layers=replay_layers(
            taps, generator.scheduler, job.source, replay.prompt, len(ids), layers, heads, label
        ),
        tree=search_tree(watcher.moves, result, tokenizer, job.prompt),
        forced=forced,
        comparisons=comparisons(new_generator, text, given, options, seed) if compare else [],
        alignments=align(backend, generator, job, text, result) if job.source else [],
    )


def _model_name(folder: Path) -> str:
    """The hub name of a cached download, or a folder's own name. Pages get shared: no paths."""
    folder = folder.absolute()
    if folder.parent.name == "snapshots":
        return folder.parent.parent.name.removeprefix("models--").replace("--", "/")
    return folder.name
