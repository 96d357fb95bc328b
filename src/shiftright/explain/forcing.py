"""Teacher forcing: the decoder reads a known sequence, and predicts every next token at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shiftright.engine.jobs import TeacherForcing
from shiftright.explain import labels
from shiftright.explain.labels import Token
from shiftright.generator import Generator
from shiftright.queries import Everything, Query
from shiftright.search.answers import log_softmax


@dataclass(frozen=True)
class ForcedStep:
    read: Token  # the decoder's input at this position
    label: Token
    probability: float
    loss: float  # -log(probability)
    rank: int  # of the label, from 0
    prediction: Token
    prediction_probability: float


class LastLogits(TeacherForcing):
    """The logits of the last `rows` positions."""

    def __init__(
        self, source: Sequence[int], tokens: Sequence[int], rows: int, vocabulary: int
    ) -> None:
        super().__init__(source, tokens, len(tokens) - rows)
        self.logits: NDArray[np.float32] = np.empty((rows, vocabulary), np.float32)

    def _query(self, rows: slice) -> Query:
        return Everything(self.logits[rows])


def forced_steps(
    generator: Generator, job: LastLogits, label_ids: Sequence[int]
) -> list[ForcedStep]:
    generator.scheduler.run([job])
    tokenizer = generator.tokenizer
    tokens = labels.tokens(tokenizer, [*job.prompt, label_ids[-1]])[-len(label_ids) - 1 :]
    steps = []
    for logits, read, label in zip(job.logits, tokens[:-1], tokens[1:], strict=True):
        logprobs = log_softmax(logits)
        logprob, best = float(logprobs[label.id]), int(logits.argmax())
        steps.append(
            ForcedStep(
                read,
                label,
                probability=float(np.exp(logprob)),
                loss=-logprob,
                rank=int((logits > logits[label.id]).sum()),
                prediction=labels.token(tokenizer, best),
                prediction_probability=float(np.exp(logprobs[best])),
            )
        )
    return steps
