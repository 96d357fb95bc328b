"""Everything that was recorded about one decode."""

from dataclasses import asdict, dataclass
from typing import Any

from shiftright.explain.compare import Comparison
from shiftright.explain.forcing import ForcedStep
from shiftright.explain.labels import Token
from shiftright.explain.layers import Layer
from shiftright.explain.output import Spectrum, TracedStep
from shiftright.explain.tree import Node
from shiftright.options import Options
from shiftright.results import Alignment, Result
from shiftright.transformer.spec import ModelSpec


@dataclass(frozen=True, repr=False, eq=False)
class Trace:
    """With beams or several samples, `steps` and `layers` follow the first result."""

    model_name: str
    spec: ModelSpec
    options: Options
    prefix: str  # the task's instruction, which the model read before the text
    input: str
    suffix: str  # and after it, as the end of a chat template
    result: Result
    source: list[Token]  # what the encoder read, if there is one
    prompt: list[Token]  # what the decoder read first: the prompt, or a start token
    steps: list[TracedStep]
    spectra: list[Spectrum]  # per step
    heads: list[int]  # those that `layers` hold
    layers: list[Layer]
    tree: list[Node]  # empty without beams
    forced: list[ForcedStep]  # empty without a target text
    comparisons: list[Comparison]
    alignments: list[Alignment]  # empty without an encoder

    def to_dict(self) -> dict[str, Any]:
        """The result's fields and the steps, ready for JSON. Attention weights are left out."""
        parts = ("source", "prompt", "steps", "tree", "forced", "comparisons", "alignments")
        return {
            **asdict(self.result),
            "seed": self.options.seed if self.options.do_sample else None,
            **{name: list(map(asdict, getattr(self, name))) for name in parts},
        }
