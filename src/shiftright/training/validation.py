"""Loss and BLEU on pairs that the model does not learn from."""

import math
from collections import Counter
from itertools import islice
from typing import NamedTuple

from sacrebleu.metrics.bleu import BLEU

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.model import load
from shiftright.training.direction import Direction
from shiftright.training.evaluation import bleu_tokenizer
from shiftright.training.files import VALIDATION_FILE
from shiftright.training.network import Network
from shiftright.training.preparation import fitting, read_spool
from shiftright.training.results import Validation
from shiftright.training.run_folder import RunFolder
from shiftright.training.state import State

_SAMPLES = 3


class Sample(NamedTuple):
    source: str
    translation: str
    reference: str


class Validator:
    def __init__(
        self, output: RunFolder, checkpoint: Checkpoint, direction: Direction, state: State
    ) -> None:
        recipe, pairs = state.recipe, read_spool(output.state / VALIDATION_FILE)
        usable = fitting(pairs, direction, checkpoint.spec, recipe.max_length, Counter())
        self._pairs, self._examples = zip(*islice(usable, recipe.valid_pairs), strict=True)
        self._candidate = output.candidate
        self._start_id = direction.start_id
        self._languages = state.origin["source language"], state.origin["target language"]
        self.tokens = sum(len(labels) for _, labels in self._examples)
        sizes = sum(max(map(len, example)) for example in self._examples)
        self._batches = min(math.ceil(sizes / recipe.batch_tokens), len(self._examples))
        references = [[target for _, target in self._pairs]]
        tokenize = bleu_tokenizer(self._languages[1])
        self._bleu = BLEU(tokenize=tokenize, references=references, force=True)

    def loss(self, network: Network) -> float:
        batches = (self._examples[first :: self._batches] for first in range(self._batches))
        return sum(float(network.loss(b, self._start_id)[1]) for b in batches) / self.tokens

    def translate_candidate(self, device: str, threads: int) -> tuple[float, list[Sample]]:
        """Loads the saved weights as a user would. Returns their BLEU and a few translations."""
        model = load(self._candidate, device=device, threads=threads)
        # An untrained model seldom ends its sentences.
        limit = max(len(labels) for _, labels in self._examples) + 10
        # The model's own outputs: `translate` would retry most of them, and then keep the source.
        request = model.translator(*self._languages, num_beams=1, max_new_tokens=limit).request
        results = request.generate([(source, "A validation pair") for source, _ in self._pairs])
        texts = [" ".join(result.text.split()) for result in results]
        shown = zip(self._pairs[:_SAMPLES], texts, strict=False)
        samples = [Sample(source, text, reference) for (source, reference), text in shown]
        return self._bleu.corpus_score(texts, None).score, samples


def merit(validation: Validation, keep_best: str) -> tuple[float, float]:
    """Higher is better. A BLEU of a few points is chance, so there the loss decides."""
    by_bleu = keep_best == "bleu" and validation.bleu >= 5
    return validation.bleu if by_bleu else 0.0, -validation.loss
