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
from shiftright.explain.watch import watch
from shiftright.generator import Generator
from shiftright.inputs import check_text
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
    # Asking for all finished beams changes what is reported, and not the search.
    every = max(options.num_beams, options.num_return_sequences)
    generator = replace(generator, options=replace(options, num_return_sequences=every))
    job = generator.prepare(check_text(text, _LABEL), _LABEL)

    def check_length(steps: int) -> None:
        positions = len(job.prompt) + steps - 1
        limits.check_attention(len(layers) * len(heads), len(job.source), positions)

    limits.check_input(len(job.source) or len(job.prompt))
    check_length(1)
    forced = []
    if target_text is not None:
        target = generator.requests.scoring(generator.prefix + text, target_text, _LABEL)
        limits.check_target(len(target.labels))
        reading = LastLogits(target.source, target.prompt, len(target.labels), stack.vocabulary)
        forced = forced_steps(generator, reading, target.labels)

    rounds = watch(job, check_length)
    generator.scheduler.run([job])
    result = generator.result(job)
    result = replace(result, alternatives=result.alternatives[: options.num_return_sequences - 1])

    ids, label = result.token_ids, cache(partial(labels.token, tokenizer))
    tokens = labels.tokens(tokenizer, [*job.prompt, *ids])
    replay = LastLogits(job.source, [*job.prompt, *ids[:-1]], len(ids), stack.vocabulary)
    generator.scheduler.run([replay])
    outputs = []
    for step, (logits, now) in enumerate(zip(replay.logits, rounds, strict=False)):
        rule = now.rules[now.sequences.index(tuple(ids[:step]))]
        rival = partial(labels.following, tokenizer, [*job.prompt, *ids[:step]])
        outputs.append(output_step(logits, tokens[len(job.prompt) + step], rule, rival))
    tree = []
    if options.num_beams > 1:
        tree = search_tree(rounds, job.outcomes, options, tokenizer, job.prompt)

    return Explanation(
        model_name=_model_name(checkpoint.folder),
        spec=checkpoint.spec,
        options=options,
        prefix=generator.prefix,
        input=text,
        result=result,
        source=labels.tokens(tokenizer, job.source, target=False),
        prompt=tokens[: len(job.prompt)],
        steps=[step for step, _ in outputs],
        spectra=[spectrum for _, spectrum in outputs],
        heads=heads,
        layers=replay_layers(
            taps, generator.scheduler, job.source, replay.prompt, len(ids), layers, heads, label
        ),
        tree=tree,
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
