"""From records to the token ids that a model learns from, or is tested on."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shiftright.checkpoint.settings import Settings
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import NO_TASK
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.training.continuations import Continuations, MalformedError, UnlearnableError
from shiftright.training.corpus import Example, example_size, label_tokens
from shiftright.training.direction import Direction, direction_of
from shiftright.training.dropped import Dropped
from shiftright.training.pairs import Languages
from shiftright.training.records import Located
from shiftright.training.shapes import Prompted, Record
from shiftright.transformer.spec import ModelSpec

Labeller = Direction | Continuations

_MOST_CHARACTERS_PER_TOKEN = 64


class Question(NamedTuple):
    prompt: list[int]
    shown: str  # the prompt, for people
    reference: str


def is_translation(
    tokenizer: Tokenizer, settings: Settings, spec: ModelSpec, languages: Languages, first: Record
) -> bool:
    """Without languages, only a model of one pair translates, as it reads its sources as given."""
    if any(languages):
        return True
    if spec.encoder is None or isinstance(first, Prompted):
        return False
    try:
        return not tokenizer.translation_task(settings, None, None)[1].prefix
    except ShiftrightError:
        return False


def find_labeller(
    tokenizer: Tokenizer, settings: Settings, spec: ModelSpec, languages: Languages | None
) -> Labeller:
    """`languages` is None unless the task is translation."""
    task = tokenizer.translation_task(settings, *languages)[1] if languages else NO_TASK
    if spec.encoder is None:
        return Continuations(tokenizer, settings, task)
    return direction_of(tokenizer, settings, task)


def fitting(
    records: Iterable[Located],
    labeller: Labeller,
    spec: ModelSpec,
    max_length: int | None,
    dropped: Dropped,
) -> Iterator[tuple[Record, Example]]:
    """An example that is too long is dropped whole: cutting it would teach the model to stop."""
    reader = spec.encoder or spec.decoder
    limit = min(max_length or reader.max_length, reader.max_length, spec.decoder.max_length)
    too_long = f"longer than {limit} tokens" + (" (--max-length)" if max_length else "")
    for place, record in records:
        if labeller.task is not NO_TASK and not isinstance(record, tuple):
            raise ShiftrightError(
                "A model learns to translate from pairs of sentences. For messages or plain text, "
                "choose a decoder-only model or --preset tiny-decoder, and name no languages."
            )
        if isinstance(record, tuple) and max(map(len, record)) > limit * _MOST_CHARACTERS_PER_TOKEN:
            dropped.add(too_long, place)
            continue
        try:
            examples = labeller.examples(record, limit)
        except UnlearnableError as reason:
            dropped.add(str(reason), place)
            continue
        except MalformedError as error:
            raise ShiftrightError(f"{error} It is at {place}." if place else str(error)) from None
        if not examples:
            dropped.add("without an answer to learn", place)
        for example in examples:
            source, labels = example
            if example_size(example, spec.encoder is not None) > limit:
                dropped.add(too_long, place)
            elif not all(example):
                dropped.add("with an empty side", place)
            elif (
                max(source) >= reader.vocabulary
                or max(label_tokens(labels)) >= spec.decoder.vocabulary
            ):
                dropped.add("with a token that the model lacks", place)
            else:
                yield record, example


def question(record: Record, example: Example, labeller: Labeller) -> Question | None:
    """What asks for the example's last answer. A plain text has none."""
    if isinstance(record, str):
        return None
    prompt, labels = example
    if isinstance(labeller, Direction) or labeller.task is not NO_TASK:
        assert isinstance(record, tuple)
        return Question(prompt, record[0], record[1].strip())
    start = max((index + 1 for index, label in enumerate(labels) if label < 0), default=0)
    prompt = prompt + label_tokens(labels[:start])
    decode = labeller.tokenizer.decode
    if isinstance(record, tuple):
        shown = record[0]
    else:
        asked = [message["content"] for message in record["messages"] if message["role"] == "user"]
        text = decode(prompt)  # later turns may belong to another example, or have no answer
        shown = next((one for one in reversed(asked) if one.strip() in text), text)
    return Question(prompt, shown, decode(labels[start:], prompt).strip())
