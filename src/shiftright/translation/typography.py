"""Gives a translation back the typography that was lost on the way through the model."""

import re
from itertools import cycle

import regex

from shiftright.tokenization.scripts import UNSPACED
from shiftright.translation.alphabet import Alphabet

_CURLY_QUOTES = "“”„‟«»"
_FIXED_SPACE = regex.compile(r"(\S*)(?<=\S)([\xa0\u2007\u2009\u202f])(?=([^\s.,:;!?»]\S*))")
_SPACE = regex.compile(r"(\S+) (?=(\S+))")
_ADDED_STOP = regex.compile(r"(?<=[^\W\d]{4}|\b[A-Z]{3}|[)\"“”])\.$")  # not an abbreviation's
_SIGNED_WORD = re.compile(r"(?<=\s)[.,!?']\w+")
_UNSPACED = regex.compile(f"[{UNSPACED}]")


def restored(translation: str, source: str, alphabet: Alphabet) -> str:
    if source[:1].isalnum():  # given a clause, a model may start with the comma before it
        translation = translation.lstrip(", ")
    translation = _with_ending(translation, source)
    for word in _SIGNED_WORD.findall(source):  # tokenizers drop the space before .NET or !help
        if not re.search(glued := rf"(?<=[\w,:;]){re.escape(word)}\b", source):
            translation = re.sub(glued, r" \g<0>", translation, flags=re.IGNORECASE)
    if "…" in source and "..." not in source:
        translation = re.sub(r"\.{3,}", "…", translation)
    if "’" in source and "'" not in source:
        translation = re.sub(r"(?<=\w)'(?=\w)", "’", translation)
    if "—" in source and not alphabet.has("—") and " - " not in source:
        translation = translation.replace(" - ", " — ")
    if "–" in source and not alphabet.has("–") and " - " not in source:
        translation = translation.replace(" - ", " – ")
        translation = re.sub(r"\d+-\d+", lambda m: _as_range(m[0], source), translation)
    quotes = [sign for sign in source if sign in _CURLY_QUOTES]
    if quotes and '"' not in source and translation.count('"') == len(quotes):
        signs = cycle(quotes)
        translation = re.sub('"', lambda _: next(signs), translation)
    return translation if source.isascii() else _with_fixed_spaces(translation, source)


def _as_range(numbers: str, source: str) -> str:
    return dashed if (dashed := numbers.replace("-", "–")) in source else numbers


def _with_ending(translation: str, source: str) -> str:
    """Give the translation its source's final punctuation.

    Models end a heading or a clause with a full stop, and drop a label's ellipsis or colon.
    """
    ending = re.search(r"(?:…|\.\.\.|[,;:])?$", source)[0]  # type: ignore[index]
    if translation.endswith(("…", "...", ",", ";", ":", "،", "؛", "，", "；", "：", "?", "!")):
        return translation
    if ending in ("…", "..."):
        return translation.rstrip(".。") + ending
    if not translation or _UNSPACED.search(translation[-2:] + source[-2:]):
        return translation
    if ending:
        return translation.removesuffix(".") + ending
    return _ADDED_STOP.sub("", translation) if source[-1].isalnum() else translation


def _with_fixed_spaces(translation: str, source: str) -> str:
    """Restore each no-break space, beside a word that it stood beside or as far along."""
    for fixed in _FIXED_SPACE.finditer(source):
        before, after = _bare(fixed[1]), _bare(fixed[3])
        if fixed[1] == "«":  # part of French punctuation, like those before ? and !
            continue
        place = fixed.start(2) * len(translation) / len(source)
        if spaces := list(_SPACE.finditer(translation)):
            known = [m for m in spaces if _bare(m[1]) == before or _bare(m[2]) == after]
            at = min((m.end() - 1 for m in known or spaces), key=lambda at: abs(at - place))
            translation = translation[:at] + fixed[2] + translation[at + 1 :]
    return translation


def _bare(word: str) -> str:
    """Strip punctuation from a word, so that 3.5 equals 3,5."""
    return re.sub(r"\W", "", word) or word
