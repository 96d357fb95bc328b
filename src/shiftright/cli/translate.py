"""The translate command."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from typer import Option

from shiftright import documents
from shiftright.checkpoint.hub import locate
from shiftright.cli.flags import DecodingFlags, FileFlags, ModelFlags, Text
from shiftright.cli.progress import progress_bar
from shiftright.documents.document import Context
from shiftright.documents.formats import format_to_read
from shiftright.documents.jobs import InputFile
from shiftright.documents.resuming import resuming
from shiftright.documents.sites import Site, find_site
from shiftright.errors import ShiftrightError
from shiftright.files.journal import journal_beside
from shiftright.files.reading import Source, without_line_end
from shiftright.files.writing import is_regular_file, json_line, open_output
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
    overwrite: Annotated[
        bool,
        Option(
            "--overwrite", help="In a folder, redo every file, also those that someone changed."
        ),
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
    terms = documents.read_glossary(glossary, source, target, files.encoding) if glossary else None

    def load() -> Translator:
        return model.load_for(source, target).translator(source, target, terms, **options)

    if files.input and files.input.is_dir():
        if files.output is None or files.output == Path("-") or files.json:
            raise ShiftrightError("To translate a folder, name another with -o, without --json.")
        with progress_bar("Translating", "files", output_is_file=True) as progress:
            folders = files.input, files.output
            documents.translate_folder(
                load(), *folders, format, files.encoding, progress, overwrite
            )
        return

    is_named = files.input not in (None, Path("-"))
    name = str(files.input) if is_named else ""
    context = Context(Pair(source, target), find_site(Path(name).parent) if name else Site())
    job = InputFile(reader, format_to_read(name, format), name, context)
    with (
        journal_beside(files.output) as journal,
        open_output(files.output, reader.path, glossary) as write,
        progress_bar("Translating", "lines", output_is_file=files.output is not None) as progress,
    ):
        translator = resuming(load(), journal)
        if files.json:
            for count, pair in enumerate(job.pairs(translator), 1):
                line, translation = map(without_line_end, pair) if job.format == "text" else pair
                write(json_line({"source": line, "text": translation}))
                progress(count, job.line_count)
        elif text is not None or (job.format == "text" and not is_regular_file(files.output)):
            for count, (_, translation) in enumerate(job.pairs(translator), 1):
                write(translation if translation.endswith("\n") else f"{translation}\n")
                progress(count, job.line_count)
        else:
            job.run(translator, write, progress)
