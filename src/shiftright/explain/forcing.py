"""Teacher forcing: the decoder reads a known sequence, and predicts every next token at once."""

from dataclasses import dataclass

import numpy as np

from shiftright.decoding.answers import log_softmax
from shiftright.explain import labels, limits
from shiftright.explain.labels import Token
from shiftright.generation.request import Request
from shiftright.inputs.texts import check_text


@dataclass(frozen=True)
class ForcedStep:
    read: Token  # the decoder's input at this position
    label: Token
    probability: float
    loss: float  # -log(probability)
    rank: int  # of the label, from 0
    prediction: Token
    prediction_probability: float


def forced_steps(request: Request, text: str, target: str | None) -> list[ForcedStep]:
    if target is None:
        return []
    job = request.scoring(text, check_text(target, "target_text"), "The input")
    label_ids = job.labels
    limits.check_target(len(label_ids))
    rows = request.logits(job.source, job.prompt, len(label_ids))
    tokenizer = request.tokenizer
    tokens = labels.tokens(tokenizer, [*job.prompt, label_ids[-1]])[-len(label_ids) - 1 :]
    steps = []
    for logits, read, label in zip(rows, tokens[:-1], tokens[1:], strict=True):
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
