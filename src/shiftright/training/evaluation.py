"""A model's BLEU, chrF and perplexity on sentence pairs. This needs no PyTorch."""

import math
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from shiftright.errors import ShiftrightError
from shiftright.masks import shift_right
from shiftright.model import Model
from shiftright.search.answers import log_softmax
from shiftright.training.direction import Direction
from shiftright.training.pairs import Pair

_AT_ONCE = 8  # callers of one model share its steps
_LARGEST_EXPONENT = 700


@dataclass(frozen=True)
class Scores:
    bleu: float
    bleu_signature: str
    chrf: float
    chrf_signature: str


def score_translations(
    translations: Sequence[str], references: Sequence[str], language: str | None
) -> Scores:
    bleu, chrf = BLEU(tokenize=bleu_tokenizer(language)), CHRF()
    return Scores(
        bleu.corpus_score(translations, [references]).score,
        str(bleu.get_signature()),
        chrf.corpus_score(translations, [references]).score,
        str(chrf.get_signature()),
    )


def perplexity(model: Model, direction: Direction, pairs: Sequence[Pair]) -> float:
    """Per target token under teacher forcing, end tokens included, over pairs with both sides."""

    def logprobs(number: int) -> list[float]:
        source, labels = direction.example(pairs[number])
        try:
            logits = model.logits(shift_right(labels, direction.start_id, 0), source)
        except ShiftrightError as error:
            raise ShiftrightError(f"Pair {number + 1} has no perplexity: {error}") from None
        return list(log_softmax(logits)[range(len(labels)), labels])

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        scored = pool.map(logprobs, (i for i, pair in enumerate(pairs) if all(pair)))
        values = [value for pair in scored for value in pair]
    return math.exp(min(-math.fsum(values) / len(values), _LARGEST_EXPONENT))


def bleu_tokenizer(language: str | None) -> str:
    """sacreBLEU's usual one splits at spaces, which some languages do not write."""
    code = re.split("[-_]", (language or "").lower())[0]
    if code in ("zh", "zho", "cmn", "yue"):
        return "zh"
    return "char" if code in ("ja", "jpn", "th", "tha", "km", "khm", "lo", "lao") else "13a"
