"""The translate command."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from typer import Option

from shiftright import documents
from shiftright.checkpoint.hub import locate
from shiftright.cli.flags import DecodingFlags, FileFlags, ModelFlags, Text
from shiftright.cli.progress import progress_bar
from shiftright.cli.reviewing import reviewing
from shiftright.documents.file_job import FileJob
from shiftright.documents.output_file import open_translation
from shiftright.documents.resuming import resuming
from shiftright.errors import ShiftrightError
from shiftright.files.journal import journal_beside
from shiftright.files.listing import listed
from shiftright.files.reading import Source, without_line_end
from shiftright.files.writing import check_is_no_input, is_regular_file, json_line
from shiftright.inputs.languages import Pair
from shiftright.model import Model
from shiftright.translation.default_model import default_model
from shiftright.translation.translator import Translator

_FORMAT_HELP = f"{', '.join(documents.FORMATS)}. By default, the input's extension decides."
_MODEL_HELP = "A hub name or a folder. By default, a published model for the pair, mostly OPUS-MT."


@dataclass(frozen=True)
class TranslationModelFlags(ModelFlags):
    model: Annotated[
        str, Option("--model", "-m", help=_MODEL_HELP, show_default=False, rich_help_panel="Model")
    ] = ""

    def load_for(self, source: str | None, target: str | None) -> Model:
        if self.model:
            return self.load()
        name = default_model(source, target)
        print(f"Using {name}. To choose another model, give --model.", file=sys.stderr)
        try:
            locate(name, self.revision)
        except ShiftrightError as error:
            raise ShiftrightError(
                f"{error} Not every pair has an OPUS-MT model. Name another with --model, such as "
                "--model facebook/nllb-200-distilled-600M, or a folder."
            ) from None
        return replace(self, model=name).load()


def translate(
    *,
    text: Text = None,
    source: Annotated[str | None, Option("--from", help="The text's language, such as en.")] = None,
    target: Annotated[str | None, Option("--to", help="The language wanted, such as de.")] = None,
    format: Annotated[str | None, Option(help=_FORMAT_HELP)] = None,
    glossary: Annotated[
        Path | None, Option(help="A CSV or TSV file of terms and their translations.")
    ] = None,
    memory: Annotated[
        Path | None, Option(help="A TMX file. Its exact matches are used as they are.")
    ] = None,
    review: Annotated[
        Path | None, Option(help="List the sentences, least confident first: .csv, .html, .jsonl.")
    ] = None,
    include: Annotated[
        list[str] | None,
        Option(metavar="GLOB", help="In a folder, also these JSON or YAML files. Repeatable."),
    ] = None,
    overwrite: Annotated[
        bool,
        Option("--overwrite", help="Translate everything anew, and drop people's corrections."),
    ] = False,
    model: TranslationModelFlags,
    files: FileFlags,
    decoding: DecodingFlags,
) -> None:
    """Translate a text, a document or a folder of documents.

    Example: shiftright translate -m google-t5/t5-small --from en --to de -i en.md -o de.md
    """
    options = decoding.options()
    reader = Source(text, files.input, files.encoding)
    is_folder = files.input is not None and files.input.is_dir()
    if include and not is_folder:
        raise ShiftrightError("--include chooses files in a folder. Name one with -i.")
    terms = documents.read_glossary(glossary, source, target, files.encoding) if glossary else None
    pairs = documents.read_memory(memory, source, target) if memory else None
    check_is_no_input(files.output, glossary, memory)
    is_quiet = not (files.input or files.output or review or memory)  # as for a sentence or a pipe

    with reviewing(review, files, glossary, memory, is_quiet=is_quiet) as sentences:

        def load() -> Translator:
            translator = model.load_for(source, target).translator(source, target, terms, **options)
            if memory and pairs is not None:
                named = translator.languages.named_source, translator.languages.named_target
                is_same = named == (source, target)  # or else the model has named the languages
                own = pairs if is_same else documents.read_memory(memory, *named)
                translator = translator.remembering(own)
            translator = translator.with_alternatives() if review else translator
            return translator.recording_to(sentences.add)

        if is_folder:
            _translate_folder(load, files, format, overwrite, include or [])
        else:
            name = "" if files.input in (None, Path("-")) else str(files.input)
            job = FileJob(reader, name, format, Pair(source, target))
            _translate_one(load, job, files, overwrite)


def _translate_folder(
    load: Callable[[], Translator],
    files: FileFlags,
    format: str | None,
    overwrite: bool,
    include: list[str],
) -> None:
    if not (files.input and files.output) or files.output == Path("-") or files.json:
        raise ShiftrightError("To translate a folder, name another with -o, without --json.")
    with progress_bar("Translating", "files", output_is_file=True) as progress:
        corrected = documents.translate_folder(
            load(), files.input, files.output, format, files.encoding, progress, overwrite, include
        )
    if corrected:
        print(f"Kept the edits in {listed(corrected)}.", file=sys.stderr)


def _translate_one(
    load: Callable[[], Translator], job: FileJob, files: FileFlags, overwrite: bool
) -> None:
    unit = "paragraphs" if job.text is None else "lines"
    with progress_bar("Translating", unit, output_is_file=files.output is not None) as progress:
        is_argument = job.reader.path is None
        is_by_line = is_argument or (job.format == "text" and not is_regular_file(files.output))
        if not files.json and (job.fills(files.output) or not is_by_line):
            job.run(load, files.output, progress, overwrite)
            return
        if job.text is None:
            raise ShiftrightError(f"A {job.format} file is not text. Leave out --json.")
        with (
            journal_beside(files.output) as journal,
            open_translation(files.output, job.reader.path, overwrite) as write,
        ):
            for count, pair in enumerate(job.text.pairs(resuming(load(), journal)), 1):
                if files.json:
                    line, text = map(without_line_end, pair) if job.format == "text" else pair
                    write(json_line({"source": line, "text": text}).encode())
                else:
                    write((pair[1].removesuffix("\n") + "\n").encode())
                progress(count, job.text.line_count)
