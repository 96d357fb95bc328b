"""Pairs the paragraphs of a translation that no job made with its source's, by their structure."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from shiftright.documents.update.align import gaps, matches
from shiftright.documents.update.layout import (
    LayoutItem,
    Paragraph,
    is_line_break,
    markup_key,
    paragraph_at,
)
from shiftright.documents.update.units import PlacedParagraph, Snapshot
from shiftright.files.manifest import Conflict

_DETAILS = re.compile(r"""=("[^"]*"|'[^']*')|\d|\|+\Z""")  # attributes' values, a title's bar


class _MarkupLine(NamedTuple):
    markup: str
    paragraphs: list[int]


def pair_by_structure(
    snapshot: Snapshot, tokens: Sequence[LayoutItem], format: str
) -> dict[int, int]:
    """Return the place in the source's layout of each paragraph. Raises Conflict if they differ.

    Code may differ, and the translation may give a title to what has none in the source.
    """
    old, new = list(_lines(snapshot.layout, format)), list(_lines(tokens, format))
    pairs = matches([line.markup for line in old], [line.markup for line in new])
    regions = [(i, i + 1, j, j + 1) for i, j in pairs if old[i].paragraphs]
    owners: dict[int, int] = {}
    for start, end, first, last in sorted([*regions, *gaps(pairs, len(old), len(new))]):
        olds, news = _paragraphs(old[start:end]), _paragraphs(new[first:last])
        if len(olds) != len(news) or _kinds(old[start:end]) != _kinds(new[first:last]):
            sources = [
                snapshot.blocks[snapshot.piece(at).block].line for at in _paragraphs(old[start:])
            ]
            lines = [paragraph_at(tokens, at).slot.line for at in _paragraphs(new[first:])]
            own, other = (f"line {side[0]}" if side else "end" for side in (lines, sources))
            raise Conflict(
                f"its structure differs from its source's, at about its {own} and the source's "
                f"{other}",
                "Make them agree, and give --adopt again.",
            )
        owners.update(zip(news, olds, strict=True))
    return owners


def _lines(
    tokens: Sequence[str | PlacedParagraph | Paragraph], format: str
) -> Iterator[_MarkupLine]:
    for is_break, run in groupby(enumerate(tokens), key=lambda pair: is_line_break(pair[1])):
        line = list(run)
        markup = "".join(markup_key(token, format) for _, token in line if isinstance(token, str))
        paragraphs = [index for index, token in line if not isinstance(token, str)]
        if not is_break and (markup or paragraphs):
            yield _MarkupLine(markup if "-->" in markup else _DETAILS.sub("", markup), paragraphs)


def _paragraphs(lines: Sequence[_MarkupLine]) -> list[int]:
    return [index for line in lines for index in line.paragraphs]


def _kinds(lines: Sequence[_MarkupLine]) -> list[str]:
    """Return the signs that make the lines of text headings, items, rows or quotations."""
    markups = (line.markup for line in lines if line.paragraphs)
    return [markup.removesuffix(markup.lstrip("#-|>.")) for markup in markups]
