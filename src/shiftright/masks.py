"""The decoder's shifted input and the two attention masks.

The engine packs sequences without padding and never builds these matrices. They are the
definitions that its attention is tested against.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftright.errors import ShiftrightError


def shift_right(
    labels: Sequence[int], start_id: int, pad_id: int, length: int | None = None
) -> list[int]:
    """The decoder's input for `labels`: a start token in front, and the last label dropped."""
    length = len(labels) if length is None else length
    if length < len(labels):
        raise ShiftrightError(f"{len(labels)} labels do not fit a length of {length}.")
    shifted = [start_id, *map(int, labels)][: len(labels)]
    return shifted + [pad_id] * (length - len(shifted))


def causal(length: int) -> NDArray[np.float32]:
    """[length, length], added to attention scores: position i sees positions 0 to i."""
    if length < 0:
        raise ShiftrightError(f"A mask's length must be 0 or more, not {length}.")
    return np.triu(np.full((length, length), -np.inf, np.float32), k=1)


def padding(token_ids: ArrayLike, pad_id: int) -> NDArray[np.float32]:
    """Shaped like `token_ids`, added to attention scores: no position sees a padding key."""
    return np.where(np.asarray(token_ids) == pad_id, -np.inf, 0).astype(np.float32)
