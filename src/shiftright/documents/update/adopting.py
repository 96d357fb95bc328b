"""Pairs the paragraphs of a translation that no job made with its source's, by their structure."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from shiftright.documents.update.align import gaps, matches
from shiftright.documents.update.layout import Paragraph, Token, is_line_break, markup_key
from shiftright.documents.update.units import Draft, Piece
from shiftright.files.manifest import Conflict

_DETAILS = re.compile(r"""=("[^"]*"|'[^']*')|\d|\|+\Z""")  # attributes' values, a title's bar


class _Line(NamedTuple):
    markup: str
    paragraphs: list[int]


def pair_by_structure(draft: Draft, tokens: Sequence[Token], format: str) -> dict[int, int]:
    """Return the place in the source's layout of each paragraph. Raises Conflict if they differ.

    Code may differ, and the translation may give a title to what has none in the source.
    """
    old, new = list(_lines(draft.layout, format)), list(_lines(tokens, format))
    pairs = matches([line.markup for line in old], [line.markup for line in new])
    sides = [(i, j, old[i].paragraphs, new[j].paragraphs) for i, j in pairs if old[i].paragraphs]
    for start, end, first, last in gaps(pairs, len(old), len(new)):
        olds, news = (
            [i for line in own for i in line.paragraphs]
            for own in (old[start:end], new[first:last])
        )
        kinds = [
            [_kind(line) for line in own if line.paragraphs]
            for own in (old[start:end], new[first:last])
        ]
        sides.append((start, first, olds, news if kinds[0] == kinds[1] else [-1] * (len(olds) + 1)))
    owners: dict[int, int] = {}
    for i, j, olds, news in sorted(sides):
        if len(olds) != len(news):
            source = next(
                (
                    draft.blocks[draft.piece(at).block].line
                    for line in old[i:]
                    for at in line.paragraphs
                ),
                None,
            )
            own = next(
                (
                    one.slot.line
                    for line in new[j:]
                    for at in line.paragraphs
                    if isinstance(one := tokens[at], Paragraph)
                ),
                None,
            )
            places = (f"line {line}" if line else "end" for line in (own, source))
            raise Conflict(
                "its structure differs from its source's, at about its {} and the source's {}".format(
                    *places
                ),
                "Make them agree, and give --adopt again.",
            )
        owners |= dict(zip(news, olds, strict=True))
    return owners


def _lines(tokens: Sequence[str | Piece | Paragraph], format: str) -> Iterator[_Line]:
    for is_break, run in groupby(enumerate(tokens), key=lambda pair: is_line_break(pair[1])):
        line = list(run)
        markup = "".join(markup_key(token, format) for _, token in line if isinstance(token, str))
        paragraphs = [index for index, token in line if not isinstance(token, str)]
        if not is_break and (markup or paragraphs):
            yield _Line(markup if "-->" in markup else _DETAILS.sub("", markup), paragraphs)


def _kind(line: _Line) -> str:
    """Return the sign that makes a line a heading, an item, a row or a quotation."""
    return line.markup[: len(line.markup) - len(line.markup.lstrip("#-|>."))]
