"""Joins the runs that look alike, and finds the style that the others stand out from."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from shiftright.documents.formats.docx.items import Item, Opaque, Words, text_of, xml_of
from shiftright.documents.formats.docx.styles import Style
from shiftright.translation.passages import Role

_MAX_STYLES_IN_A_WORD = 3
_REFERENCE_SIGNS = "*†‡§¶#&@%•"  # Unicode calls them punctuation


def normalize_styles(items: list[Item]) -> tuple[list[Item], Words | None]:
    """Return the items with each change of style around words, and a sample of the plain style."""
    items = _joined(list(_with_one_style_per_word(_joined(items))))
    plain = _plainest(items)
    has_prose = plain and not plain.style.is_monospaced
    items = [_as_code(item) if _is_code(item, bool(has_prose)) else item for item in items]
    if (plain := _plainest(items)) is None:
        return items, None
    return _joined(list(_with_punctuation_restyled(items, plain))), plain


def _joined(items: list[Item]) -> list[Item]:
    joined: list[Item] = []
    shown = (item for item in items if not isinstance(item, Words) or item.text)
    for style, group in groupby(shown, lambda i: i.style if isinstance(i, Words) else None):
        alike = list(group)
        if style is None or len(alike) == 1:
            joined += alike
        else:
            longest = max((i for i in alike if isinstance(i, Words)), key=lambda i: len(i.text))
            joined.append(replace(longest, text=text_of(alike), xml=xml_of(alike)))
    return joined


def _with_one_style_per_word(items: list[Item]) -> Iterator[Item]:
    """Give a word whose style changes from letter to letter the style of its first."""
    pieces: list[Words] = []
    for item in [*items, None]:
        if isinstance(item, Words) and pieces and _is_same_word(pieces[-1], item):
            pieces.append(item)
            continue
        has_many_styles = len(pieces) > _MAX_STYLES_IN_A_WORD
        for index, piece in enumerate(pieces):
            is_within = has_many_styles and index and len(piece.text.split()) == 1
            yield replace(piece, style=pieces[0].style, run=pieces[0].run) if is_within else piece
        pieces = [item] if isinstance(item, Words) else []
        if item and not pieces:
            yield item


def _is_same_word(one: Words, following: Words) -> bool:
    letters = one.text[-1], following.text[0]
    is_raised = {one.style.name, following.style.name} & {"sup", "sub"}
    return all(letter.lower() != letter.upper() for letter in letters) and not is_raised


def _plainest(items: list[Item]) -> Words | None:
    every = [item for item in items if isinstance(item, Words)]
    candidates = [words for words in every if not _is_wordless(words)] or every
    lengths: Counter[Style] = Counter()
    for words in candidates:
        lengths[words.style] += len(words.text)
    return min(candidates, key=lambda w: (w.style.emphases, -lengths[w.style]), default=None)


def _is_code(item: Item, is_among_prose: bool) -> bool:
    if not isinstance(item, Words) or item.text.isspace():
        return False
    return item.style.is_code or (item.style.is_monospaced and is_among_prose)


def _as_code(item: Item) -> Opaque:
    return Opaque(xml_of([item]), Role.WORD, "code")


def _with_punctuation_restyled(items: list[Item], plain: Words) -> Iterator[Item]:
    """Give a space or comma in a style of its own its neighbours'. A symbol keeps its style."""
    styled = [item for item in items if isinstance(item, Words)]
    neighbours = zip([plain, *styled], [*styled[1:], plain], strict=False)
    for item in items:
        if not isinstance(item, Words):
            yield item
            continue
        before, after = next(neighbours)
        around = before if before.style == after.style and not _is_wordless(before) else plain
        fits = (n.style == item.style and not _is_wordless(n) for n in (before, after))
        if not _is_wordless(item):
            yield item
        elif item.text.isspace() and item.style.has_spaces_like(around.style):
            yield replace(item, style=around.style, run=around.run)
        elif item.style == plain.style or any(fits):
            yield item
        elif _is_punctuation(item.text) and item.style.has_spaces_like(around.style):
            yield replace(item, style=around.style, run=around.run)
        else:
            is_raised = item.style.name in ("sup", "sub")
            yield Opaque(item.xml, Role.HIDDEN if is_raised else Role.ORNAMENT, "symbol")


def _is_wordless(words: Words) -> bool:
    return not any(map(str.isalnum, words.text))


def _is_punctuation(text: str) -> bool:
    return all(unicodedata.category(c)[0] in "PZ" and c not in _REFERENCE_SIGNS for c in text)
