"""Which language a text is in, by py3langid."""

import threading
from collections.abc import Mapping, Set
from functools import cache
from typing import Any, TypedDict

_SAMPLE_CHARACTERS = 2000
MIN_CONFIDENCE = 50
# A word or two fits many languages. Those that the server translates are the likely ones.
_SOURCE_WEIGHT = 20
_TARGET_WEIGHT = 5

_loading = threading.Lock()


class Detection(TypedDict):
    confidence: float  # from 0 to 100
    language: str


class Detector:
    def __init__(self, targets: Mapping[str, Set[str]]) -> None:
        self._weights = {code: _TARGET_WEIGHT for codes in targets.values() for code in codes}
        self._weights |= dict.fromkeys(targets, _SOURCE_WEIGHT)

    def ranked(self, text: str) -> list[Detection]:
        """The likeliest language, and its close rivals."""
        with _loading:
            identifier = _identifier()
        # The three-letter labels are mostly close relatives that take over short texts.
        scores = {
            code: probability * self._weights.get(code, 1 if len(code) == 2 else 0)
            for code, probability in identifier.rank(text[:_SAMPLE_CHARACTERS])
        }
        total = sum(scores.values()) or 1
        best, *others = (
            Detection(
                confidence=round(100 * scores[code] / total, 1), language=_with_script(code, text)
            )
            for code in sorted(scores, key=scores.__getitem__, reverse=True)[:3]
        )
        return [best, *(other for other in others if other["confidence"] >= 10)]

    def of_each(self, texts: list[str]) -> list[Detection]:
        """Detect each text's language. An uncertain one takes that of the whole list."""
        found = [self.ranked(text)[0] for text in texts]
        if len(texts) > 1 and any(one["confidence"] < MIN_CONFIDENCE for one in found):
            overall = self.ranked("\n".join(text[:200] for text in texts))[0]
            return [one if one["confidence"] >= MIN_CONFIDENCE else overall for one in found]
        return found


def _with_script(code: str, text: str) -> str:
    """Return zh-Hant for Chinese that Big5 encodes better than GB2312, or else the code."""
    if code != "zh":
        return code
    sample = text[:_SAMPLE_CHARACTERS]
    simplified, traditional = (len(sample.encode(name, "ignore")) for name in ("gb2312", "big5"))
    return "zh-Hant" if traditional > simplified else code


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
