"""Translates a document as it is read, with no regard to an earlier translation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, takewhile, tee
from pathlib import Path

from shiftright.documents.formats import (
    ARCHIVES,
    BILINGUAL,
    MAX_UNPACKED_BYTES,
    ParsedFile,
    checked_format,
    known_formats,
    parse,
    parse_file,
)
from shiftright.documents.formats.document import Document, FormatContext, Slot
from shiftright.errors import ShiftrightError
from shiftright.files.reading import Input, NotText, decode
from shiftright.files.writing import check_is_no_input, is_regular_file
from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS, check_text
from shiftright.translation.passages import Passage, joined
from shiftright.translation.records import Place, warning_message
from shiftright.translation.translator import Translator

Progress = Callable[[int, int | None], None]  # lines done, and their total if it is known


def translate_text(
    translator: Translator, text: str, format: str = "text", name: str = "the input"
) -> str:
    """Translate a document in one of FORMATS. Messages call it `name`."""
    return translate_texts(translator, [(text, name)], format)[0]


def translate_texts(translator: Translator, named: list[tuple[str, str]], format: str) -> list[str]:
    """Translate several pairs of text and name, whose sentences then share steps."""
    for text, name in named:
        check_text(text, name[:1].upper() + name[1:], MAX_TRANSLATED_CHARACTERS)
    format = checked_format(format)
    context = FormatContext(translator.languages, remembers=translator.remembers)
    if format in ARCHIVES:
        raise ShiftrightError(
            f"A {format} file is not text. Use translate_bytes or translate_file."
        )
    parsed = [(parse(t.removeprefix("\ufeff"), format, name, context), name) for t, name in named]
    marks = ("\ufeff" if text.startswith("\ufeff") else "" for text, _ in named)
    return [mark + text for mark, text in zip(marks, _translated(translator, parsed), strict=True)]


def translate_bytes(
    translator: Translator,
    data: bytes,
    format: str,
    name: str = "the input",
    encoding: str = "utf-8",
    limit: int = MAX_UNPACKED_BYTES,
) -> bytes:
    """Translate a file's content, in any format. `limit` is an archive's unpacked size."""
    if not isinstance(data, bytes | bytearray):
        raise ShiftrightError(f"translate_bytes takes bytes, not {type(data).__name__}.")
    if (format := checked_format(format)) in ARCHIVES:
        archive = parse_file(bytes(data), format, name, FormatContext(translator.languages), limit)
        return translate_archive(translator, archive, name)
    return translate_text(translator, decode(bytes(data), name, encoding), format, name).encode()


def translate_archive(translator: Translator, archive: ParsedFile, name: str) -> bytes:
    warn_of_signature(translator, name, archive)
    named = [
        (document, member_name(name, member)) for member, document in archive.documents.items()
    ]
    return archive.packed(dict(zip(archive.documents, _translated(translator, named), strict=True)))


def _translated(translator: Translator, named: list[tuple[Document, str]]) -> Iterator[str]:
    translations = translator.translate_passages(
        placed for document, name in named for placed in _passages(document, name)
    )
    for document, name in named:
        yield document.render(translations, partial(warn_of_unwritable, translator, name))


def _passages(document: Document, name: str) -> Iterator[tuple[Passage, Place]]:
    for slot in document.slots:
        yield from ((passage, Place(name, slot.line, slot.note)) for passage in slot.passages)


def warn_of_unwritable(translator: Translator, name: str, slot: Slot) -> None:
    problem = "is unchanged, because its translation would break the markup"
    translator.warn(warning_message(Place(name, slot.line), joined(slot.passages[0]), problem))


def warn_of_signature(translator: Translator, name: str, source: ParsedFile) -> None:
    if source.package and source.package.is_signed:
        translator.warn(
            f"The digital signature of {name or 'the input'} is not valid for its translation. "
            "Remove it there, or sign again."
        )


def member_name(archive: str, member: str) -> str:
    return f"{archive} ({member})" if archive and member else archive or member


class StreamedInput:
    """An input that is read through at once, so that its faults show before a model is loaded.

    Plain text is then translated line by line, in bounded memory.
    """

    def __init__(self, source: Input, format: str, name: str, context: FormatContext) -> None:
        """Read the input. One with no `name` has only line numbers in its warnings."""
        self.source, self.format, self.name, self._context = source, format, name, context
        self.content: str | bytes | None = None  # unless it is plain text
        self.line_count: int | None = None
        if format == "text":
            with _naming_the_formats():
                self.line_count = source.count_lines()
        else:
            self.content = read_content(source, format, name)
            self._parsed = parse_file(self.content, format, name or "the input", context)

    def pairs(self, translator: Translator) -> Iterator[tuple[str, str]]:
        """Yield source and translation: of each line of plain text, or of the whole document."""
        if self.content is None:
            yield from self._lines(translator)
            return
        document = self._parsed_for(translator).documents[""]
        yield document.text, next(_translated(translator, [(document, self.name)]))

    def chunks(self, translator: Translator, progress: Progress | None = None) -> Iterator[bytes]:
        if self.format in ARCHIVES:
            yield translate_archive(translator, self._parsed_for(translator), self.name)
        elif self.content is None:
            for number, (_, line) in enumerate(self._lines(translator), 1):
                yield line.encode()
                if progress:
                    progress(number, self.line_count)
        else:
            document = self._parsed_for(translator).documents[""]
            translations = translator.translate_passages(_passages(document, self.name))
            total = document.text.count("\n") + 1
            for piece, number in document.pieces(
                translations, partial(warn_of_unwritable, translator, self.name)
            ):
                yield piece.encode()
                if progress:
                    progress(number or total, total)

    def _parsed_for(self, translator: Translator) -> ParsedFile:
        """Parse again if the model has named the languages, or a catalog may ask the memory."""
        context = replace(
            self._context, languages=translator.languages, remembers=translator.remembers
        )
        if self.content is None or (context == self._context and not translator.memory):
            return self._parsed
        return parse_file(self.content, self.format, self.name or "the input", context)

    def _lines(self, translator: Translator) -> Iterator[tuple[str, str]]:
        """Yield each line with its translation. At a pause in the input, all so far come out."""
        # Options that suit one sentence must see all lines together, to refuse a second.
        source, number = self.source, 1
        items = source.lines() if translator.takes_one_sentence else source.lines_and_pauses()
        for first in filter(None, items):
            lines, copies = tee(filter(None, takewhile(bool, chain([first], items))))
            translations = translator.translate_lines(lines, Place(self.name, number))
            for translation, line in zip(translations, copies, strict=True):
                yield line, translation
                number += 1


def check_output_is_not_input(output: Path | None, source: Input, format: str) -> None:
    """Refuse an output that is the input, unless that is a bilingual file to be filled in place."""
    if not (format in BILINGUAL and is_regular_file(output) and source.is_rereadable):
        check_is_no_input(output, source.path)


def read_content(source: Input, format: str, name: str) -> str | bytes:
    """Return an archive's bytes, or any other file's text."""
    if format in ARCHIVES:
        return source.read_bytes()
    with _naming_the_formats():
        return check_text(source.read_exactly(), name or "The input", MAX_TRANSLATED_CHARACTERS)


@contextmanager
def _naming_the_formats() -> Iterator[None]:
    try:
        yield
    except NotText as error:
        raise NotText(error.name, error.cause, f"{error.advice} {known_formats()}") from None
