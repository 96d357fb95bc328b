"""From logits to a token: temperature, then top-k, then top-p, then renormalise and draw.

These are the definitions that the kernels are tested against. Given the same seed and prompt,
`sample` picks the token that the engine picks first.
"""

import hashlib
import random
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from shiftright.errors import ShiftrightError
from shiftright.options import check_option

Vector = NDArray[np.float64]

# 0.4 + 0.3 + 0.15 falls just short of 0.85 in floating point, and must count as reaching it.
TOP_P_TOLERANCE = 1e-6


def probabilities(
    logits: ArrayLike,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    typical_p: float | None = None,
    epsilon_cutoff: float | None = None,
) -> Vector:
    """The distribution that sampling draws from. Temperature 0 is greedy."""
    scores = _as_scores(logits)
    if check_option("temperature", temperature) == 0:
        return np.where(np.arange(len(scores)) == scores.argmax(), 1.0, 0.0)
    with np.errstate(over="ignore"):
        scores = (scores - scores.max()) / temperature
    given = {"top_k": top_k, "top_p": top_p, "min_p": min_p, "typical_p": typical_p}
    given["epsilon_cutoff"] = epsilon_cutoff
    settings = {
        name: check_option(name, value) for name, value in given.items() if value is not None
    }
    return softmax(filtered(scores, **settings))


def sample(
    logits: ArrayLike,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    min_p: float | None = None,
    typical_p: float | None = None,
    prompt: Sequence[int] = (),
    epsilon_cutoff: float | None = None,
) -> int:
    """One token id, drawn from `probabilities`. `prompt` has the source's ids, if any, first."""
    stream = random.Random(
        None if seed is None else stream_seed(check_option("seed", seed), prompt)
    )
    distribution = probabilities(
        logits, temperature, top_k, top_p, min_p, typical_p, epsilon_cutoff
    )
    return token_at(distribution, stream.random())


def stream_seed(seed: int, prompt: Sequence[int], earlier_copies: int = 0) -> int:
    """Return a seed of its own for each prompt, and for each copy of it within one call."""
    if not len(prompt):
        return seed
    name = repr((seed, earlier_copies, list(map(int, prompt))))
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8])


def softmax(scores: Vector) -> Vector:
    weights: Vector = np.exp(scores - scores.max())
    weights /= weights.sum()
    return weights


def filtered(
    scores: Vector,
    top_k: int = 0,
    top_p: float = 1.0,
    min_p: float = 0.0,
    typical_p: float = 1.0,
    epsilon_cutoff: float = 0.0,
    at_least: int = 1,
) -> Vector:
    """The scores with -inf for each token that a filter removes, in transformers' order."""
    scores = keep_top_k(scores, top_k and max(top_k, at_least))
    scores = keep_top_p(scores, top_p, at_least)
    scores = keep_min_p(scores, min_p, at_least)
    scores = keep_typical(scores, typical_p, at_least)
    return keep_above_epsilon(scores, epsilon_cutoff, at_least)


def keep_top_k(scores: Vector, k: int) -> Vector:
    """Keeps the k best and every tie with the last of them. 0 keeps all."""
    if not 0 < k < len(scores):
        return scores
    return np.where(scores >= np.partition(scores, -k)[-k], scores, -np.inf)


def keep_top_p(scores: Vector, p: float, at_least: int = 1) -> Vector:
    """Keeps the fewest best whose probabilities sum to at least p. The lower id wins a tie."""
    return scores if p >= 1 else _keep_mass(scores, -scores, p, at_least)


def keep_min_p(scores: Vector, p: float, at_least: int = 1) -> Vector:
    """Keeps the tokens that are at least p times as likely as the best."""
    if p <= 0:
        return scores
    likely = (scores >= scores.max() + np.log(p)) | np.isfinite(keep_top_k(scores, at_least))
    return np.where(likely, scores, -np.inf)


def keep_typical(scores: Vector, p: float, at_least: int = 1) -> Vector:
    """Keeps probability p of the tokens whose surprise is nearest to the entropy."""
    if p >= 1:
        return scores
    distribution = softmax(scores)
    possible = distribution > 0
    expected = distribution[possible] @ scores[possible]
    return _keep_mass(scores, np.abs(scores - expected), p, at_least)


def keep_above_epsilon(scores: Vector, epsilon: float, at_least: int = 1) -> Vector:
    """Keeps the tokens whose probability is at least epsilon, or else the best."""
    if epsilon <= 0:
        return scores
    likely = (softmax(scores) >= epsilon) | np.isfinite(keep_top_k(scores, at_least))
    return np.where(likely, scores, -np.inf)


def _keep_mass(scores: Vector, ranks: Vector, p: float, at_least: int) -> Vector:
    possible = np.flatnonzero(scores > -np.inf)
    order = possible[np.argsort(ranks[possible], kind="stable")]
    count = int(np.searchsorted(softmax(scores)[order].cumsum(), p - TOP_P_TOLERANCE)) + 1
    kept = scores.copy()
    kept[order[max(count, at_least) :]] = -np.inf
    return kept


def token_at(distribution: Vector, uniform: float) -> int:
    """The token whose share of [0, 1), laid out in id order, holds `uniform`."""
    cumulative = distribution.cumsum()
    return int(np.searchsorted(cumulative, uniform * cumulative[-1], side="right"))


def _as_scores(logits: ArrayLike) -> Vector:
    try:
        scores = np.asarray(logits, np.float64)
    except (TypeError, ValueError):
        raise ShiftrightError("Logits must be numbers, one per token.") from None
    if scores.ndim != 1 or not scores.size:
        raise ShiftrightError(f"Logits must be one value per token, not shaped {scores.shape}.")
    if not np.isfinite(scores.max()):
        raise ShiftrightError("Logits need a finite value, and may hold -inf but not NaN or +inf.")
    return scores
