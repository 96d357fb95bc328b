"""Which characters a model's vocabulary has, and what the model reads in place of the others."""

import unicodedata
from collections.abc import Iterator

import regex

from shiftright.tokenization.scripts import LETTER, UNSPACED
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.translation.passages import Mark, Passage, Range, Role, fused, outline

_UNREADABLE = "unreadable"  # the name of a mark for a word that the model cannot read

# For signs that a vocabulary may lack, other ways to write them, the closest first.
_OTHER_FORMS = {
    "’‘‚‛ʼ′´": ["'", "’"],
    "'": ["’"],
    "“”„‟«»「」『』《》″": ['"', "”", "'"],
    "‹›〈〉": ["'", '"'],
    '"': ["”", "'"],
    "‐‑‒–−": ["-"],
    "—―": ["–", " - "],
    "…": ["..."],
    "。।۔։።။។": ["."],
    "،、": [","],
    "؛": [";"],
    "؟": ["?"],
    "٪": ["%"],
    "¿¡": [""],
    "œ": ["oe"],
    "Œ": ["Oe"],
    "\u200c": [" "],  # Persian sets the parts of a word apart with it
    "\u200d": [""],
}
_FORMS = {sign: forms for signs, forms in _OTHER_FORMS.items() for sign in signs}
# Hints for breaking lines and for the direction of writing. They suit the source's words only.
_LAYOUT = (
    "\xad\u061c\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
)
_SIGN = r"[^\w\s]\p{M}*"
_WORD_OR_SIGN = regex.compile(
    rf"(?:{LETTER}|[{_LAYOUT}]|(?<=\d)[.,](?=\d))+|[{UNSPACED}]\p{{M}}*|{_SIGN}"
)
_UNSPACED = regex.compile(f"[{UNSPACED}]")
_AMOUNT = regex.compile(r"[^\w\s]+[\d.,]+(?=\p{L}{3})")
_GUILLEMETS = regex.compile(r"«\s|\s»")


class Alphabet:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._forms: dict[str, str | None] = {}  # None: the model cannot read it in any form

    def reading(self, text: str) -> str:
        """Normalise a text for the model: composed, with plain spaces and signs that it knows."""
        text = unicodedata.normalize("NFC", text)
        if not self.has("«"):  # French puts spaces inside them, which " does not take
            text = _GUILLEMETS.sub(lambda match: match[0].strip(), text)
        forms = {c: form for c in set(text) if (form := self._form(c)) not in (c, None)}
        return text.translate(str.maketrans(forms)) if forms else text

    def has(self, character: str) -> bool:
        return self._form(character) == character

    def lacking(self, text: str) -> set[str]:
        """Return the characters that the model cannot read in any form."""
        return {c for c in set(unicodedata.normalize("NFC", text)) if self._form(c) is None}

    def can_write(self, text: str) -> bool:
        return self._tokenizer.unknown_id not in self._tokenizer.encode_target(text, False)

    def count_tokens(self, text: str) -> int:
        return len(self._tokenizer.encode(text, False))

    def with_unreadable(self, passage: Passage) -> Passage:
        """Mark the words and signs that the model cannot read."""
        if not self.lacking(outline(passage, shown=" ")):
            return passage
        words = self._unreadable_words(outline(passage, shown="\n"))
        passage = fused(passage, words, name=_UNREADABLE)
        text = outline(passage, shown="\n")
        signs = (m.span() for m in regex.finditer(_SIGN, text) if self.lacking(m[0]))
        return fused(passage, signs, Role.ORNAMENT)

    def _unreadable_words(self, text: str) -> Iterator[Range]:
        """Find whole words with an unreadable character, such as `Łukasz` or `m²`."""
        runs: list[list[regex.Match[str]]] = []  # of words and unreadable signs that touch
        for unit in _WORD_OR_SIGN.finditer(text):
            if _is_word(unit[0]) or self.lacking(unit[0]):
                if (
                    not runs
                    or runs[-1][-1].end() < unit.start()
                    or _UNSPACED.match(unit[0])
                    or _UNSPACED.match(runs[-1][-1][0])
                ):
                    runs.append([])
                runs[-1].append(unit)
        for run in runs:
            if not (words := [unit for unit in run if _is_word(unit[0])]):
                continue
            is_number = words[0][0][0].isdecimal()  # its sign is part of it: <2, £5
            start = run[0].start() if is_number else words[0].start()
            end = max(unit.end() for unit in run if _is_word(unit[0]) or _is_suffix(unit[0]))
            if amount := _AMOUNT.match(text, start, end):  # but "million" is for the model
                end = amount.end()
            if self.lacking(text[start:end]) and not self._is_rare_character(text, start, end):
                yield start, end

    def _is_rare_character(self, text: str, start: int, end: int) -> bool:
        """Return whether it is a lone unknown character in a script without spaces.

        A placeholder would split its word. The model reads its unknown token, as in training.
        """
        around = _UNSPACED.findall(text[max(start - 8, 0) : end + 8])
        known = sum(map(self.has, around))
        return bool(_UNSPACED.match(text[start])) and 2 * known > len(around)

    def _form(self, character: str) -> str | None:
        if character not in self._forms:
            self._forms[character] = self._find_form(character)
        return self._forms[character]

    def _find_form(self, character: str) -> str | None:
        if character.isspace():
            return " "
        if character in _LAYOUT:
            return ""
        forms = [character, *_FORMS.get(character, ())]
        if character not in _FORMS:
            # Tokenizers drop control characters, and turn ™ into TM and m² into m2.
            category = unicodedata.category(character)
            forms.append(unicodedata.normalize("NFKC", character))
            changes = forms[1] != character and category in ("So", "Sk", "No", "Nl", "Lm")
            if category[0] == "C" or changes:
                return None
        unknown = self._tokenizer.unknown_id
        return next((f for f in forms if unknown not in self._tokenizer.encode(f, False)), None)


def is_unreadable(sentence: Passage) -> bool:
    """Return whether too many of a sentence's words, names apart, are unreadable."""
    unreadable = sum(0.25 if _UNSPACED.match(word) else 1 for word in unreadable_words(sentence))
    readable = sum(any(map(str.isalpha, word)) for word in outline(sentence).split())
    return unreadable >= max(3, readable / 2) if readable else unreadable > 0.5


def unreadable_words(sentence: Passage) -> list[str]:
    """Return the unreadable words that have no capital, and so are no names."""
    marked = (p.raw for p in sentence if isinstance(p, Mark) and p.name == _UNREADABLE)
    return [word for word in marked if word[0].isalpha() and not word[0].isupper()]


def _is_word(unit: str) -> bool:
    return unit[0].isalpha() or unit[0].isdecimal() or unit[0] in _LAYOUT + "_"


def _is_suffix(sign: str) -> bool:
    return sign[0] in "™℠®" or unicodedata.category(sign[0]) == "No"
