"""The loss and the model's own outputs, on examples that it does not learn from."""

import math
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sacrebleu.metrics.bleu import BLEU

from shiftright.loading import load
from shiftright.results import perplexity
from shiftright.training.data.corpus import example_size, learned_labels
from shiftright.training.data.dropped import Dropped
from shiftright.training.data.labelling import Labeller, label_usable, question
from shiftright.training.data.spool import read_spool
from shiftright.training.evaluation.scores import answer, bleu_tokenizer, exact_match, output_limit
from shiftright.training.learning.network import Network
from shiftright.training.results import Validation
from shiftright.training.storage.files import VALIDATION_FILE
from shiftright.training.storage.state import TrainingState
from shiftright.transformer.spec import ModelSpec

_SAMPLES = 3


class SampleOutput(NamedTuple):
    source: str
    output: str
    reference: str


class Validator:
    def __init__(
        self, copy: Path, candidate: Path, spec: ModelSpec, labeller: Labeller, state: TrainingState
    ) -> None:
        recipe, examples = state.recipe, read_spool(copy / VALIDATION_FILE)
        usable = label_usable(examples, labeller, spec, recipe.max_length, Dropped())
        chosen = list(islice(usable, recipe.valid_pairs))
        self._encoded = [encoded for _, encoded in chosen]
        self._questions = [asked for one in chosen if (asked := question(*one, labeller))]
        self._candidate = candidate
        self._start_id = labeller.start_id
        self._languages = state.languages
        self.tokens = len(learned_labels(self._encoded))
        sizes = sum(example_size(example, state.has_encoder) for example in self._encoded)
        self._batches = min(math.ceil(sizes / recipe.batch_tokens), len(self._encoded))

    def loss(self, network: Network) -> float:
        batches = (self._encoded[first :: self._batches] for first in range(self._batches))
        return sum(float(network.loss(b, self._start_id)[1]) for b in batches) / self.tokens

    def test_candidate(
        self, step: int, loss: float, device: str, threads: int
    ) -> tuple[Validation, list[SampleOutput]]:
        """Loads the saved weights as a user would. Returns their scores and a few outputs."""
        if not self._questions:
            return Validation(step, loss, None), []
        model = load(self._candidate, device=device, threads=threads)
        limit = output_limit(self._encoded)
        if self._languages:
            # The model's own outputs: `translate` would retry most, and then keep the source.
            request = model.translator(*self._languages, num_beams=1, max_new_tokens=limit).request
            results = request.generate([(q.shown, "A validation pair") for q in self._questions])
            texts = [" ".join(result.text.split()) for result in results]
        else:
            texts = list(answer(model, self._questions, {"max_new_tokens": limit}))
        references = [asked.reference for asked in self._questions]
        tokenize = bleu_tokenizer(self._languages[1] if self._languages else None)
        bleu = BLEU(tokenize=tokenize, force=True).corpus_score(texts, [references]).score
        shown = zip(self._questions[:_SAMPLES], texts, strict=False)
        samples = [SampleOutput(asked.shown, text, asked.reference) for asked, text in shown]
        return Validation(step, loss, bleu, exact_match(texts, references)), samples


def ranking_key(validation: Validation, keep_best: str) -> tuple[float, float]:
    """Return a key that is higher for a better model. A BLEU below 5 is chance, and is ignored."""
    bleu = validation.bleu or 0.0
    return bleu if keep_best == "bleu" and bleu >= 5 else 0.0, -validation.loss


def summary(validation: Validation, translates: bool) -> str:
    """Describe a validation in one line, with the figure that suits the task."""
    text = f"validation loss {validation.loss:.3f}"
    if translates:
        return f"{text}, BLEU {validation.bleu:.2f}"
    if validation.exact_match is None:
        return f"{text}, perplexity {perplexity(-validation.loss, 1):.2f}"
    return f"{text}, exact match {validation.exact_match:.1%}"
