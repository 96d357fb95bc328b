"""Terms that must be translated in one given way."""

import unicodedata
from collections.abc import Iterator, Mapping

import regex

from shiftright.errors import ShiftrightError
from shiftright.inputs.texts import check_text
from shiftright.tokenization.scripts import LETTER
from shiftright.translation.passages import Mark, Role

MAX_TERM_CHARACTERS = 500
_UNIT = regex.compile(rf"{LETTER}+|\S")


class Glossary:
    """Finds terms. One in small letters matches in any case, and one such as IT as it is.

    Terms are looked up by their first word, so a long glossary is as fast as a short one.
    """

    def __init__(self, terms: Mapping[str, str]) -> None:
        if not isinstance(terms, Mapping):
            raise ShiftrightError(
                'A glossary is a dict such as {"phone": "Handy"}, not '
                f"{type(terms).__name__}. To read a file, use shiftright.documents.read_glossary."
            )
        self.terms = {_checked(source): _checked(target) for source, target in terms.items()}
        self._lengths: dict[str, set[int]] = {}  # in units, of the terms that start with a unit
        for source in self.terms:
            units = _UNIT.findall(source)
            self._lengths.setdefault(units[0].lower(), set()).add(len(units))

    def spans(self, text: str) -> Iterator[tuple[int, int, Mark]]:
        """Find the terms that occur as whole words. Of two that start together, the longer wins."""
        units, position = list(_UNIT.finditer(text)), 0
        for index, first in enumerate(units):
            for length in sorted(self._lengths.get(_plain(first[0]).lower(), ()), reverse=True):
                if first.start() >= position and index + length <= len(units):
                    found = text[first.start() : units[index + length - 1].end()]
                    if target := self._target(_plain(found)):
                        position = first.start() + len(found)
                        yield first.start(), position, Mark(target, Role.TERM, found, False)

    def _target(self, found: str) -> str | None:
        if found in self.terms:
            return self.terms[found]
        target = self.terms.get(found.lower())
        if target and found[0].isupper() and target.split()[0].islower():  # but not iPhone
            return target[0].upper() + target[1:]
        return target


def count_term(term: str, text: str) -> int:
    """Count the term's occurrences as a whole word, with or without a first capital."""
    before = rf"(?<!{LETTER})" if regex.match(LETTER, term[0]) else ""
    after = rf"(?!{LETTER})" if regex.match(LETTER, term[-1]) else ""
    forms = "|".join(map(regex.escape, (term, term[0].upper() + term[1:])))
    return len(regex.findall(f"{before}(?:{forms}){after}", text))


def _checked(term: str) -> str:
    words = check_text(term, "A glossary term", MAX_TERM_CHARACTERS).split()
    if not words:
        raise ShiftrightError("The glossary has an empty term. Fill it in or remove its entry.")
    return _plain(" ".join(words))


def _plain(text: str) -> str:
    """Normalise spaces and accents, so that texts that look the same are equal."""
    return regex.sub("[ \xa0]+", " ", unicodedata.normalize("NFC", text))
