"""How large a trace may be: what is refused before the decoding, and what is kept after it."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from shiftright.errors import ShiftrightError

MAX_STEPS = 256  # generated tokens, or tokens of a target
MAX_TRANSLATION_STEPS = 1024  # over all sentences
MAX_INPUT_TOKENS = 2048
MAX_ROWS = 4096  # beams or samples, summed over the steps
MAX_ATTENTION_WEIGHTS = 6_000_000  # 16 MB of the page


def check_input(tokens: int) -> None:
    if tokens > MAX_INPUT_TOKENS:
        raise ShiftrightError(
            f"The input has {tokens:,} tokens, and a trace takes {MAX_INPUT_TOKENS:,}. Shorten it."
        )


def check_target(tokens: int) -> None:
    if tokens > MAX_STEPS:
        raise ShiftrightError(
            f"The target has {tokens:,} tokens, and a trace takes {MAX_STEPS}. Shorten it."
        )


def check_search(steps: int, rows_per_step: int) -> None:
    """Refuse a search whose least number of steps is already too much for a trace."""
    if steps > MAX_STEPS:
        raise ShiftrightError(
            f"The output would have at least {steps:,} tokens, and a trace holds {MAX_STEPS}. "
            "Set max_new_tokens (--max-new-tokens 30), or lower the minimum length."
        )
    if (steps - 1) * rows_per_step > MAX_ROWS:
        raise ShiftrightError(
            f"The search extends more than {MAX_ROWS:,} sequences in all, which is the most that "
            "a trace holds. Lower num_beams (--num-beams), num_return_sequences or max_new_tokens."
        )


def weights_per_head(source_columns: int, positions: int) -> int:
    """Count one head's weights: self-attention's triangle and cross-attention's rectangle."""
    return positions * (positions + 1) // 2 + positions * source_columns


class Selection(NamedTuple):
    """The layers and heads whose attention is recorded."""

    layers: list[int]
    heads: list[int]
    may_drop_layers: bool  # the caller named none
    may_drop_heads: bool

    @classmethod
    def of(cls, layers: Any, heads: Any, layer_count: int, head_count: int) -> "Selection":
        chosen = _indices("layers", layers, layer_count), _indices("heads", heads, head_count)
        if not chosen[1]:
            raise ShiftrightError(
                "heads is empty. Name one, or leave attention out with layers=[]."
            )
        return cls(*chosen, layers is None, heads is None and layers is None)

    def fitted(self, weights_per_head: int) -> "Selection":
        """Drop layers, and then heads, until the attention weights fit a trace."""
        layers, heads = self.layers, self.heads
        room = MAX_ATTENTION_WEIGHTS // max(weights_per_head, 1)  # in pairs of layer and head
        if self.may_drop_layers:
            layers = _spread(layers, room // len(heads))
        if self.may_drop_heads:
            heads = _spread(heads, room)
        if len(layers) * len(heads) > room:
            raise ShiftrightError(
                f"The trace would hold more than {MAX_ATTENTION_WEIGHTS:,} attention weights. Keep "
                "fewer layers or heads (--layers 0,1 or --heads 0), or set --max-new-tokens."
            )
        return self._replace(layers=layers, heads=heads)


def _spread(indices: Sequence[int], most: int) -> list[int]:
    """Pick at most `most` evenly spaced indices, always with the last."""
    count, last = min(max(most, 1), len(indices)), len(indices) - 1
    return sorted(indices[last - n * last // max(count - 1, 1)] for n in range(count))


def _indices(name: str, given: Any, count: int) -> list[int]:
    """Check the indices that the caller gave, and sort them. None stands for all."""
    if given is None:
        return list(range(count))
    indices = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(i, Integral) and 0 <= int(i) < count for i in indices):
        raise ShiftrightError(
            f"{name} must be whole numbers from 0 to {count - 1} for this model, not {given!r:.60}."
        )
    return sorted(set(map(int, indices)))
