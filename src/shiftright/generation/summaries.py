"""Summaries of articles. One that is too long for the model is summarised part by part."""

import math
import warnings
from collections.abc import Iterator, Sequence
from itertools import pairwise

from shiftright.errors import ShiftrightError, ShiftrightWarning
from shiftright.generation.request import Request
from shiftright.tokenization.sentences import split_in_two, split_sentences
from shiftright.transformer.spec import RelativePositions, StackSpec

# Relative positions take any length, but T5 was trained on this many tokens.
_TRAINED_TOKENS = 512
_MAX_TOKEN_CHARACTERS = 100  # a text that needs longer tokens to fit is not worth tokenising
_PARTS_AT_ONCE = 64


def summarize(
    request: Request, articles: Sequence[tuple[str, str]], encoder: StackSpec
) -> list[str]:
    """Return one summary per pair of text and label. A blank text gives an empty one."""
    parts = [
        (index, part, label)
        for index, (text, label) in enumerate(articles)
        for part in split_article(request, text, encoder)
    ]
    if option := request.options.steering_option:
        for (index, _, label), (following, _, _) in pairwise(parts):
            if index == following:
                raise ShiftrightError(
                    f"{label} is summarised in parts, and {option} would apply to each. Shorten "
                    f"the text, or leave {option} out."
                )
    summaries: list[list[str]] = [[] for _ in articles]
    messages: dict[str, None] = {}  # each once, in order
    for start in range(0, len(parts), _PARTS_AT_ONCE):
        some = parts[start : start + _PARTS_AT_ONCE]
        results = request.generate([(part, label) for _, part, label in some])
        for (index, _, label), result in zip(some, results, strict=True):
            summaries[index].append(result.text.strip())
            if result.finish_reason == "length":
                cut = "the summary was cut at the length limit. Raise max_new_tokens"
                messages[f"{label}: {cut}."] = None
            for word in result.missing_words:
                messages[f"{label}: the summary lacks {word!r} of force_words."] = None
    for message in messages:
        warnings.warn(message, ShiftrightWarning, stacklevel=3)
    return [" ".join(filter(None, summary)) for summary in summaries]


def split_article(request: Request, text: str, encoder: StackSpec) -> list[str]:
    """Return the text if it fits, or else runs of whole sentences, about equally long."""
    if not text.strip():
        return []
    if _fits(request, text, encoder.max_length):
        return [text]
    limit = encoder.max_length
    if isinstance(encoder.positions, RelativePositions):
        limit = min(limit, _TRAINED_TOKENS)
    overhead = request.count_tokens(request.task.prefix)
    # A line break is not a sentence's end: articles are often hard-wrapped.
    flowing = " ".join(text.split())
    sentences = [
        piece
        for sentence in split_sentences(flowing, "en")
        for piece in _split_to_fit(request, sentence, limit)
    ]
    sizes = [len(request.tokenizer.encode(f" {s.strip()}", False)) for s in sentences]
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
    return [piece for part in parts for piece in _split_to_fit(request, part.strip(), limit)]


def _fits(request: Request, text: str, limit: int) -> bool:
    if len(text) > limit * _MAX_TOKEN_CHARACTERS:
        return False
    return request.count_tokens(request.task.prefix + text) <= limit


def _split_to_fit(request: Request, text: str, limit: int) -> Iterator[str]:
    if len(text) < 2 or _fits(request, text, limit):
        yield text
    else:
        for half in split_in_two(text) or (text[: len(text) // 2], text[len(text) // 2 :]):
            yield from _split_to_fit(request, half, limit)
