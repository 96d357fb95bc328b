"""A model's BLEU, chrF and perplexity on sentence pairs. This needs no PyTorch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF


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


def bleu_tokenizer(language: str | None) -> str:
    """sacreBLEU's usual one splits at spaces, which some languages do not write."""
    code = re.split("[-_]", (language or "").lower())[0]
    if code in ("zh", "zho", "cmn", "yue"):
        return "zh"
    return "char" if code in ("ja", "jpn", "th", "tha", "km", "khm", "lo", "lao") else "13a"
