"""Translates one document, from a string or a file."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, takewhile, tee
from pathlib import Path

from shiftright.documents.archives import MAX_UNPACKED_BYTES, read_archive
from shiftright.documents.document import Context, Document
from shiftright.documents.formats import (
    ARCHIVES,
    checked_format,
    format_to_read,
    known_formats,
    parse,
)
from shiftright.documents.resuming import resuming
from shiftright.documents.sites import find_site
from shiftright.documents.translating import passages_of, translate_archive, translated_pieces
from shiftright.errors import ShiftrightError
from shiftright.files.journal import journal_beside
from shiftright.files.reading import NotText, Source, decode
from shiftright.files.writing import open_output
from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS, check_text
from shiftright.translation.records import Place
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
    if format in ARCHIVES:
        raise ShiftrightError(
            f"A {format} file is not text. Use translate_bytes or translate_file."
        )
    parsed = [(parse(t.removeprefix("\ufeff"), format, name, context), name) for t, name in named]
    translations = translator.translate_passages(
        passage for document, name in parsed for passage in passages_of(document, name)
    )
    return [
        ("\ufeff" if text.startswith("\ufeff") else "")
        + "".join(piece for piece, _ in translated_pieces(translator, document, name, translations))
        for (document, name), (text, _) in zip(parsed, named, strict=True)
    ]


def translate_bytes(
    translator: Translator,
    data: bytes,
    format: str,
    name: str = "the input",
    encoding: str = "utf-8",
    limit: int = MAX_UNPACKED_BYTES,
) -> bytes:
    """Translates a file's content, in any format. `limit` is an archive's unpacked size."""
    if not isinstance(data, bytes | bytearray):
        raise ShiftrightError(f"translate_bytes takes bytes, not {type(data).__name__}.")
    if (format := checked_format(format)) in ARCHIVES:
        archive = read_archive(bytes(data), format, name, Context(translator.languages), limit)
        return translate_archive(translator, archive, name)
    return translate_text(translator, decode(bytes(data), name, encoding), format, name).encode()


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
        translations = translator.translate_passages(passages_of(document, self._name))
        return translated_pieces(translator, document, self._name, translations)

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
