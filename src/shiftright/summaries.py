"""Summaries of articles. One that is too long for the model is summarised part by part."""

import math
import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise

from shiftright.errors import ShiftrightError, ShiftrightWarning
from shiftright.generator import Generator
from shiftright.spec import RelativePositions, StackSpec
from shiftright.translation.sentences import split_in_two, split_sentences
from shiftright.translation.steering import steering_option

# Relative positions take any length, but T5 was trained on this many tokens.
_TRAINED_TOKENS = 512
_MAX_TOKEN_CHARACTERS = 100  # a text that needs longer tokens to fit is not worth tokenising
_PARTS_AT_ONCE = 64


def summarize(
    generator: Generator, articles: Sequence[tuple[str, str]], encoder: StackSpec
) -> list[str]:
    """One summary per pair of text and label. A blank text gives an empty one."""
    parts = [
        (index, part, label)
        for index, (text, label) in enumerate(articles)
        for part in split_article(generator, text, encoder)
    ]
    if option := steering_option(generator.options):
        for (index, _, label), (following, _, _) in pairwise(parts):
            if index == following:
                raise ShiftrightError(
                    f"{label} is summarised in parts, and {option} would apply to each. Shorten "
                    f"the text, or leave {option} out."
                )
    summaries: list[list[str]] = [[] for _ in articles]
    doubts: dict[str, None] = {}  # each once, in order
    for start in range(0, len(parts), _PARTS_AT_ONCE):
        some = parts[start : start + _PARTS_AT_ONCE]
        results = generator.results([(part, label) for _, part, label in some])
        for (index, _, label), result in zip(some, results, strict=True):
            summaries[index].append(result.text.strip())
            if result.finish_reason == "length":
                cut = "the summary was cut at the length limit. Raise max_new_tokens"
                doubts[f"{label}: {cut}."] = None
            for word in result.missing_words:
                doubts[f"{label}: the summary lacks {word!r} of force_words."] = None
    for message in doubts:
        warnings.warn(message, ShiftrightWarning, stacklevel=3)
    return [" ".join(filter(None, summary)) for summary in summaries]


def split_article(generator: Generator, text: str, encoder: StackSpec) -> list[str]:
    """The text itself if it fits. Else runs of whole sentences, about equally long."""
    if not text.strip():
        return []
    if _fits(generator, text, encoder.max_length):
        return [text]
    limit = encoder.max_length
    if isinstance(encoder.positions, RelativePositions):
        limit = min(limit, _TRAINED_TOKENS)
    overhead = generator.count_tokens(generator.prefix)
    # A line break is not a sentence's end: articles are often hard-wrapped.
    flowing = " ".join(text.split())
    sentences = [
        piece
        for sentence in split_sentences(flowing, "en")
        for piece in _fitting(generator, sentence, limit)
    ]
    sizes = [len(generator.tokenizer.encode(f" {s.strip()}", False)) for s in sentences]
    room, left = max(limit - overhead, 1), sum(sizes)
    parts, used, share = [""], 0, left / math.ceil(left / room + 1e-9)
    for sentence, size in zip(sentences, sizes, strict=True):
        # Equal shares, because a model pads the summary of a short last part with inventions.
        if used and (used + size > room or used + size / 2 > share):
            left -= used
            parts.append("")
            used, share = 0, left / math.ceil(left / room + 1e-9)
        parts[-1] += sentence
        used += size
    return [piece for part in parts for piece in _fitting(generator, part.strip(), limit)]


def _fits(generator: Generator, text: str, limit: int) -> bool:
    if len(text) > limit * _MAX_TOKEN_CHARACTERS:
        return False
    return generator.count_tokens(generator.prefix + text) <= limit


def _fitting(generator: Generator, text: str, limit: int) -> Iterator[str]:
    if len(text) < 2 or _fits(generator, text, limit):
        yield text
    else:
        for half in split_in_two(text) or (text[: len(text) // 2], text[len(text) // 2 :]):
            yield from _fitting(generator, half, limit)
