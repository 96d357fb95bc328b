"""Rotary positions from a config, with the scalings that stretch them over longer texts."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from shiftright.errors import ShiftrightError
from shiftright.families.family import Config
from shiftright.options import MAX_LENGTH
from shiftright.transformer.spec import RotaryPositions

Periods = NDArray[np.float32]  # positions per radian; float32, as the checkpoints were trained


def read_rotary(config: Config, head_size: int, partial_rotary: bool = False) -> RotaryPositions:
    rope = _rope(config)
    share = rope.positive("partial_rotary_factor", 1.0)
    size = int(head_size * share)
    if size % 2 or not 0 < size <= head_size or (share != 1 and not partial_rotary):
        raise rope.unsupported("partial_rotary_factor")
    if (kind := _kind(rope)) not in _SCALINGS:
        raise ShiftrightError(
            f"The rotary scaling {kind!r} is not supported. Supported: {', '.join(_SCALINGS)}."
        )
    exponents = np.arange(0, size, 2, dtype=np.float32) / np.float32(size)
    periods = _base(rope) ** exponents.astype(np.float64)
    return _SCALINGS[kind](rope, periods.astype(np.float32))


def longest_sequence(config: Config) -> int:
    """Return the limit in tokens. Who adds YaRN to a config leaves the old limit in it."""
    rope, declared = _rope(config), config.size("max_position_embeddings", 2048)
    scaled = int(_trained_length(rope) * _factor(rope)) if _kind(rope) == "yarn" else 0
    return max(declared, min(scaled, MAX_LENGTH))


def _rope(config: Config) -> Config:
    # Older files keep these keys at the top level and in rope_scaling, which wins.
    nested = config.get("rope_scaling", dict, {}) or config.get("rope_parameters", dict, {})
    return Config({**config.values, **nested})


def _kind(rope: Config) -> str:
    return rope.get("rope_type", str, rope.get("type", str, "default"))


def _default(rope: Config, periods: Periods) -> RotaryPositions:
    return RotaryPositions(_floats(1 / periods))


def _linear(rope: Config, periods: Periods) -> RotaryPositions:
    return RotaryPositions(_floats(1 / periods / rope.positive("factor")))


def _llama3(rope: Config, periods: Periods) -> RotaryPositions:
    """Slow the long waves, keep the short ones, and blend those between."""
    low, high = rope.positive("low_freq_factor"), rope.positive("high_freq_factor")
    frequencies = 1 / periods
    turns = rope.size("original_max_position_embeddings") * frequencies / (2 * np.pi)
    kept = np.clip((turns - low) / max(high - low, 1e-9), 0, 1)
    slowed = (1 - kept) * frequencies / rope.positive("factor")
    return RotaryPositions(_floats(slowed + kept * frequencies))


def _yarn(rope: Config, periods: Periods) -> RotaryPositions:
    """Slow the long waves, blending by a pair's index, and sharpen the scores."""
    pairs, factor = len(periods), _factor(rope)
    if _base(rope) <= 1:
        raise rope.unsupported("rope_theta")

    def pair_that_turns(times: float) -> float:
        return pairs * math.log(_trained_length(rope) / (times * 2 * math.pi), _base(rope))

    def sharpening(weight: float = 1) -> float:
        return 1 + 0.1 * weight * math.log(max(factor, 1))

    low = pair_that_turns(rope.positive("beta_fast", 32.0))
    high = pair_that_turns(rope.positive("beta_slow", 1.0))
    if rope.get("truncate", bool, True):
        low, high = math.floor(low), math.ceil(high)
    low, high = max(low, 0), min(high, 2 * pairs - 1)
    slowed = np.clip((np.arange(pairs, dtype=np.float32) - low) / (high - low or 0.001), 0, 1)
    weights = [rope.get(key, float, 0.0) for key in ("mscale", "mscale_all_dim")]
    usual = sharpening(weights[0]) / sharpening(weights[1]) if min(weights) > 0 else sharpening()
    frequencies = slowed / (factor * periods) + (1 - slowed) / periods
    return RotaryPositions(_floats(frequencies), rope.positive("attention_factor", usual))


def _longrope(rope: Config, periods: Periods) -> RotaryPositions:
    """Slow each pair by its own factor, from one list for short sequences and one for long."""

    def slowed_by(key: str) -> tuple[float, ...]:
        factors = [Config({key: one}).positive(key) for one in rope.get(key, list)]
        if len(factors) != len(periods):
            raise rope.unsupported(key)
        return _floats(1 / (np.array(factors, np.float32) * periods))

    length = _trained_length(rope)
    usual = math.sqrt(1 + math.log(max(_factor(rope), 1), max(length, 2)))
    scale = rope.positive("attention_factor", usual)
    return RotaryPositions(slowed_by("short_factor"), scale, slowed_by("long_factor"), length)


def _base(rope: Config) -> float:
    return rope.positive("rope_theta", 10_000.0)


def _trained_length(rope: Config) -> int:
    return rope.size("original_max_position_embeddings", rope.size("max_position_embeddings", 2048))


def _factor(rope: Config) -> float:
    return rope.positive(
        "factor", rope.size("max_position_embeddings", 2048) / _trained_length(rope)
    )


def _floats(values: NDArray[np.floating]) -> tuple[float, ...]:
    return tuple(map(float, values))


_SCALINGS: dict[str, Callable[[Config, Periods], RotaryPositions]] = {
    "default": _default,
    "linear": _linear,
    "llama3": _llama3,
    "yarn": _yarn,
    "longrope": _longrope,
}
