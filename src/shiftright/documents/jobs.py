"""Translates one document, from a string or a file."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, takewhile, tee
from pathlib import Path

from shiftright.documents.document import Context, Document, Slot
from shiftright.documents.formats import checked_format, format_to_read, known_formats, parse
from shiftright.documents.resuming import resuming
from shiftright.documents.sites import find_site
from shiftright.errors import ShiftrightError
from shiftright.files.journal import journal_beside
from shiftright.files.reading import NotText, Source
from shiftright.files.writing import open_output
from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS, check_text
from shiftright.translation.passages import Passage, joined
from shiftright.translation.records import Place, warning_message
from shiftright.translation.translator import Translator

Progress = Callable[[int, int | None], None]  # lines done, and their total if it is known


def translate_text(
    translator: Translator, text: str, format: str = "text", name: str = "the input"
) -> str:
    """Translates a document in one of FORMATS. Messages call it `name`."""
    return translate_texts(translator, [(text, name)], format)[0]


def translate_texts(translator: Translator, named: list[tuple[str, str]], format: str) -> list[str]:
    """The same for several pairs of text and name, whose sentences then share steps."""
    for text, name in named:
        check_text(text, name[:1].upper() + name[1:], MAX_TRANSLATED_CHARACTERS)
    format, context = checked_format(format), Context(translator.languages)
    parsed = [(parse(t.removeprefix("\ufeff"), format, name, context), name) for t, name in named]
    translations = translator.translate_passages(
        passage for document, name in parsed for passage in _passages(document, name)
    )
    return [
        ("\ufeff" if text.startswith("\ufeff") else "")
        + "".join(piece for piece, _ in _pieces(translator, document, name, translations))
        for (document, name), (text, _) in zip(parsed, named, strict=True)
    ]


def translate_file(
    translator: Translator,
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    format: str | None = None,
    encoding: str = "utf-8",
    progress: Progress | None = None,
) -> None:
    """Writes UTF-8, once all has succeeded. After an interruption, the same call resumes."""
    reader = Source(None, Path(source), encoding)
    context = Context(translator.languages, find_site(Path(source).parent))
    job = InputFile(reader, format_to_read(str(source), format), str(source), context)
    with (
        journal_beside(Path(destination)) as journal,
        open_output(Path(destination), Path(source)) as write,
    ):
        job.run(resuming(translator, journal), write, progress)


class InputFile:
    """An input that has been read through, so that its faults show before any work."""

    def __init__(self, source: Source, format: str, name: str, context: Context) -> None:
        """An input with no `name` has only line numbers in its warnings."""
        self.format = format
        self._source, self._name, self._context = source, name, context
        self._document: Document | None = None
        try:
            if format == "text":
                self.line_count = source.count_lines()
                return
            text = check_text(source.read_exactly(), name or "The input", MAX_TRANSLATED_CHARACTERS)
        except NotText as error:
            raise ShiftrightError(f"{error} {known_formats()}") from None
        self._document = parse(text, format, name or "the input", context)
        self.line_count = text.count("\n") + (not text.endswith("\n"))

    def pairs(self, translator: Translator) -> Iterator[tuple[str, str]]:
        """Source and translation: of each line of plain text, or else of the whole document."""
        if self._document is None:
            yield from self._lines(translator)
        else:
            pieces = self._translated(translator, self._document)
            yield self._document.text, "".join(piece for piece, _ in pieces)

    def run(
        self,
        translator: Translator,
        write: Callable[[str], object],
        progress: Progress | None = None,
    ) -> None:
        pieces: Iterator[tuple[str, int]]
        if self._document is None:
            pieces = ((line, n) for n, (_, line) in enumerate(self._lines(translator), 1))
        else:
            pieces = self._translated(translator, self._document)
        for piece, line in pieces:
            write(piece)
            if progress:
                progress(line or self.line_count or 0, self.line_count)

    def _translated(self, translator: Translator, document: Document) -> Iterator[tuple[str, int]]:
        if translator.languages != self._context.languages:  # the model has named them
            context = replace(self._context, languages=translator.languages)
            document = parse(document.text, self.format, self._name or "the input", context)
        translations = translator.translate_passages(_passages(document, self._name))
        return _pieces(translator, document, self._name, translations)

    def _lines(self, translator: Translator) -> Iterator[tuple[str, str]]:
        """In bounded memory. At a pause in the input, all lines so far come out."""
        # Options that suit one sentence must see all lines together, to refuse a second.
        source, number = self._source, 1
        items = source.lines() if translator.takes_one_sentence else source.lines_and_pauses()
        for first in filter(None, items):
            lines, copies = tee(filter(None, takewhile(bool, chain([first], items))))
            translations = translator.translate_lines(lines, Place(self._name, number))
            for translation, line in zip(translations, copies, strict=True):
                yield line, translation
                number += 1


def _passages(document: Document, name: str) -> Iterator[tuple[Passage, Place]]:
    return ((one, Place(name, slot.line)) for slot in document.slots for one in slot.passages)


def _pieces(
    translator: Translator, document: Document, name: str, translations: Iterator[Passage]
) -> Iterator[tuple[str, int]]:
    def warn(slot: Slot) -> None:
        problem = "is unchanged, because its translation would break the markup"
        translator.warn(warning_message(Place(name, slot.line), joined(slot.passages[0]), problem))

    return document.pieces(translations, warn)
