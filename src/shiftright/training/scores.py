"""How a model's outputs are drawn and scored, in validation and in evaluation alike."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shiftright.inputs.languages import short_code
from shiftright.model import Model
from shiftright.training.corpus import Example, learned_labels
from shiftright.training.examples import Question

_SPARE_TOKENS = 10


def answer(
    model: Model, questions: Sequence[Question], options: Mapping[str, Any]
) -> Iterator[str]:
    """As `generate` decodes. If the checkpoint samples, every call draws alike."""
    prompts = (asked.prompt for asked in questions)
    return (one.text.strip() for one in model.generate_iter(prompts, **{"seed": 0, **options}))


def output_limit(examples: Sequence[Example]) -> int:
    """An untrained model seldom ends its outputs, and one that runs on matches no reference."""
    return max(len(learned_labels([example])) for example in examples) + _SPARE_TOKENS


def exact_match(outputs: Sequence[str], references: Sequence[str]) -> float:
    return sum(a == b for a, b in zip(outputs, references, strict=True)) / len(references)


def bleu_tokenizer(language: str | None) -> str:
    """sacreBLEU's usual one splits at spaces, which some languages do not write."""
    code = short_code(language) if language else None
    if code in ("zh", "yue"):
        return "zh"
    return "char" if code in ("ja", "th", "km", "lo") else "13a"
