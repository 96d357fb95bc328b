"""Everything that was recorded about one decode, and about the decodes of one translation."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from shiftright.explain.compare import Comparison
from shiftright.explain.forcing import ForcedStep
from shiftright.explain.labels import Token
from shiftright.explain.layers import Layer
from shiftright.explain.output import ScoreHistogram, TracedStep
from shiftright.explain.tree import BeamNode
from shiftright.options import Options
from shiftright.results import Alignment, Result
from shiftright.transformer.spec import ModelSpec


@dataclass(frozen=True, repr=False, eq=False)
class Trace:
    """One decode. With beams or several samples, `steps` and `layers` follow `result`."""

    model_name: str
    spec: ModelSpec
    options: Options
    prefix: str  # the task's instruction, which the model read before the text
    input: str
    suffix: str  # and after it, as the end of a chat template
    result: Result
    source: list[Token] = field(default_factory=list)  # what the encoder read, if there is one
    prompt: list[Token] = field(default_factory=list)  # the decoder's prompt, or its start token
    steps: list[TracedStep] = field(default_factory=list)  # of a long result, the first ones
    histograms: list[ScoreHistogram] = field(default_factory=list)  # per step
    heads: list[int] = field(default_factory=list)  # those that `layers` hold
    layers: list[Layer] = field(default_factory=list)
    tree: list[BeamNode] = field(default_factory=list)  # with beams
    forced: list[ForcedStep] = field(default_factory=list)  # with a target text
    comparisons: list[Comparison] = field(default_factory=list)
    alignments: list[Alignment] = field(default_factory=list)  # with an encoder
    alignment_heads: tuple[tuple[int, int], ...] = ()  # (layer, head): those that follow speech

    def to_dict(self) -> dict[str, Any]:
        """Return the result's fields and the steps for JSON, without the attention weights."""
        parts = ("source", "prompt", "steps", "tree", "forced", "comparisons", "alignments")
        return {
            **asdict(self.result),
            "seed": self.options.seed if self.options.do_sample else None,
            **{name: list(map(asdict, getattr(self, name))) for name in parts},
        }


@dataclass(frozen=True)
class TracedAttempt:
    """One output of the model that `translate` checked for a sentence."""

    input: str  # what the model read: with placeholders, in ordinary case, perhaps only a piece
    output: str  # what it wrote, before case and markup were put back
    is_kept: bool
    fault: str | None  # why it was rejected; completes "its translation ..."
    trace: Trace | None  # for those that were kept, or the first if none was


@dataclass(frozen=True)
class TracedSentence:
    source: str
    translation: str
    confidence: float
    warnings: tuple[str, ...]  # each completes a sentence about the source
    attempts: list[TracedAttempt]  # in order; none if the model was not run

    def to_dict(self, of_trace: Callable[[Trace], Any]) -> dict[str, Any]:
        attempts = [vars(a) | {"trace": a.trace and of_trace(a.trace)} for a in self.attempts]
        return vars(self) | {"warnings": list(self.warnings), "attempts": attempts}


@dataclass(frozen=True)
class TracedTranslation:
    input: str
    text: str
    sentences: list[TracedSentence]

    @property
    def traces(self) -> list[Trace]:
        """The distinct traces of all attempts. Equal sentences share one."""
        attempts = (attempt for sentence in self.sentences for attempt in sentence.attempts)
        return list(dict.fromkeys(attempt.trace for attempt in attempts if attempt.trace))

    @property
    def is_plain(self) -> bool:
        """Whether the model read the text as it is, once, and wrote the translation as it is."""
        attempts = [attempt for sentence in self.sentences for attempt in sentence.attempts]
        found = [(attempt.input, attempt.output, attempt.is_kept) for attempt in attempts]
        has_warnings = any(sentence.warnings for sentence in self.sentences)
        return found == [(self.input.strip(), self.text.strip(), True)] and not has_warnings
