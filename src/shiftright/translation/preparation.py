"""Stage 2: turns a marked sentence into the plain text that the model reads, and back."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import regex

from shiftright.inputs.languages import Pair
from shiftright.translation import casing, typography
from shiftright.translation.alphabet import Alphabet
from shiftright.translation.glossary import count_term
from shiftright.translation.markup import capitals, placeholders
from shiftright.translation.markup.placeholders import Placeholder
from shiftright.translation.markup.words import ORDINAL_ENDING
from shiftright.translation.passages import (
    SHOWN,
    Mark,
    Passage,
    PassagePart,
    Role,
    has_role,
    joined,
    marked,
    outline,
    tidied,
)

# As in TooManyRequests, SSLError, parseURL and getX, but not in iPhone, PhD or URLs.
_PROGRAM_NAME = regex.compile(
    r"(?<![\p{Latin}\d])(?=[A-Za-z\d]*?(?:[A-Za-z\d]{2}[A-Z][a-z]{2}|[a-z]{2}[A-Z]{2}|[a-z]{3}[A-Z]))"
    r"[A-Za-z][A-Za-z\d]*+(?!\p{Latin})"
)


@dataclass
class Prepared:
    text: str = ""  # what the model reads
    original: str = ""  # the same in the source's own case and typography
    placeholders: list[Placeholder] = field(default_factory=list)
    terms: Counter[str] = field(default_factory=Counter)  # that the model itself has to write
    tags: list[tuple[int, Mark]] = field(default_factory=list)  # by their offsets into `text`
    spellings: dict[str, Mark] = field(default_factory=dict)  # such as &#39; for '
    is_in_capitals: bool = False

    def has_survived(self, translation: str) -> bool:
        return placeholders.have_survived(self.placeholders, translation) and all(
            count_term(term, translation) >= count for term, count in self.terms.items()
        )

    def own_words(self, text: str) -> str:
        """Remove the placeholders and terms, which source and translation share by design."""
        for fixed in *(placeholder.name for placeholder in self.placeholders), *self.terms:
            text = text.replace(fixed, " ")
        return text

    def with_marks(self, translation: Passage) -> list[PassagePart]:
        parts = placeholders.restored(translation, self.placeholders)
        if not self.spellings:
            return parts
        spelled = (
            [self.spellings.get(character, character) for character in part]
            if isinstance(part, str)
            else [part]
            for part in parts
        )
        return tidied(piece for pieces in spelled for piece in pieces)


@dataclass(frozen=True)
class Preparer:
    alphabet: Alphabet
    languages: Pair

    def versions(self, sentence: Passage, is_verbatim: bool = False) -> Iterator[Prepared]:
        """Yield versions, from the one that reads best to the one whose marks best survive.

        There is none if the sentence has more marks than there are placeholders. A verbatim one
        keeps its case and its ending, and needs no polishing.
        """
        in_capitals = not is_verbatim and casing.is_in_capitals(
            outline(sentence), self.alphabet.count_tokens
        )
        if not (is_verbatim or in_capitals):
            sentence = capitals.with_capitals_paired(sentence, self.alphabet.count_tokens)
        if not is_verbatim:
            sentence = marked(sentence, _program_names)
        kinds = placeholders.NAMES if any(has_role(p, *SHOWN) for p in sentence) else [[]]
        choices = [(names, False) for names in kinds]
        if any(self._is_writable_term(part) or _has_example(part) for part in sentence):
            choices.insert(0, (placeholders.NAMES[0], True))
        for names, is_natural in choices:
            if prepared := self._prepare(sentence, names, is_natural, in_capitals):
                yield prepared if is_verbatim else _without_ellipsis(prepared)

    def postprocess(self, prepared: Prepared, translation: str) -> str:
        """Give a translation its source's case and typography. Its words stay the same."""
        translation = typography.restored(translation, prepared.original, self.alphabet)
        if prepared.is_in_capitals:
            return casing.in_capitals(translation, self.languages.target)
        capital = translation[:1].upper()  # T5 has no Ö, so it starts with "öffnen"
        lacks_capital = prepared.text[:1].isupper() and translation[:1].islower()
        if lacks_capital and not self.alphabet.can_write(capital):
            return capital + translation[1:]
        return translation

    def _prepare(
        self, sentence: Passage, names: Sequence[str], is_natural: bool, in_capitals: bool
    ) -> Prepared | None:
        """Return the text that the model reads, or None if the placeholders run out.

        In a natural version, the model reads glossary terms, and numbers in place of counts.
        """
        taken = outline(sentence).upper() + joined([p for p in sentence if has_role(p, Role.TERM)])
        unused = (name for name in names if name not in taken)
        prepared = Prepared(is_in_capitals=in_capitals)
        groups = placeholders.grouped(_with_characters(sentence, prepared.spellings))
        for index, group in enumerate(groups):
            part = group[0]
            if isinstance(part, str):
                self._add_text(prepared, part)
            elif is_natural and self._is_writable_term(part):
                prepared.text += part.raw
                prepared.original += part.raw
                prepared.terms[part.raw] += 1
            elif part.role not in SHOWN:
                prepared.tags.append((len(prepared.text), part))
            else:
                example = is_natural and placeholders.example_for(group, f"{taken} {prepared.text}")
                if not (name := example or next(unused, None)):
                    return None
                following = next((g[0] for g in groups[index + 1 :] if isinstance(g[0], str)), "")
                _add_placeholder(prepared, name, group, str(following))
        return prepared

    def _add_text(self, prepared: Prepared, text: str) -> None:
        prepared.original += text
        text = self.alphabet.reading(text)
        follows_opening = prepared.tags[-1:] == [(len(prepared.text), capitals.OPENING)]
        if prepared.is_in_capitals or follows_opening:
            is_start = not any(map(str.isalnum, prepared.text))
            count_tokens, language = self.alphabet.count_tokens, self.languages.source
            text = casing.in_sentence_case(text, is_start, language, count_tokens)
        prepared.text += text

    def _is_writable_term(self, part: PassagePart) -> bool:
        return (
            isinstance(part, Mark)
            and part.role is Role.TERM
            and all(map(self.alphabet.has, part.raw))
            and self.alphabet.can_write(part.raw)
        )


def _program_names(text: str) -> Iterator[tuple[int, int, Mark]]:
    """Treat each as a glossary term for itself: the model may read it, but must write it again."""
    for name in _PROGRAM_NAME.finditer(text):
        yield *name.span(), Mark(name[0], Role.TERM, name[0], is_markup=False)


def _with_characters(sentence: Passage, spellings: dict[str, Mark]) -> list[PassagePart]:
    """Replace entities with their characters, noted in `spellings`, and soft breaks with spaces."""
    parts: list[PassagePart] = []
    for part in sentence:
        if isinstance(part, Mark) and part.role is Role.CHARACTER:
            spellings[part.name] = part
            part = part.name
        parts.append(" " if has_role(part, Role.SOFT_BREAK) else part)
    spellings.pop(" ", None)
    return tidied(parts)


def _add_placeholder(prepared: Prepared, name: str, parts: Passage, following: str) -> None:
    """Append a placeholder, spaced off from any word that it would otherwise merge with.

    A number keeps its ordinal ending, so that the model reads 17th and can write 17e.
    """
    before, after = (_has_case(c) or c.isdigit() for c in (prepared.text[-1:], following[:1]))
    after = after and not (name.isdigit() and ORDINAL_ENDING.match(following))
    prepared.placeholders.append(Placeholder(name, parts, before, after))
    shown = (" " if before else "") + name + (" " if after else "")
    prepared.text += shown
    prepared.original += shown


def _without_ellipsis(prepared: Prepared) -> Prepared:
    """Drop a final ellipsis, since a model takes `Save As…` for an unfinished sentence."""
    bare = prepared.text.removesuffix("…").removesuffix("...")
    is_outside_tags = all(offset <= len(bare) for offset, _ in prepared.tags)
    return replace(prepared, text=bare) if bare[-1:].isalnum() and is_outside_tags else prepared


def _has_example(part: PassagePart) -> bool:
    return isinstance(part, Mark) and part.example is not None


def _has_case(character: str) -> bool:
    return character.lower() != character.upper()
