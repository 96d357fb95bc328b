"""Translates one document, from a string or a file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from shiftright.documents.document import Document
from shiftright.documents.formats import checked_format, format_of, parse
from shiftright.documents.text import translated_lines
from shiftright.files.reading import Source
from shiftright.files.writing import Write, is_regular_file, open_output
from shiftright.inputs import MAX_TRANSLATED_CHARACTERS, check_text
from shiftright.translation.marks import Passage
from shiftright.translation.translator import Translator

Progress = Callable[[int, int | None], None]  # lines done, and their total if it is known
JOURNAL_SUFFIX = ".shiftright-resume"


def translate_text(
    translator: Translator, text: str, format: str = "text", name: str = "the input"
) -> str:
    """Translates a document in one of FORMATS. Messages call it `name`."""
    return translate_texts(translator, [(text, name)], format)[0]


def translate_texts(translator: Translator, named: list[tuple[str, str]], format: str) -> list[str]:
    """The same for several pairs of text and name, whose sentences then share steps."""
    for text, name in named:
        check_text(text, name[:1].upper() + name[1:], MAX_TRANSLATED_CHARACTERS)
    parsed = [parse(t.removeprefix("\ufeff"), checked_format(format), name) for t, name in named]
    translations = translator.translate_passages(
        passage
        for document, (_, name) in zip(parsed, named, strict=True)
        for passage in _passages(document, f"{name}, line")
    )
    return [
        "\ufeff" * text.startswith("\ufeff")
        + "".join(p for p, _ in _written(document, translations))
        for document, (text, _) in zip(parsed, named, strict=True)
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
    job = Job(Source(None, Path(source), encoding), format or format_of(source), str(source))
    with (
        resuming_beside(translator, Path(destination)) as translator,
        open_output(Path(destination), Path(source)) as write,
    ):
        job.run(translator, write, progress)


class Job:
    """An input that has been read through, so that its faults show before any work."""

    def __init__(self, source: Source, format: str | None, name: str) -> None:
        self.format = checked_format(format or "text")
        self.label = f"{name}, line"
        self._source = source
        self._document: Document | None = None
        if self.format == "text":
            self.line_count = source.count_lines()
        else:
            text = check_text(source.read_exactly(), name, MAX_TRANSLATED_CHARACTERS)
            self._document = parse(text, self.format, name)
            self.line_count = text.count("\n") + (not text.endswith("\n"))

    def pairs(self, translator: Translator) -> Iterator[tuple[str, str]]:
        """Source and translation: of each line of plain text, or else of the whole document."""
        if self._document is None:
            yield from translated_lines(translator, self._source, self.label)
        else:
            pieces = _translated(translator, self._document, self.label)
            yield self._document.text, "".join(piece for piece, _ in pieces)

    def run(self, translator: Translator, write: Write, progress: Progress | None = None) -> None:
        if self._document is None:
            pieces = ((line, n) for n, (_, line) in enumerate(self.pairs(translator), 1))
        else:
            pieces = (piece for piece in _translated(translator, self._document, self.label))
        for piece, line in pieces:
            write(piece)
            if progress:
                progress(line or self.line_count or 0, self.line_count)


@contextmanager
def resuming_beside(translator: Translator, output: Path | None) -> Iterator[Translator]:
    """Output to a pipe has no place for a journal, and its reader has the finished work."""
    if output is None or not is_regular_file(output):
        yield translator
        return
    from shiftright.documents.journal import resuming

    # A file's name may already be as long as the file system allows.
    with resuming(translator, output.with_name(f".{output.name[:55]}{JOURNAL_SUFFIX}")) as resumed:
        yield resumed


def _translated(
    translator: Translator, document: Document, label: str
) -> Iterator[tuple[str, int]]:
    """The translated document in pieces, each with the line that it reaches; 0 for the last."""
    return _written(document, translator.translate_passages(_passages(document, label)))


def _passages(document: Document, label: str) -> Iterator[tuple[Passage, str]]:
    return ((one, f"{label} {slot.line}") for slot in document.slots for one in slot.passages)


def _written(document: Document, translations: Iterator[Passage]) -> Iterator[tuple[str, int]]:
    position, line = 0, 1
    for slot in document.slots:
        written = slot.write(*islice(translations, len(slot.passages)))
        line = max(line, slot.line)
        yield document.text[position : slot.start] + written, line
        position = slot.end
    yield document.text[position:], 0
