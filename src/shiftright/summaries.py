"""Summaries of articles."""

import warnings
from collections.abc import Sequence

from shiftright.errors import ShiftrightWarning
from shiftright.generator import Generator


def summarize(generator: Generator, articles: Sequence[tuple[str, str]]) -> list[str]:
    """One summary per pair of text and label. A blank text gives an empty one."""
    written = [(text, label) for text, label in articles if text.strip()]
    summaries = {}
    for (_, label), result in zip(written, generator.results(written), strict=True):
        summaries[label] = result.text.strip()
        if result.finish_reason == "length":
            message = f"{label}: the summary was cut at the length limit. Raise max_new_tokens."
            warnings.warn(message, ShiftrightWarning, stacklevel=3)
    return [summaries.get(label, "") for _, label in articles]
