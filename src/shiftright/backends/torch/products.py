"""Products with a matrix that does not learn."""

import platform

import torch
from torch import Tensor
from torch.nn import functional

# PyTorch gives float32 products to MKL, which takes twice as long as oneDNN on AMD's AVX-512.
_HAS_ONE_DNN = platform.machine() == "x86_64" and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def frozen_linear(x: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ matrix.T + bias. Autograd cannot follow it."""
    if _HAS_ONE_DNN and x.is_cpu and x.dtype == torch.float32:
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, matrix, bias, "none", [], "")
        return y
    return functional.linear(x, matrix, bias)
