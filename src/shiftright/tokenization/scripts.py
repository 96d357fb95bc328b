"""What a word is in each writing system, as character classes for the `regex` module."""

import unicodedata
from functools import lru_cache

# The scripts that put no space between words. The last two signs lengthen or repeat a syllable.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー々"
# Continues a word of any other script: a letter, a vowel sign, a joiner, a digit or _.
LETTER = rf"[^\W{UNSPACED}]"


@lru_cache(4096)
def is_word_character(character: str) -> bool:
    """Return whether the character continues a word, in a script that has spaces."""
    import regex  # it is slow to import, and plain generation never needs it

    return character != "_" and bool(regex.match(LETTER, character))


def width(text: str) -> int:
    """Count a text's columns on a screen: none for an accent, two for a Chinese character."""
    if text.isascii():
        return len(text)
    shown = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in shown)
