"""Cross-entropy with label smoothing, fused with the output head.

All the logits of a batch would be its largest tensor by far. They are made a few rows at a time,
turned into their gradient in place, and dropped.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shiftright.backends.torch.operations import Logits
from shiftright.backends.torch.products import frozen_linear
from shiftright.training.learning.shortlist import Sample

_CPU_CHUNK_ROWS = 512  # stays in the processor's cache
_LARGE_VOCABULARY = 40_000  # gets half the rows, as the allocator maps a large chunk anew each time
_GPU_CHUNK_ROWS = 4096
_MIN_PROBABILITY = 1e-37  # bounds the loss that is reported, not the gradient


def cross_entropy(
    logits: Logits, labels: Tensor, smoothing: float, sample: Sample | None = None
) -> tuple[Tensor, Tensor]:
    """Return the smoothed loss, to differentiate, and the plain one, summed over the labels."""
    hidden, matrix, bias = logits
    # What the labels are smoothed with.
    uniform = torch.full([len(matrix)], 1 / len(matrix), device=matrix.device)
    if sample is not None:
        tokens = torch.as_tensor(sample.tokens, device=labels.device)
        correction = torch.as_tensor(-np.log(sample.chances), dtype=torch.float32).to(labels.device)
        matrix, labels = matrix.index_select(0, tokens), torch.searchsorted(tokens, labels)
        bias = correction if bias is None else bias[tokens] + correction
        uniform = correction.softmax(0)
    losses: tuple[Tensor, Tensor] = _CrossEntropy.apply(  # type: ignore[no-untyped-call]
        hidden, matrix, bias, labels, uniform, smoothing, torch.is_grad_enabled()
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
        uniform: Tensor,
        smoothing: float,
        with_gradients: bool,
    ) -> tuple[Tensor, Tensor]:
        cast_matrix = matrix.to(hidden.dtype)
        share = (smoothing * uniform).to(hidden.dtype)
        cast_bias = None if bias is None else bias.to(hidden.dtype)
        plain, margin = uniform.new_zeros(()), uniform.new_zeros(())
        hidden_grad = torch.empty_like(hidden)
        head_learns = with_gradients and context.needs_input_grad[1]
        matrix_grad = torch.zeros_like(matrix) if head_learns else None
        if smoothing:
            # The sum of label logit - mean logit: what the uniform loss adds to the plain one.
            margin -= hidden.float().sum(0) @ (uniform.to(matrix.dtype) @ matrix).float()
            if bias is not None:
                margin -= (uniform @ bias) * len(labels)
        step = _CPU_CHUNK_ROWS // (2 if len(matrix) > _LARGE_VOCABULARY else 1)
        step = step if hidden.is_cpu else _GPU_CHUNK_ROWS
        linear = functional.linear if context.needs_input_grad[1] else frozen_linear
        for start in range(0, len(labels), step):
            rows = slice(start, start + step)
            wanted = labels[rows, None]
            logits = linear(hidden[rows], cast_matrix, cast_bias)  # [rows, vocabulary]
            probabilities = logits.softmax(1)
            label_probabilities = probabilities.gather(1, wanted).float()
            plain -= label_probabilities.clamp(min=_MIN_PROBABILITY).log().sum()
            margin += logits.gather(1, wanted).float().sum()
            if with_gradients:
                # d loss / d logits = probabilities - smoothed labels
                errors, each = probabilities, torch.arange(len(wanted), device=wanted.device)
                errors[each[:, None], wanted] = (label_probabilities - (1 - smoothing)).to(
                    hidden.dtype
                )
                if smoothing:
                    errors.sub_(share)
                hidden_grad[rows] = linear(errors, cast_matrix.T)
                if matrix_grad is not None:
                    matrix_grad += errors.T @ hidden[rows]
        context.save_for_backward(hidden_grad, matrix_grad)
        context.mark_non_differentiable(plain)
        return plain + smoothing * margin, plain

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        # The head's bias is a constant, as it is in transformers.
        hidden_grad, matrix_grad = context.saved_tensors
        matrix_grad = None if matrix_grad is None else matrix_grad * scale
        return hidden_grad * scale, matrix_grad, None, None, None, None, None
