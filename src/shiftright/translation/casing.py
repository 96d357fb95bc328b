"""Models know few words in capitals, so they read such a sentence in ordinary case."""

from collections.abc import Callable

import regex

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*(?:['’]\p{L}+)*")
_SHORTEST_ALONE = 4  # letters; shorter words in capitals are mostly abbreviations
_DOTTED_I = ("az", "tr")  # their i keeps its dot as a capital, and their I has none when small

CountTokens = Callable[[str], int]


def is_in_capitals(text: str, count_tokens: CountTokens) -> bool:
    """Return whether the text is written in capitals.

    A name such as iPhone does not count, and a lone word must be one that the model knows.
    """
    words = _WORD.findall(text)
    capitals = [word for word in words if word.isupper()]
    if not capitals or any(word.islower() or word.istitle() for word in words if word[1:]):
        return False
    if len(capitals) > 1:
        return 2 * len(capitals) > len(words) and any(word[1:] for word in capitals)
    (word,) = capitals
    is_known = count_tokens(word.lower()) < count_tokens(word)
    return len(words) == 1 and len(word) >= _SHORTEST_ALONE and is_known


def in_sentence_case(
    text: str, is_start: bool, language: str | None, count_tokens: CountTokens
) -> str:
    """Recase each word to the form with the fewest tokens, which is its commonest."""

    def usual(match: regex.Match[str]) -> str:
        word = match[0]
        if not (word.isupper() or word.istitle()):
            return word
        small = word.replace("I", "ı").replace("İ", "i") if language in _DOTTED_I else word
        small = small.lower()
        forms = [small, word[0] + small[1:], word]
        is_first = is_start and not _WORD.search(text, 0, match.start())
        return min(forms[1:] if is_first else forms, key=count_tokens)

    return _WORD.sub(usual, text)


def in_capitals(text: str, language: str | None) -> str:
    return (text.replace("i", "İ") if language in _DOTTED_I else text).upper()
