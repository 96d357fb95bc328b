"""Attention over packed tokens. PyTorch wants rectangles, so tokens are spread out on a grid."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from shiftright.backends.torch.weights import DistanceBias
from shiftright.transformer.ops import AttentionSite

# Not cuDNN's, which plans anew for each shape, and ours change with every batch.
_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

Indices = NDArray[np.int64]
EMPTY = -1
_SHORT_ROW = 128
_COLUMN_MULTIPLE = 8  # whole vectors for the softmax, and fewer shapes to compile kernels for


class Cells(NamedTuple):
    """Where packed tokens lie on a grid of [rows, columns]."""

    token_at: Tensor  # [rows, columns]; any token in an empty cell
    cell_of: Tensor  # [tokens]: row * columns + column

    def spread(self, x: Tensor) -> Tensor:
        """[tokens, width] -> [rows, columns, width]"""
        spread: Tensor = _Spread.apply(x, self)  # type: ignore[no-untyped-call]
        return spread

    def collect(self, x: Tensor) -> Tensor:
        """[rows, columns, width] -> [tokens, width]"""
        collected: Tensor = _Collect.apply(x, self)  # type: ignore[no-untyped-call]
        return collected


class Grid(NamedTuple):
    queries: Cells
    keys: Cells
    mask: Tensor  # [rows, 1, queries, keys]: 0 or -inf, the padding and causal masks in one


def pack(query_lengths: Indices, key_lengths: Indices, causal: bool, device: torch.device) -> Grid:
    """Lays whole sequences side by side in rows as long as the longest, so few cells are empty."""
    lengths = np.stack([query_lengths, key_lengths], axis=1)
    columns = -(-lengths.max(axis=0) // _COLUMN_MULTIPLE) * _COLUMN_MULTIPLE
    starts, rows = _fill_rows(lengths, columns)
    queries, query_owner = _cells(starts[:, 0], query_lengths, rows, columns[0], device)
    keys, key_owner = _cells(starts[:, 1], key_lengths, rows, columns[1], device)
    visible = query_owner[:, :, None] == key_owner[:, None, :]
    if causal:
        visible = visible.tril()
    visible |= query_owner[:, :, None] == EMPTY  # a softmax over nothing would give NaN
    return Grid(queries, keys, as_mask(visible))


def as_mask(visible: Tensor) -> Tensor:
    return torch.where(visible, 0.0, -torch.inf)[:, None]


def distance_scores(bias: DistanceBias, distances: Tensor) -> Tensor:
    """[rows, queries, keys] of key - query -> [rows, heads, queries, keys]"""
    reach = len(bias.row_of) // 2
    rows = bias.row_of[distances.clamp(-reach, reach) + reach]
    return functional.embedding(rows, bias.table).permute(0, 3, 1, 2)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor,
    site: AttentionSite,
    dropout: Callable[[Tensor], Tensor] | None = None,
) -> Tensor:
    """softmax(Q Kᵀ * scale + mask) V for each head of [rows, columns, heads * head_size]."""
    spec = site.spec
    query, key, value = (
        torch.unflatten(x, -1, (-1, spec.head_size)).transpose(1, 2) for x in (query, key, value)
    )
    if (group := spec.heads // spec.key_heads) > 1:
        key, value = key.repeat_interleave(group, 1), value.repeat_interleave(group, 1)
    mask = mask.to(query.dtype)
    # On a CPU, the fused kernel pays only for long rows of float32.
    is_fused = not query.is_cpu or (query.dtype == torch.float32 and key.shape[2] > _SHORT_ROW)
    if dropout or not is_fused:
        weights = ((query * site.scale) @ key.mT).add_(mask).softmax(-1)
        heads = (dropout(weights) if dropout else weights) @ value
    else:
        with sdpa_kernel(_KERNELS):
            heads = functional.scaled_dot_product_attention(
                query, key, value, mask, scale=site.scale
            )
    return heads.transpose(1, 2).flatten(2)


def _fill_rows(lengths: Indices, columns: Indices) -> tuple[Indices, int]:
    """Return each sequence's first query cell and first key cell, and the number of rows.

    A row takes the longest sequences left while they fit, then the shortest.
    """
    starts = np.empty_like(lengths)
    waiting = np.argsort(lengths.sum(axis=1), kind="stable").tolist()
    sizes, (query_columns, key_columns) = lengths.tolist(), columns.tolist()
    rows = 0
    while waiting:
        queries = keys = 0
        for end in -1, 0:
            while waiting:
                more_queries, more_keys = sizes[waiting[end]]
                if queries + more_queries > query_columns or keys + more_keys > key_columns:
                    break
                starts[waiting.pop(end)] = rows * query_columns + queries, rows * key_columns + keys
                queries, keys = queries + more_queries, keys + more_keys
        rows += 1
    return starts, rows


def _cells(
    starts: Indices, lengths: Indices, rows: int, columns: int, device: torch.device
) -> tuple[Cells, Tensor]:
    """Return the cells, and the sequence that owns each."""
    tokens = np.arange(lengths.sum())
    cell_of = np.repeat(starts - (lengths.cumsum() - lengths), lengths) + tokens
    token_at, owner = np.zeros((rows, columns), np.int64), np.full((rows, columns), EMPTY)
    token_at.flat[cell_of] = tokens
    owner.flat[cell_of] = np.repeat(np.arange(len(lengths)), lengths)
    cells = Cells(torch.as_tensor(token_at, device=device), torch.as_tensor(cell_of, device=device))
    return cells, torch.as_tensor(owner, device=device)


class _Spread(torch.autograd.Function):
    """Puts tokens on the grid. Its backward pass is a gather, not a slow scatter-add."""

    @staticmethod
    def forward(context: Any, x: Tensor, cells: Cells) -> Tensor:
        context.cells = cells
        return x.index_select(0, cells.token_at.ravel()).view(*cells.token_at.shape, -1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.flatten(0, 1).index_select(0, context.cells.cell_of), None


class _Collect(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, cells: Cells) -> Tensor:
        context.cells = cells
        return x.flatten(0, 1).index_select(0, cells.cell_of)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        token_at, cell_of = context.cells
        padded = functional.pad(gradient, (0, 0, 0, 1))  # a row of zeros for the empty cells
        rows = torch.full_like(token_at, len(cell_of)).ravel()
        rows[cell_of] = token_at.ravel()[cell_of]
        return padded.index_select(0, rows).view(*token_at.shape, -1), None
