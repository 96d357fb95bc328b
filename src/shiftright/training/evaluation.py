"""A model's BLEU, chrF and perplexity on sentence pairs. This needs no PyTorch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from shiftright import results
from shiftright.inputs.languages import short_code
from shiftright.model import Model
from shiftright.training.pairs import Pair


@dataclass(frozen=True)
class Metrics:
    bleu: float
    bleu_signature: str
    chrf: float
    chrf_signature: str


def score_translations(
    translations: Sequence[str], references: Sequence[str], language: str | None
) -> Metrics:
    bleu, chrf = BLEU(tokenize=bleu_tokenizer(language)), CHRF()
    return Metrics(
        bleu.corpus_score(translations, [references]).score,
        str(bleu.get_signature()),
        chrf.corpus_score(translations, [references]).score,
        str(chrf.get_signature()),
    )


def perplexity(
    model: Model, pairs: Sequence[Pair], source: str | None, target: str | None
) -> float:
    """Per target token under teacher forcing, over the pairs that have both sides."""
    if source is None and target is None:  # without a language, `score` would add no prefix
        source = model.translator().languages.named_source
    sources, targets = zip(*filter(all, pairs), strict=True)
    scores = model.score(sources, targets, source, target)
    values = [value for score in scores for value in score.logprobs]
    return results.perplexity(math.fsum(values), len(values))


def bleu_tokenizer(language: str | None) -> str:
    """sacreBLEU's usual one splits at spaces, which some languages do not write."""
    code = short_code(language) if language else None
    if code in ("zh", "yue"):
        return "zh"
    return "char" if code in ("ja", "th", "km", "lo") else "13a"
