"""Before the first step: reads the data once, makes the first weights, and tokenises to disk."""

import hashlib
import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from shiftright.checkpoint.checkpoint import Checkpoint, open_checkpoint
from shiftright.errors import ShiftrightError
from shiftright.training.corpus import Example, write_corpus
from shiftright.training.direction import Direction, find_direction, task_name
from shiftright.training.files import CANDIDATE, SPOOL_FILE, VALIDATION_FILE
from shiftright.training.pairs import Pair, PairFiles
from shiftright.training.pretrained import copy_model
from shiftright.training.recipe import Recipe
from shiftright.training.scratch import write_new_model
from shiftright.training.state import State, write_state
from shiftright.training.vocabulary import learn_vocabulary
from shiftright.transformer.spec import ModelSpec

_VOCABULARY_PAIRS = 500_000  # spread evenly over the corpus
_MOST_CHARACTERS_PER_TOKEN = 64


@dataclass(frozen=True)
class Inputs:
    """What the caller named. On resuming, any of it may be left out."""

    training: PairFiles | None
    validation: PairFiles | None
    languages: tuple[str | None, str | None]
    preset: str | None
    model: str | os.PathLike[str] | None
    revision: str | None


def prepare(
    folder: Path,
    inputs: Inputs,
    recipe: Recipe,
    pretrained: Checkpoint | None,
    say: Callable[[str], None],
) -> None:
    assert inputs.training is not None
    model, spool, dropped = folder / CANDIDATE, folder / SPOOL_FILE, Counter[str]()
    if pretrained:
        copy_model(pretrained, model, recipe.dropout, inputs.languages)
        find_direction(open_checkpoint(model), *inputs.languages)  # fails before the long read
    origin = _names(inputs)
    if inputs.validation:
        origin["validation data"], _ = _spool(
            inputs.validation, folder / VALIDATION_FILE, Counter()
        )
    origin["training data"], count = _spool(inputs.training, spool, dropped)
    if not pretrained:
        say(f"Learning a vocabulary from {count:,} pairs.")
        sample = islice(read_spool(spool), 0, None, math.ceil(count / _VOCABULARY_PAIRS))
        size = learn_vocabulary((t for pair in sample for t in pair), recipe.vocabulary, model)
        write_new_model(model, recipe, size, task_name(*inputs.languages))
    say(f"Tokenising {count:,} pairs.")
    checkpoint = open_checkpoint(model)
    direction = find_direction(checkpoint, *inputs.languages)

    def examples(path: Path, dropped: Counter[str]) -> Iterator[Example]:
        found = fitting(read_spool(path), direction, checkpoint.spec, recipe.max_length, dropped)
        return (example for _, example in found)

    if inputs.validation and not any(examples(folder / VALIDATION_FILE, reasons := Counter[str]())):
        raise _nothing_left(inputs.validation, reasons)
    if not (pairs := write_corpus(examples(spool, dropped), folder)):
        raise _nothing_left(inputs.training, dropped)
    spool.unlink()
    write_state(folder, State(recipe, origin, pairs, dict(dropped)), {})


def check_same_inputs(state: State, inputs: Inputs) -> None:
    given = _names(inputs)
    for name, files in ("training data", inputs.training), ("validation data", inputs.validation):
        if files:
            given[name], _ = _spool(files, Path(os.devnull), Counter())
    for name, value in given.items():
        began = state.origin.get(name)
        if value is not None and value != began and (began or name != "preset"):
            raise ShiftrightError(
                f"The {name} is not what this run began with. Leave it out to resume, or start "
                "a run in another folder; --model fine-tunes this one's model on other data."
            )


def fitting(
    pairs: Iterable[Pair], direction: Direction, spec: ModelSpec, limit: int, dropped: Counter[str]
) -> Iterator[tuple[Pair, Example]]:
    """A pair that is too long is dropped whole: cutting it would teach the model to skip text."""
    assert spec.encoder is not None
    limit = min(limit, spec.encoder.max_length, spec.decoder.max_length)
    for pair in pairs:
        is_short = max(map(len, pair)) <= limit * _MOST_CHARACTERS_PER_TOKEN
        example = direction.example(pair) if is_short else None
        if example is None or max(map(len, example)) > limit:
            dropped[f"longer than {limit} tokens (--max-length)"] += 1
        elif not all(example):
            dropped["with an empty side"] += 1
        elif max(example[0]) >= spec.encoder.vocabulary or (
            max(example[1]) >= spec.decoder.vocabulary
        ):
            dropped["with a token that the model lacks"] += 1
        else:
            yield pair, example


def read_spool(path: Path) -> Iterator[Pair]:
    with path.open("rb") as file:
        yield from map(json.loads, file)


def _spool(files: PairFiles, path: Path, dropped: Counter[str]) -> tuple[str, int]:
    """Copies the pairs, because a pipe can be read only once. Returns their digest and number."""
    digest, count = hashlib.sha256(), 0
    with path.open("wb") as file:
        for pair in files:
            if not all(pair):
                dropped["with an empty side"] += 1
                continue
            line = json.dumps(pair, ensure_ascii=False).encode() + b"\n"
            file.write(line)
            digest.update(line)
            count += 1
    if not count:
        raise _nothing_left(files, dropped)
    return digest.hexdigest(), count


def _names(inputs: Inputs) -> dict[str, Any]:
    return {
        "source language": inputs.languages[0],
        "target language": inputs.languages[1],
        "preset": inputs.preset,
        "model": None if inputs.model is None else str(Path(inputs.model)),
    }


def _nothing_left(files: PairFiles, dropped: Counter[str]) -> ShiftrightError:
    reasons = "".join(f"; dropped {count:,} {reason}" for reason, count in dropped.items())
    return ShiftrightError(
        f"There is no usable pair in {' and '.join(map(str, files.paths))}{reasons}. "
        "Give one sentence and its translation per line."
    )
