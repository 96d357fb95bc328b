"""How a model's outputs are drawn and scored, in validation and in evaluation alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shiftright.inputs.languages import short_code
from shiftright.model import Model
from shiftright.training.data.corpus import EncodedExample, learned_labels
from shiftright.training.data.labelling import Question

_SPARE_TOKENS = 10


def answer(
    model: Model, questions: Sequence[Question], options: Mapping[str, Any]
) -> Iterator[str]:
    """Generate an answer to each question, with a fixed seed in case the checkpoint samples."""
    prompts = (asked.prompt for asked in questions)
    return (one.text.strip() for one in model.generate_iter(prompts, **{"seed": 0, **options}))


def output_limit(examples: Sequence[EncodedExample]) -> int:
    """Return a length just above the longest reference's. An untrained model seldom stops."""
    return max(len(learned_labels([example])) for example in examples) + _SPARE_TOKENS


def exact_match(outputs: Sequence[str], references: Sequence[str]) -> float:
    return sum(a == b for a, b in zip(outputs, references, strict=True)) / len(references)


def bleu_tokenizer(language: str | None) -> str:
    """Choose sacreBLEU's tokenizer. The usual one needs spaces, which some languages lack."""
    code = short_code(language) if language else None
    if code in ("zh", "yue"):
        return "zh"
    return "char" if code in ("ja", "th", "km", "lo") else "13a"
