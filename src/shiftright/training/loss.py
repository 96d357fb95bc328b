"""Cross-entropy with label smoothing, fused with the output head.

All the logits of a batch would be its largest tensor by far. They are made a few rows at a time,
turned into their gradient in place, and dropped.
"""

from typing import Any

import torch
from torch import Tensor

from shiftright.backends.torch.operations import Logits

_CPU_CHUNK_ROWS = 256  # stays in the processor's cache
_GPU_CHUNK_ROWS = 4096


def cross_entropy(logits: Logits, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """Sums over the labels: the smoothed loss, to differentiate, and the plain one, to report."""
    losses: tuple[Tensor, Tensor] = _CrossEntropy.apply(  # type: ignore[no-untyped-call]
        *logits, labels, smoothing, torch.is_grad_enabled()
    )
    return losses


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        hidden: Tensor,
        matrix: Tensor,
        bias: Tensor | None,
        labels: Tensor,
        smoothing: float,
        with_gradients: bool,
    ) -> tuple[Tensor, Tensor]:
        logits = Logits(hidden, matrix.to(hidden.dtype), bias)
        to_hidden, to_matrix = torch.empty_like(hidden), torch.zeros_like(matrix)
        plain, uniform = matrix.new_zeros(()), matrix.new_zeros(())
        step = _CPU_CHUNK_ROWS if hidden.is_cpu else _GPU_CHUNK_ROWS
        for start in range(0, len(labels), step):
            rows = slice(start, start + step)
            wanted = labels[rows, None]
            logprobs = logits.compute(rows).log_softmax(1)  # [rows, vocabulary]
            plain -= logprobs.gather(1, wanted).sum()
            uniform -= logprobs.sum() / len(matrix)
            if with_gradients:
                # d loss / d logits = probabilities - smoothed labels
                errors = logprobs.exp_().sub_(smoothing / len(matrix))
                errors.scatter_(1, wanted, errors.gather(1, wanted) - (1 - smoothing))
                errors = errors.to(hidden.dtype)
                to_hidden[rows] = errors @ logits.matrix
                to_matrix += errors.T @ hidden[rows]
        context.save_for_backward(to_hidden, to_matrix)
        context.mark_non_differentiable(plain)
        return (1 - smoothing) * plain + smoothing * uniform, plain

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        # The head's bias is a constant, as it is in transformers.
        to_hidden, to_matrix = context.saved_tensors
        return to_hidden * scale, to_matrix * scale, None, None, None, None
