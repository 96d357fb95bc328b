"""An input that is translated as it is read, with no regard to an earlier translation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, takewhile, tee

from shiftright.documents.formats import CATALOGS, known_formats, parse
from shiftright.documents.formats.document import Context, Document
from shiftright.documents.translating import Progress, passages_of, translated_pieces
from shiftright.errors import ShiftrightError
from shiftright.files.reading import NotText, Source
from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS, check_text
from shiftright.translation.records import Place
from shiftright.translation.translator import Translator


class InputFile:
    """An input that has been read through, so that its faults show before any work."""

    def __init__(self, source: Source, format: str, name: str, context: Context) -> None:
        """An input with no `name` has only line numbers in its warnings."""
        self.format = format
        self.source, self.name, self._context = source, name, context
        self.document: Document | None = None
        if format == "text":
            with _naming_the_formats():
                self.line_count = source.count_lines()
            return
        text = read_text(source, name)
        self.document = parse(text, format, name or "the input", context)
        self.line_count = text.count("\n") + (not text.endswith("\n"))

    def pairs(self, translator: Translator) -> Iterator[tuple[str, str]]:
        """Source and translation: of each line of plain text, or else of the whole document."""
        if self.document is None:
            yield from self._lines(translator)
        else:
            pieces = self._translated(translator, self.document)
            yield self.document.text, "".join(piece for piece, _ in pieces)

    def run(
        self,
        translator: Translator,
        write: Callable[[str], object],
        progress: Progress | None = None,
    ) -> None:
        pieces: Iterator[tuple[str, int]]
        if self.document is None:
            pieces = ((line, n) for n, (_, line) in enumerate(self._lines(translator), 1))
        else:
            pieces = self._translated(translator, self.document)
        for piece, line in pieces:
            write(piece)
            if progress:
                progress(line or self.line_count or 0, self.line_count)

    def _translated(self, translator: Translator, document: Document) -> Iterator[tuple[str, int]]:
        context = Context(translator.languages, self._context.site, translator.remembers)
        # The model may have named the languages, and a catalog may ask the memory.
        if context != self._context or (translator.memory and self.format in CATALOGS):
            document = parse(document.text, self.format, self.name or "the input", context)
        translations = translator.translate_passages(passages_of(document, self.name))
        return translated_pieces(translator, document, self.name, translations)

    def _lines(self, translator: Translator) -> Iterator[tuple[str, str]]:
        """In bounded memory. At a pause in the input, all lines so far come out."""
        # Options that suit one sentence must see all lines together, to refuse a second.
        source, number = self.source, 1
        items = source.lines() if translator.takes_one_sentence else source.lines_and_pauses()
        for first in filter(None, items):
            lines, copies = tee(filter(None, takewhile(bool, chain([first], items))))
            translations = translator.translate_lines(lines, Place(self.name, number))
            for translation, line in zip(translations, copies, strict=True):
                yield line, translation
                number += 1


def read_text(source: Source, name: str) -> str:
    with _naming_the_formats():
        return check_text(source.read_exactly(), name or "The input", MAX_TRANSLATED_CHARACTERS)


@contextmanager
def _naming_the_formats() -> Iterator[None]:
    try:
        yield
    except NotText as error:
        raise ShiftrightError(f"{error} {known_formats()}") from None
