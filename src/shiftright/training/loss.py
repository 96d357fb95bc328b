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
from shiftright.training.shortlist import Sample

_CPU_CHUNK_ROWS = 512  # stays in the processor's cache
_LARGE_VOCABULARY = 40_000  # gets half the rows, as the allocator maps a large chunk anew each time
_GPU_CHUNK_ROWS = 4096
_LEAST_PROBABILITY = 1e-37  # bounds the loss that is reported, not the gradient


def cross_entropy(
    logits: Logits, labels: Tensor, smoothing: float, sample: Sample | None = None
) -> tuple[Tensor, Tensor]:
    """Sums over the labels: the smoothed loss, to differentiate, and the plain one, to report."""
    hidden, matrix, bias = logits
    # What the labels are smoothed with.
    uniform = torch.full([len(matrix)], 1 / len(matrix), device=matrix.device)
    if sample is not None:
        tokens = torch.as_tensor(sample.tokens, device=labels.device)
        raised = torch.as_tensor(-np.log(sample.chances), dtype=torch.float32).to(labels.device)
        matrix, labels = matrix.index_select(0, tokens), torch.searchsorted(tokens, labels)
        bias, uniform = raised if bias is None else bias[tokens] + raised, raised.softmax(0)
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
        narrow = matrix.to(hidden.dtype)
        share = (smoothing * uniform).to(hidden.dtype)
        narrow_bias = None if bias is None else bias.to(hidden.dtype)
        plain, margin = uniform.new_zeros(()), uniform.new_zeros(())
        to_hidden = torch.empty_like(hidden)
        head_learns = with_gradients and context.needs_input_grad[1]
        to_matrix = torch.zeros_like(matrix) if head_learns else None
        if smoothing:
            # The sum of label logit - mean logit: what the uniform loss adds to the plain one.
            margin -= hidden.float().sum(0) @ (uniform.to(matrix.dtype) @ matrix).float()
            margin -= 0 if bias is None else (uniform @ bias) * len(labels)
        step = _CPU_CHUNK_ROWS // (2 if len(matrix) > _LARGE_VOCABULARY else 1)
        step = step if hidden.is_cpu else _GPU_CHUNK_ROWS
        linear = functional.linear if context.needs_input_grad[1] else frozen_linear
        for start in range(0, len(labels), step):
            rows = slice(start, start + step)
            wanted = labels[rows, None]
            logits = linear(hidden[rows], narrow, narrow_bias)  # [rows, vocabulary]
            probabilities = logits.softmax(1)
            of_labels = probabilities.gather(1, wanted).float()
            plain -= of_labels.clamp(min=_LEAST_PROBABILITY).log().sum()
            margin += logits.gather(1, wanted).float().sum()
            if with_gradients:
                # d loss / d logits = probabilities - smoothed labels
                errors, each = probabilities, torch.arange(len(wanted), device=wanted.device)
                errors[each[:, None], wanted] = (of_labels - (1 - smoothing)).to(hidden.dtype)
                if smoothing:
                    errors.sub_(share)
                to_hidden[rows] = linear(errors, narrow.T)
                if to_matrix is not None:
                    to_matrix += errors.T @ hidden[rows]
        context.save_for_backward(to_hidden, to_matrix)
        context.mark_non_differentiable(plain)
        return plain + smoothing * margin, plain

    @staticmethod
    def backward(context: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        # The head's bias is a constant, as it is in transformers.
        to_hidden, to_matrix = context.saved_tensors
        to_matrix = None if to_matrix is None else to_matrix * scale
        return to_hidden * scale, to_matrix, None, None, None, None, None
