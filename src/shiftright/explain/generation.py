"""The trace of what `generate` or `chat` does with one prompt."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.explain import limits
from shiftright.explain.alignment import align
from shiftright.explain.compare import comparisons
from shiftright.explain.explanation import Explanation
from shiftright.explain.forcing import forced_steps
from shiftright.explain.tracer import Tracer, WatchedDecode
from shiftright.explain.watch import Watcher
from shiftright.generation.request import Request
from shiftright.inputs.texts import check_text
from shiftright.transformer.ops import Backend

_LABEL = "The input"


def explain_generation(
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
    bound: Callable[[Request], Request] = lambda request: request,
    **given: Any,
) -> Explanation:
    """Trace one call of `generate` or `chat`.

    `given` are decoding options. A server holds them to its limits with `bound`.
    """

    def bounded_request(options: Mapping[str, Any]) -> Request:
        return bound(new_request(options))

    tracer = Tracer(checkpoint, backend, bounded_request(given), layers, heads)
    request, watcher = tracer.request, Watcher(tracer.request)
    job = watcher.request.generation(check_text(text, _LABEL), _LABEL, watch=watcher.watch)
    limits.check_input(len(job.source) or len(job.prompt))
    tracer.check_size(job, len(job.source))
    forced = forced_steps(request, text, target_text)

    request.run([job])
    result = request.result(job)
    (trace,) = tracer.traces([WatchedDecode.of(watcher, text, job, result)])
    trace = replace(
        trace,
        forced=forced,
        comparisons=comparisons(bounded_request, text, given, request.options) if compare else [],
        alignments=align(backend, request, job.source, job.prompt, text, result),
    )
    return Explanation.of(trace)
