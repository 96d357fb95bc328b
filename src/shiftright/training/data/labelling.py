"""From examples to the token ids that a model learns from, or is tested on."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shiftright.checkpoint.settings import Settings
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import NO_TASK
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.training.data.causal import CausalLabeller, MalformedError, UnlearnableError
from shiftright.training.data.corpus import EncodedExample, example_size, label_tokens
from shiftright.training.data.dropped import Dropped
from shiftright.training.data.pairs import Languages
from shiftright.training.data.reading import LocatedExample
from shiftright.training.data.seq2seq import Seq2SeqLabeller, seq2seq_labeller
from shiftright.training.data.shapes import Example, Prompted
from shiftright.transformer.spec import ModelSpec

Labeller = Seq2SeqLabeller | CausalLabeller

_MAX_CHARACTERS_PER_TOKEN = 64


class Question(NamedTuple):
    prompt: list[int]
    shown: str  # the prompt, for people
    reference: str


def is_translation(
    tokenizer: Tokenizer, settings: Settings, spec: ModelSpec, languages: Languages, first: Example
) -> bool:
    """Decide whether the task is translation: languages are named, or the model has one pair."""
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
    """Return the labeller for the model. `languages` is None unless the task is translation."""
    task = tokenizer.translation_task(settings, *languages)[1] if languages else NO_TASK
    if spec.encoder is None:
        return CausalLabeller(tokenizer, settings, task)
    return seq2seq_labeller(tokenizer, settings, task)


def label_usable(
    examples: Iterable[LocatedExample],
    labeller: Labeller,
    spec: ModelSpec,
    max_length: int | None,
    dropped: Dropped,
) -> Iterator[tuple[Example, EncodedExample]]:
    """Yield each usable example with its token ids, and count the others in `dropped`.

    An example that is too long is dropped whole: cutting it would teach the model to stop.
    """
    reader = spec.encoder or spec.decoder
    limit = min(max_length or reader.max_length, reader.max_length, spec.decoder.max_length)
    too_long = f"longer than {limit} tokens" + (" (--max-length)" if max_length else "")
    for place, example in examples:
        if labeller.task is not NO_TASK and not isinstance(example, tuple):
            raise ShiftrightError(
                "A model learns to translate from pairs of sentences. For messages or plain text, "
                "choose a decoder-only model or --preset tiny-decoder, and name no languages."
            )
        if (
            isinstance(example, tuple)
            and max(map(len, example)) > limit * _MAX_CHARACTERS_PER_TOKEN
        ):
            dropped.add(too_long, place)
            continue
        try:
            labelled = labeller.label(example, limit)
        except UnlearnableError as reason:
            dropped.add(str(reason), place)
            continue
        except MalformedError as error:
            raise ShiftrightError(f"{error} It is at {place}." if place else str(error)) from None
        if not labelled:
            dropped.add("without an answer to learn", place)
        for encoded in labelled:
            source, labels = encoded
            if example_size(encoded, spec.encoder is not None) > limit:
                dropped.add(too_long, place)
            elif not all(encoded):
                dropped.add("with an empty side", place)
            elif (
                max(source) >= reader.vocabulary
                or max(label_tokens(labels)) >= spec.decoder.vocabulary
            ):
                dropped.add("with a token that the model lacks", place)
            else:
                yield example, encoded


def question(example: Example, encoded: EncodedExample, labeller: Labeller) -> Question | None:
    """Return the prompt and the reference for the example's last answer. A plain text has none."""
    if isinstance(example, str):
        return None
    prompt, labels = encoded
    if isinstance(labeller, Seq2SeqLabeller) or labeller.task is not NO_TASK:
        assert isinstance(example, tuple)
        return Question(prompt, example[0], example[1].strip())
    start = max((index + 1 for index, label in enumerate(labels) if label < 0), default=0)
    prompt = prompt + label_tokens(labels[:start])
    decode = labeller.tokenizer.decode
    if isinstance(example, tuple):
        shown = example[0]
    else:
        asked = [message["content"] for message in example["messages"] if message["role"] == "user"]
        text = decode(prompt)  # later turns may belong to another example, or have no answer
        shown = next((one for one in reversed(asked) if one.strip() in text), text)
    return Question(prompt, shown, decode(labels[start:], prompt).strip())
