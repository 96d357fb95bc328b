"""A translation memory: texts that people have translated, which the model then never sees."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from shiftright.errors import ShiftrightError
from shiftright.inputs.languages import Pair
from shiftright.translation.markup.matching import Spelled, UnusableTranslation, with_marks_of
from shiftright.translation.markup.plurals import counts_by_category
from shiftright.translation.markup.soft_breaks import insert_soft_breaks
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.numerals import changes_a_number
from shiftright.translation.passages import (
    ANY_NUMBER,
    TAGS,
    Mark,
    Passage,
    PassagePart,
    Role,
    as_written,
    has_role,
    joined,
    outline,
    tidied,
    unfused,
)

_TAG = re.compile(r"<(/?)\w[^<>]*>")


class Match(NamedTuple):
    passage: Passage = ()
    problem: str = ""  # why it cannot be used


def with_nameless_tags(text: str) -> str:
    """Strip each tag's name, so that tags match by position: <b> and <a href="x"> become <>."""
    return _TAG.sub(r"<\1>", text)


class TranslationMemory:
    """Exact matches. Case and punctuation count, and spacing and tags' names do not."""

    def __init__(
        self, pairs: Mapping[str, str], languages: Pair, earlier: "TranslationMemory | None" = None
    ) -> None:
        """`earlier` is asked for what these pairs lack."""
        if not isinstance(pairs, Mapping):
            raise ShiftrightError(
                'A translation memory is a dict such as {"Sign out": "Abmelden"}, not '
                f"{type(pairs).__name__}. To read a file, use shiftright.documents.read_memory."
            )
        self._earlier, self._languages = earlier, languages
        self._targets: dict[str, str] = {}
        self._sources_by_shape: dict[str, str] = {}
        for source, target in pairs.items():
            if not (isinstance(source, str) and isinstance(target, str)):
                raise ShiftrightError(
                    f"A translation memory holds texts, but this one maps {source!r:.60} to "
                    f"{target!r:.60}."
                )
            if not (target := target.strip()):
                continue
            self._add(source.strip(), target)
            if (key := _key(source)) not in self._targets:
                self._add(key, target)
        for source in [source for source in self._targets if "\n" in source]:
            if (flowing := source.replace("\n", " ")) not in self._targets:
                self._add(flowing, self._targets[source])

    @cached_property
    def digest(self) -> str:
        """A hash that is equal for memories that give the same matches."""
        digest = hashlib.sha256(self._earlier.digest.encode() if self._earlier else b"")
        for source in sorted(self._targets):
            digest.update(f"{source}\0{self._targets[source]}\0".encode(errors="surrogatepass"))
        return digest.hexdigest()

    def has(self, text: str) -> bool:
        return _key(text) in self._targets or bool(self._earlier and self._earlier.has(text))

    def match(self, passage: Passage) -> Match | None:
        """Look up the whole passage, and put its own marks into the translation."""
        problem = None
        for soft_breaks in _soft_breaks_to_ignore(passage):
            spaced = [" " if part in soft_breaks else part for part in passage]
            parts = tidied(as_written(unfused(spaced)))  # a match overrules the glossary
            for target, spelled in self._entries(parts):
                try:
                    found = self._as_passage(parts, spelled, target)
                except UnusableTranslation as error:
                    problem = problem or Match(problem=str(error))
                    continue
                others = {p for p in passage if has_role(p, Role.SOFT_BREAK)} - soft_breaks
                return Match(
                    insert_soft_breaks(found, [" " if p in others else p for p in passage])
                )
        return problem or (self._earlier.match(passage) if self._earlier else None)

    def _as_passage(self, source: Passage, spelled: list[Spelled], target: str) -> Passage:
        if self._is_one_of_several_plurals(source):
            raise UnusableTranslation("may be for another plural form")
        if "\n" not in joined(source):  # plain text has one line out for each line in
            target = " ".join(filter(None, (line.strip() for line in target.splitlines())))
        found = with_marks_of(source, spelled, target)
        old, new = (outline(with_spans(passage)) for passage in (source, found))
        if changes_a_number(old, new, self._languages.codes):
            raise UnusableTranslation("has another number")
        return found

    def _add(self, source: str, target: str) -> None:
        self._targets[source] = target
        if "<" in source and (shape := with_nameless_tags(source)) != source:
            self._sources_by_shape[shape] = source

    def _is_one_of_several_plurals(self, parts: Passage) -> bool:
        """Return whether the text is a plural form that a stored translation may not fit.

        Russian makes two texts of `# files`. A memory has one, taken to be the commoner.
        """
        counts = {part.example for part in parts if isinstance(part, Mark)}
        if not counts - {None, 1, ANY_NUMBER}:
            return False
        return sum(map(bool, counts_by_category(self._languages.named_target).values())) > 2

    def _entries(self, parts: Passage) -> Iterator[tuple[str, list[Spelled]]]:
        """Yield the stored targets, each with how it spells the marks that it must have."""
        markup = [part for part in parts if isinstance(part, Mark) and part.is_markup]
        text = joined(parts)
        target = self._targets.get(text) or self._targets.get(_key(text))
        if target and all(mark.raw for mark in markup):
            yield target, [(mark.raw, mark) for mark in markup]
        tags = [part for part in parts if isinstance(part, Mark) and _is_tag(part)]
        source = tags and self._sources_by_shape.get(_key(joined([*map(_shape, parts)])))
        if not source or len(spellings := [m[0] for m in _TAG.finditer(source)]) != len(tags):
            return
        spelled = list(zip(spellings, tags, strict=True))
        openings = {one for one in spelled if one[1].role is not Role.CLOSE}
        if len(dict(openings)) == len(openings):  # or the target could mean either of two tags
            others = [(mark.raw, mark) for mark in markup if not _is_tag(mark)]
            if all(spelling for spelling, _ in others):
                yield self._targets[source], spelled + others


def _key(text: str) -> str:
    lines = (" ".join(line.split()) for line in text.splitlines())
    return unicodedata.normalize("NFC", "\n".join(filter(None, lines)))


def _soft_breaks_to_ignore(passage: Passage) -> list[set[Mark]]:
    """Return the sets of soft breaks to read as spaces: subtitles' timings, and then all.

    They go back into the match about as far along as they were.
    """
    soft_breaks = {
        part for part in passage if isinstance(part, Mark) and part.role is Role.SOFT_BREAK
    }
    timings = {soft_break for soft_break in soft_breaks if not soft_break.parts}
    return [soft_breaks] if timings == soft_breaks else [timings, soft_breaks]


def _is_tag(part: PassagePart) -> bool:
    if isinstance(part, Mark) and part.is_markup:
        return part.role in (*TAGS, Role.ORNAMENT, Role.BREAK) or part.raw.startswith("<")
    return has_role(part, Role.OPEN, Role.CLOSE)


def _shape(part: PassagePart) -> PassagePart:
    return ("</>" if has_role(part, Role.CLOSE) else "<>") if _is_tag(part) else part
