"""The traces of what `translate` decodes for a text, sentence by sentence."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.engine.jobs import Generation
from shiftright.explain import limits
from shiftright.explain.alignment import align, in_whole_texts
from shiftright.explain.compare import comparisons
from shiftright.explain.explanation import Explanation
from shiftright.explain.forcing import forced_steps
from shiftright.explain.trace import Trace, TracedAttempt, TracedSentence, TracedTranslation
from shiftright.explain.tracer import Tracer, WatchedDecode
from shiftright.explain.watch import Watcher
from shiftright.generation.request import Request
from shiftright.inputs.texts import check_text
from shiftright.results import Result
from shiftright.transformer.ops import Backend
from shiftright.translation.attempts import Attempt, Translation
from shiftright.translation.records import SentenceRecord
from shiftright.translation.translator import Translator

_LABEL = "The input"

_Sentence = tuple[SentenceRecord, Translation]
_HypothesisKey = tuple[
    str, tuple[int, ...]
]  # names a beam or sample: the model's input, and its tokens


def _translate_text(translator: Translator, text: str) -> str:
    (translated,) = translator.translate([(text, _LABEL)])
    return translated


def explain_translation(
    checkpoint: Checkpoint,
    backend: Backend,
    new_translator: Callable[..., Translator],
    text: str,
    /,
    *,
    target_text: str | None = None,
    compare: bool = False,
    layers: Iterable[int] | int | None = None,
    heads: Iterable[int] | int | None = None,
    bound: Callable[[Request], Request] = lambda request: request,
    translate: Callable[[Translator, str], str] = _translate_text,
    **given: Any,
) -> Explanation:
    """Trace one call of `translate`.

    `given` are the options of a translator. A server holds them to its limits with `bound`.
    `translate` puts the text through that translator, perhaps as a document of some format.
    """

    def bounded_request(options: Mapping[str, Any]) -> Request:
        return bound(new_translator(**options).request)

    translator = new_translator(**given)
    tracer = Tracer(checkpoint, backend, bound(translator.request), layers, heads)
    request = tracer.request
    limits.check_input(request.count_tokens(check_text(text, _LABEL)))
    forced = forced_steps(request, text, target_text)

    run = _WatchedRun(tracer)
    translated = translate(run.watching(translator.decoding_with(request)), text)
    sentences = run.sentences
    decodes = _within_limit({output: run.decode(output) for output in _outputs_to_trace(sentences)})
    traces = dict(zip(decodes, tracer.traces(list(decodes.values())), strict=True))
    for output, trace in traces.items():
        decode, read = decodes[output], trace.input
        traces[output] = replace(
            trace,
            comparisons=comparisons(bounded_request, read, given, trace.options) if compare else [],
            alignments=align(backend, request, decode.source, decode.prompt, read, trace.result),
        )

    traced = [_traced_sentence(*sentence, traces) for sentence in sentences]
    kept = [a.trace for one in traced for a in one.attempts if a.is_kept and a.trace]
    pieces = [(trace.input, trace.result.text, trace.alignments) for trace in kept]
    nothing = tracer.without_steps(text, Result("", [], [], 0.0, "stop"))
    first = replace(
        next(iter(traces.values()), nothing),
        forced=forced,
        alignments=in_whole_texts(pieces, text, translated),
    )
    return Explanation.of(first, TracedTranslation(text, translated, traced))


class _WatchedRun:
    """One real translation, with a watcher on each of its decodes."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._jobs: dict[str, list[tuple[Watcher, Generation]]] = defaultdict(list)  # by input
        self._finished: dict[int, _Sentence] = {}  # by the record's identity, in any order
        self._records: list[SentenceRecord] = []  # in the text's order

    def watching(self, translator: Translator) -> Translator:
        """Return a translator whose decodes and warnings go into the trace."""
        watched = translator.watched(self._new_job, self._note_sentence)
        return watched.recording_to(self._records.append).reporting_to(lambda _: None)

    @property
    def sentences(self) -> list[_Sentence]:
        return [self._finished[id(record)] for record in self._records]

    def decode(self, output: _HypothesisKey) -> WatchedDecode:
        """Find the watched decode that produced an output.

        The output may be only the start of its answer, if a chat model went on to comment.
        """
        text, token_ids = output
        for watcher, job in reversed(self._jobs[text]):
            best = watcher.request.result(job)
            for result in best, *best.alternatives:
                if tuple(result.token_ids[: len(token_ids)]) == token_ids:
                    return WatchedDecode.of(watcher, text, job, replace(result, alternatives=[]))
        raise AssertionError("Every attempt is the result of a job.")

    def _new_job(self, request: Request, text: str, label: str) -> Generation:
        watcher = Watcher(request)
        job = watcher.request.generation(text, label, watch=watcher.watch)
        self._tracer.check_size(job, len(job.source))
        self._jobs[text].append((watcher, job))
        return job

    def _note_sentence(self, record: SentenceRecord, translation: Translation) -> None:
        self._finished[id(record)] = record, translation


def _output(attempt: Attempt) -> _HypothesisKey:
    return attempt.perturbation.apply(attempt.prepared.text), tuple(attempt.candidate.token_ids)


def _outputs_to_trace(sentences: Sequence[_Sentence]) -> list[_HypothesisKey]:
    """Return the attempts that were kept, or the first one of a sentence that kept none."""
    return [
        _output(attempt)
        for _, translation in sentences
        for attempt in translation.kept or [first for first, _ in translation.checked[:1]]
    ]


def _within_limit(
    decodes: Mapping[_HypothesisKey, WatchedDecode],
) -> dict[_HypothesisKey, WatchedDecode]:
    fitting, steps = {}, 0
    for output, decode in decodes.items():
        steps += len(decode.token_ids)
        if steps > limits.MAX_TRANSLATION_STEPS:
            break
        fitting[output] = decode
    return fitting


def _traced_sentence(
    record: SentenceRecord, translation: Translation, traces: Mapping[_HypothesisKey, Trace]
) -> TracedSentence:
    kept = set(map(_output, translation.kept))
    checked = translation.checked or [(attempt, None) for attempt in translation.kept]
    attempts = []
    for attempt, fault in checked:
        output = _output(attempt)
        is_kept = output in kept
        reason = None if is_kept or fault is None else str(fault)
        trace = traces.get(output) if is_kept or not kept else None
        attempts.append(TracedAttempt(output[0], attempt.candidate.text, is_kept, reason, trace))
    return TracedSentence(
        record.source, record.translation, record.confidence, record.warnings, attempts
    )
