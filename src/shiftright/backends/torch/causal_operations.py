"""Training a decoder-only model. These give TorchOps' results in fewer passes over memory."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from shiftright.backends.torch.grid import Grid
from shiftright.backends.torch.operations import TorchOps
from shiftright.backends.torch.weights import Norm
from shiftright.transformer.ops import AttentionSite
from shiftright.transformer.spec import RotaryPositions

_BLOCK = 128  # queries that attend together
_MOST_KEPT_KEYS = 256  # with more, attention weights are computed again on the way back


class CausalOps(TorchOps):
    """Faster operations for a stack in which all attention is causal and has no dropout."""

    def norm(self, x: Tensor, weight: Norm) -> Tensor:
        if weight.bias is not None:  # PyTorch fuses a layer norm itself
            return super().norm(x, weight)
        runs, gain = x.float().reshape(-1, len(weight.gain)), weight.gain + weight.gain_offset
        y: Tensor = _RmsNorm.apply(runs, gain, weight.epsilon)  # type: ignore[no-untyped-call]
        return y.view(len(x), -1)

    def rotate(self, x: Tensor, rotation: RotaryPositions, head_size: int) -> Tensor:
        if rotation not in self._angles:
            cos, sin = self._cosines_and_sines(rotation)
            unturned = cos.new_ones(len(cos), 1, head_size - 2 * cos.shape[2])
            cos = torch.cat([cos, cos, unturned], dim=2)
            self._angles[rotation] = cos.to(self.dtype), sin.to(self.dtype)
        heads = x.to(self.dtype).view(len(x), -1, head_size)
        y: Tensor = _Rotate.apply(heads, *self._angles[rotation])  # type: ignore[no-untyped-call]
        return y.flatten(1)

    def _attend(
        self, query: Tensor, key: Tensor, value: Tensor, site: AttentionSite, grid: Grid
    ) -> Tensor:
        """Attend in blocks of queries. Each reads only its visible keys, which halves the work."""
        if not query.is_cpu:  # a GPU has a fused kernel for this
            return super()._attend(query, key, value, site, grid)
        shape = site.spec.key_heads, -1, site.spec.head_size
        # [rows, key heads, columns, query heads of each, head size]
        query = grid.queries.spread(query.to(self.dtype) * site.scale)
        query = torch.unflatten(query, 2, shape).transpose(1, 2)
        key, value = (
            torch.unflatten(grid.keys.spread(x.to(self.dtype)), 2, shape[1:])
            .transpose(1, 2)
            .contiguous()
            for x in (key, value)
        )
        mask, blocks = grid.mask.to(self.dtype), []
        for index, queries in enumerate(torch.split(query, _BLOCK, dim=2)):
            start = index * _BLOCK
            end = start + queries.shape[2]
            seen = slice(max(start - site.window + 1, 0) if site.window else 0, end)
            parts = queries, key[:, :, seen], value[:, :, seen], mask[:, :, start:end, None, seen]
            if end - seen.start > _MOST_KEPT_KEYS and torch.is_grad_enabled():
                heads = checkpoint(
                    _attention, *parts, use_reentrant=False, preserve_rng_state=False
                )
            else:
                heads = _attention(*parts)
            blocks.append(heads.transpose(1, 2))
        return grid.queries.collect(torch.cat(blocks, dim=1).flatten(2))


def _attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Attend, with one product for the heads that share keys, so that none is repeated."""
    scores = (queries.flatten(2, 3) @ keys.mT).view(*queries.shape[:4], -1)
    return ((scores + mask).softmax(-1).flatten(2, 3) @ values).view(queries.shape)


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, gain: Tensor, epsilon: float) -> Tensor:
        lengths: Tensor = torch.linalg.vector_norm(x, dim=1, keepdim=True)
        factor = (lengths.square() / len(gain) + epsilon).rsqrt()  # [runs, 1]
        context.save_for_backward(x, gain, factor)
        return (x * factor).mul_(gain)

    @staticmethod
    def backward(context: Any, to_y: Tensor) -> tuple[Tensor | None, ...]:
        x, gain, factor = context.saved_tensors
        products = to_y * x
        to_gain = factor[:, 0] @ products if context.needs_input_grad[1] else None
        # Scaling x changes nothing, so the part of the gradient that lies along x is taken out.
        along = (products @ gain)[:, None] * factor.square() / len(gain)
        return (to_y * gain).addcmul_(x, -along).mul_(factor), to_gain, None


class _Rotate(torch.autograd.Function):
    """Applies RoPE. The backward pass is the reverse rotation, so no activation is kept."""

    @staticmethod
    def forward(context: Any, heads: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        context.save_for_backward(cos, sin)
        return _rotated(heads, cos, sin, direction=1)

    @staticmethod
    def backward(context: Any, to_y: Tensor) -> tuple[Tensor | None, ...]:
        cos, sin = context.saved_tensors
        return _rotated(to_y, cos, sin, direction=-1), None, None


def _rotated(heads: Tensor, cos: Tensor, sin: Tensor, direction: int) -> Tensor:
    """Rotate the heads. `cos` covers all of a head's channels, `sin` the first of each pair."""
    half, y = sin.shape[2], heads * cos
    y[..., :half].addcmul_(heads[..., half : 2 * half], sin, value=-direction)
    y[..., half : 2 * half].addcmul_(heads[..., :half], sin, value=direction)
    return y
