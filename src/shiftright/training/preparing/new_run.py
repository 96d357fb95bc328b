"""Before the first step: reads the data once, makes the first weights, and tokenises to disk."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError
from shiftright.tokenization.tokenizer import tokenizer_of
from shiftright.training.data.corpus import Corpus, EncodedExample, write_corpus
from shiftright.training.data.dropped import Dropped
from shiftright.training.data.labelling import is_translation, label_usable
from shiftright.training.data.pairs import Languages, PairFiles
from shiftright.training.data.reading import LocatedExample, read_examples
from shiftright.training.data.seq2seq import task_name
from shiftright.training.data.shapes import Example, Prompted
from shiftright.training.data.spool import read_spool, write_spool
from shiftright.training.data.vocabulary import learn_vocabulary
from shiftright.training.preparing.decoding_limits import lift_limits
from shiftright.training.preparing.inputs import Inputs
from shiftright.training.preparing.pretrained import open_start, start_from
from shiftright.training.preparing.scratch import write_new_model
from shiftright.training.recipe import Recipe, fitted_to_corpus, fitted_to_task
from shiftright.training.storage.files import CANDIDATE, SPOOL_FILE, VALIDATION_FILE
from shiftright.training.storage.state import TrainingState, write_state

_VOCABULARY_EXAMPLES = 500_000  # spread evenly over the corpus
_INSPECTED_TOKENS = 500_000


def prepare(
    folder: Path,
    copy: Path,
    inputs: Inputs,
    recipe: Recipe,
    given: Mapping[str, Any],
    pretrained: Checkpoint | None,
    say: Callable[[str], None],
) -> None:
    """Write the run's state into `folder`, and its data into `copy`.

    `given` are the caller's settings. The recipe's others may be fitted to the data.
    """
    assert inputs.training is not None
    model, spool, dropped = folder / CANDIDATE, copy / SPOOL_FILE, Dropped()
    reasons = Dropped()  # for which validation examples are dropped
    has_encoder = bool(pretrained.spec.encoder if pretrained else recipe.encoder_layers)
    state = TrainingState(
        recipe, inputs.names(), 0, {}, has_encoder=has_encoder, data_copy=copy.name
    )
    state.encoding, state.columns = inputs.training.encoding, inputs.training.columns
    for name, files in inputs.data().items():
        state.data_paths[name] = [str(path.absolute()) for path in files.paths]
    examples = read_examples(inputs.training, takes_text=not has_encoder)
    head = list(islice(examples, 1))
    if not head:
        raise _no_examples_error(inputs.training, dropped)
    [(_, first)] = head
    if pretrained:
        parts = tokenizer_of(pretrained), pretrained.settings, pretrained.spec
        state.translates = is_translation(*parts, inputs.languages, first)
        state.recipe = recipe = fitted_to_task(recipe, given, has_encoder, state.translates)
        state.base = start_from(pretrained, model, recipe, inputs.languages)
        # What the model cannot learn from fails before the long read.
        checkpoint, labeller = open_start(model, state)
        list(label_usable(head, labeller, checkpoint.spec, recipe.max_length, Dropped()))
    else:
        state.translates = _is_new_translator(has_encoder, inputs.languages, first)
        if not state.translates and given.get("keep_best") is None:
            state.recipe = replace(recipe, keep_best="loss")
    if inputs.validation:
        held_out = read_examples(inputs.validation, takes_text=not has_encoder)
        digest, count = write_spool(held_out, copy / VALIDATION_FILE, reasons)
        if not count:
            raise _no_examples_error(inputs.validation, reasons)
        state.origin["validation data"] = digest
    state.origin["training data"], count = write_spool(chain(head, examples), spool, dropped)
    if not count:
        raise _no_examples_error(inputs.training, dropped)
    if not pretrained:
        say(f"Learning a vocabulary from {state.counted(count)}.")
        sample = islice(read_spool(spool), 0, None, math.ceil(count / _VOCABULARY_EXAMPLES))
        size = learn_vocabulary(_texts(sample), recipe.vocabulary, model, has_encoder)
        write_new_model(model, recipe, size, task_name(*inputs.languages))
    if isinstance(first, str):
        say("The data is plain text, so all of it is learned, and not just answers.")
    say(f"Tokenising {state.counted(count)}.")
    checkpoint, labeller = open_start(model, state)

    def encode(path: Path, dropped: Dropped) -> Iterator[EncodedExample]:
        found = label_usable(
            read_spool(path), labeller, checkpoint.spec, recipe.max_length, dropped
        )
        return (encoded for _, encoded in found)

    if inputs.validation:
        if not list(islice(encode(copy / VALIDATION_FILE, reasons), recipe.valid_pairs)):
            raise _no_examples_error(inputs.validation, reasons)
        for reason, count in reasons.located().items():
            say(f"Validation leaves out {count:,} {reason}.")
    state.pairs = write_corpus(encode(spool, dropped), copy)
    state.dropped, state.dropped_at = dropped.counts, dropped.places
    if not state.pairs:
        raise _no_examples_error(inputs.training, dropped)
    if pretrained and (recipe.lora_rank or not state.translates):
        corpus = Corpus(copy, _INSPECTED_TOKENS, recipe.seed, has_encoder)
        state.recipe = fitted_to_corpus(recipe, given, corpus.tokens)
        if has_encoder and not state.translates:
            longest = min(recipe.max_length + 1, checkpoint.spec.decoder.max_length)
            for name in lift_limits(model, checkpoint.settings, corpus.batch(0), longest):
                say(f"The model's {name} would rule out these targets, so it is lifted.")
    spool.unlink()
    write_state(folder, state, {})


def _is_new_translator(has_encoder: bool, languages: Languages, first: Example) -> bool:
    if any(languages) and not has_encoder:
        raise ShiftrightError("A new decoder-only model has no languages. Leave them out.")
    return has_encoder and (any(languages) or not isinstance(first, Prompted))


def _texts(examples: Iterable[LocatedExample]) -> Iterator[str]:
    for _, example in examples:
        if isinstance(example, dict):
            raise ShiftrightError(
                "A new model has no chat template, so it cannot learn from messages. Name a chat "
                "model with --model."
            )
        yield from [example] if isinstance(example, str) else example


def _no_examples_error(files: PairFiles, dropped: Dropped) -> ShiftrightError:
    reasons = "".join(
        f"; dropped {count:,} {reason}" for reason, count in dropped.located().items()
    )
    names = " and ".join(map(str, files.paths))
    return ShiftrightError(
        f"There is no usable pair or other example in {names}{reasons}. Give one on each line."
    )
