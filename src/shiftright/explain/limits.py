"""How large a trace may be, and what to tell someone who asks for more."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from shiftright.errors import ShiftrightError

MAX_STEPS = 256  # generated tokens, or tokens of a target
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


def check_search(steps: int, rows: int) -> None:
    if steps > MAX_STEPS:
        raise ShiftrightError(
            f"The output runs past {MAX_STEPS} tokens, which is the most that a trace holds. "
            "Set max_new_tokens (--max-new-tokens 30)."
        )
    if rows > MAX_ROWS:
        raise ShiftrightError(
            f"The search extends more than {MAX_ROWS:,} sequences in all, which is the most that "
            "a trace holds. Lower num_beams (--num-beams), num_return_sequences or max_new_tokens."
        )


def check_attention(maps: int, source: int, positions: int) -> None:
    """`maps` counts pairs of layer and head."""
    if maps * (positions * (positions + 1) // 2 + positions * source) > MAX_ATTENTION_WEIGHTS:
        raise ShiftrightError(
            f"The trace would hold more than {MAX_ATTENTION_WEIGHTS:,} attention weights. Keep "
            "fewer layers or heads (--layers 0,1 or --heads 0), or set --max-new-tokens."
        )


def chosen_indices(name: str, given: Any, count: int) -> list[int]:
    """The layers or heads that a caller asked for, in order. None stands for all."""
    if given is None:
        return list(range(count))
    indices = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(i, Integral) and 0 <= int(i) < count for i in indices):
        raise ShiftrightError(
            f"{name} must be whole numbers from 0 to {count - 1} for this model, not {given!r:.60}."
        )
    return sorted(set(map(int, indices)))
