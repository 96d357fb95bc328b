"""Checks a person's text against its source, and reports a snapshot's units as records."""

import re
from collections.abc import Iterator

from shiftright.documents.formats import CATALOGS
from shiftright.documents.translating import member_name
from shiftright.documents.update.units import (
    FUZZY,
    Snapshot,
    SourceFile,
    Unit,
    UnitGroup,
    UnitState,
)
from shiftright.documents.update.wording import flat, own_words, plain
from shiftright.inputs.languages import Pair
from shiftright.translation.glossary import Glossary
from shiftright.translation.markup.matching import UnusableTranslation, check_variables
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.markup.variables import variables_of
from shiftright.translation.numerals import changes_a_number
from shiftright.translation.passages import Mark, Passage, joined, outline
from shiftright.translation.records import Place, SentenceRecord

# XLIFF's codes for variables, and the element that Android may put around one.
_CODE = re.compile(r"""<(?:\w+:)?(?:x|ph)\s(?:[^>]*\s)?id=["'](\w+)[^>]*/>|</?\w+:g\b[^>]*>""")


def placeholder_problem(
    source: Passage, translation: Passage, plural: str, is_message: bool
) -> str | None:
    """Say which placeholders differ. A form of the message `plural` may omit or add its count."""
    texts = [_as_program_text(one, is_message) for one in (own_words(source), flat(translation))]
    try:
        check_variables(*texts)
    except UnusableTranslation as error:
        wanted, found = map(variables_of, texts)
        if plural and len(wanted - found) <= 1 and found <= wanted | variables_of(plural):
            return None
        return f"has a translation that {error}"
    return None


def number_problem(source: Passage, translation: Passage, languages: Pair) -> str | None:
    if not re.search(r"\d", original := plain(own_words(source))):
        return None
    original, wording = (outline(with_spans([text])) for text in (original, plain(translation)))
    is_changed = changes_a_number(original, wording, languages.codes)
    return "has a translation with another number" if is_changed else None


def fits(source: Passage, translation: Passage, file: SourceFile, plural: str = "") -> bool:
    """Whether a translation has its source's placeholders and numbers."""
    problem = placeholder_problem(source, translation, plural, file.format in CATALOGS)
    return not (problem or number_problem(source, translation, file.languages))


def note_problems(snapshot: Snapshot, file: SourceFile, glossary: Glossary | None) -> None:
    for block, unit in snapshot.units():
        unit.problems = _problems(block, unit, file, glossary) or ()


def _problems(
    block: UnitGroup, unit: Unit, file: SourceFile, glossary: Glossary | None
) -> list[str]:
    """Return what is wrong with a person's text, unless someone has approved it as it is."""
    source, translation = unit.source.sentence, unit.translation.sentence
    is_unread = unit.author in ("person", "memory") and unit.state is not UnitState.APPROVED
    if not (is_unread and source and translation):
        return []
    found = [
        placeholder_problem(source, translation, block.plural, file.format in CATALOGS),
        number_problem(source, translation, file.languages),
        FUZZY if block.is_fuzzy and unit.state is UnitState.EDITED else None,
    ]
    if glossary and unit.author == "person":  # it may inflect a term, or join it to another
        text, wording = outline(with_spans(own_words(source))), plain(translation).casefold()
        for term in dict.fromkeys(mark.raw for _, _, mark in glossary.spans(text)):
            if term.casefold() not in wording:
                found.append(f"has a translation without the glossary's {term!r}")
    return [problem for problem in found if problem]


def records(snapshot: Snapshot, file: SourceFile) -> Iterator[tuple[Unit, SentenceRecord]]:
    for block, unit in snapshot.units():
        if unit.author == "nobody" or not (unit.source.sentence and unit.translation.sentence):
            continue
        is_models, is_approved = unit.author == "model", unit.state is UnitState.APPROVED
        warnings = [*unit.warnings, *unit.problems]
        if unit.replaced and unit.state is UnitState.MACHINE:
            warnings.append(f"has changed since its translation was corrected to {unit.replaced!r}")
        record = SentenceRecord(
            Place(member_name(file.name, block.member), block.line + unit.line),
            *unit.texts,
            confidence=unit.confidence if is_models else 1.0,
            warnings=() if is_approved else tuple(warnings),
            is_reused=not (is_models and unit.is_new and unit.state is UnitState.MACHINE),
            alternatives=tuple(unit.alternatives),
            is_earlier=is_models and not unit.is_new,
            is_approved=is_approved,
            language=file.languages.named_target,
        )
        yield unit, record


def _as_program_text(passage: Passage, is_message: bool) -> str:
    """Return the text whose variables are compared: with a message's tags, but no document's."""
    if is_message:
        return _CODE.sub(lambda code: f"{{{code[1]}}}" if code[1] else "", joined(passage))
    return joined([" " if isinstance(p, Mark) and p.is_markup else p for p in passage])
