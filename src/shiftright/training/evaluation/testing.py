"""A model's perplexity on test data, with BLEU and chrF or exact match. This needs no PyTorch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from shiftright import results
from shiftright.errors import ShiftrightError
from shiftright.model import Model
from shiftright.training.data.corpus import label_tokens
from shiftright.training.data.dropped import Dropped
from shiftright.training.data.labelling import find_labeller, label_usable, question
from shiftright.training.data.pairs import Languages
from shiftright.training.data.reading import LocatedExample, without_empty
from shiftright.training.evaluation.scores import answer, bleu_tokenizer, exact_match, output_limit


class TranslationTest:
    """Translates as `translate` does. A pair beyond the model's length is refused."""

    def __init__(
        self, model: Model, examples: Sequence[LocatedExample], languages: Languages
    ) -> None:
        pairs = [example for _, example in examples if isinstance(example, tuple)]
        if len(pairs) < len(examples):
            raise ShiftrightError("Translation is tested on pairs, not on messages or plain text.")
        self._model, self._languages = model, languages
        self._sources, self.references = zip(*pairs, strict=True)
        source, target = languages
        if source is None and target is None:  # only with a language does `score` use the task
            source = model.translator().languages.named_source
        sources, targets = zip(*filter(all, pairs), strict=True)
        scores = model.score(sources, targets, source, target)
        self._perplexity = _perplexity([value for score in scores for value in score.logprobs])

    def outputs(self, options: Mapping[str, Any]) -> Iterator[str]:
        return self._model.translate_lines(self._sources, *self._languages, **options)

    def figures(self, outputs: Sequence[str]) -> dict[str, Any]:
        bleu, chrf = BLEU(tokenize=bleu_tokenizer(self._languages[1])), CHRF()
        return {
            "bleu": bleu.corpus_score(outputs, [self.references]).score,
            "bleu_signature": str(bleu.get_signature()),
            "chrf": chrf.corpus_score(outputs, [self.references]).score,
            "chrf_signature": str(chrf.get_signature()),
            "perplexity": self._perplexity,
            "pairs": len(self.references),
        }


class AnswerTest:
    """Scores the tokens that training would learn from, and decodes as `generate` does."""

    def __init__(self, model: Model, examples: Sequence[LocatedExample]) -> None:
        labeller = find_labeller(model.tokenizer, model.settings, model.spec, None)
        self.dropped = Dropped()
        filled = without_empty(examples, self.dropped)
        found = list(label_usable(filled, labeller, model.spec, None, self.dropped))
        if not found:
            reasons = "; ".join(f"{n:,} {reason}" for reason, n in self.dropped.located().items())
            raise ShiftrightError(f"No example can be tested: {reasons}. Check the data.")
        self._model, self._encoded = model, [encoded for _, encoded in found]
        self._questions = [asked for one in found if (asked := question(*one, labeller))]
        self.references = [asked.reference for asked in self._questions]

    def outputs(self, options: Mapping[str, Any]) -> Iterator[str]:
        if not options.keys() & {"max_new_tokens", "max_length"}:
            options = {"max_new_tokens": output_limit(self._encoded), **options}
        return answer(self._model, self._questions, options)

    def figures(self, outputs: Sequence[str]) -> dict[str, Any]:
        pairs = ((prompt, label_tokens(labels)) for prompt, labels in self._encoded)
        logprobs = [
            value
            for (_, labels), score in zip(self._encoded, self._model.score_iter(pairs), strict=True)
            for label, value in zip(labels, score.logprobs, strict=True)
            if label >= 0
        ]
        return {
            "exact_match": exact_match(outputs, self.references) if outputs else None,
            "perplexity": _perplexity(logprobs),
            "examples": len(self._encoded),
            "dropped": self.dropped.counts,
            "dropped_at": self.dropped.places,
        }


def _perplexity(logprobs: Sequence[float]) -> float:
    return results.perplexity(math.fsum(logprobs), len(logprobs))
