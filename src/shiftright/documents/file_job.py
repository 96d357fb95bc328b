"""Translates one file, or standard input, into one output."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from shiftright.documents.folder_record import record_above
from shiftright.documents.formats import ARCHIVES, CATALOGS, format_to_read, parse_file
from shiftright.documents.formats.document import Context
from shiftright.documents.formats.sites import Site, find_site
from shiftright.documents.input_file import InputFile
from shiftright.documents.output_file import open_translation
from shiftright.documents.resuming import resuming
from shiftright.documents.translating import Progress, translate_archive
from shiftright.errors import ShiftrightError
from shiftright.files.journal import journal_beside
from shiftright.files.reading import Source
from shiftright.files.writing import check_is_no_input, is_regular_file
from shiftright.inputs.languages import Pair
from shiftright.translation.translator import Translator


class FileJob:
    """The input is read at once, so that its faults show before a model is loaded."""

    def __init__(self, reader: Source, name: str, format: str | None, languages: Pair) -> None:
        """`name` is empty unless the input is a file."""
        self.reader, self.format, self._name = reader, format_to_read(name, format), name
        self._context = Context(languages, find_site(Path(name).parent) if name else Site())
        self.text: InputFile | None = None  # None for an archive
        if self.format in ARCHIVES:
            self._data = reader.read_bytes()
            self._archive = parse_file(self._data, self.format, self._label, self._context)
        else:
            self.text = InputFile(reader, self.format, name, self._context)

    def fills(self, output: Path | None) -> bool:
        """Whether the output is a catalog, whose translations are kept."""
        return self.format in CATALOGS and is_regular_file(output)

    def run(
        self,
        load: Callable[[], Translator],
        output: Path | None,
        progress: Progress | None = None,
        overwrite: bool = False,
    ) -> None:
        check_is_no_input(output, self.reader.path)
        if self.text is None and output in (None, Path("-")) and sys.stdout.isatty():
            raise ShiftrightError(f"A {self.format} file is not text. Name its output with -o.")
        with journal_beside(output) as journal:
            if output and self._name and (record := record_above(output)):
                from shiftright.documents.filling import update_in_folder  # it is slow to import

                translator = resuming(load(), journal)
                context = replace(self._context, languages=translator.languages)
                update_in_folder(
                    translator, self.reader, self.format, context, output, record, overwrite
                )
                return
            if output and self.text and self.fills(output):
                from shiftright.documents.filling import fill_catalog  # it is slow to import

                translator = resuming(load(), journal)
                fill_catalog(translator, self.text, output, progress, overwrite)
                return
            with open_translation(output, self.reader.path, overwrite) as write:
                translator = resuming(load(), journal)
                if self.text:
                    self.text.run(translator, lambda text: write(text.encode()), progress)
                else:
                    write(self._translated_archive(translator, progress))

    @property
    def _label(self) -> str:
        return self._name or "the input"

    def _translated_archive(self, translator: Translator, progress: Progress | None) -> bytes:
        archive, context = self._archive, replace(self._context, languages=translator.languages)
        if context != self._context:  # the model has named them
            archive = parse_file(self._data, self.format, self._label, context)
        return translate_archive(translator, archive, self._name, progress)
