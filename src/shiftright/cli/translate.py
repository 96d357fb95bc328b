"""The translate command."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from shiftright import documents
from shiftright.cli.flags import DecodingFlags, FileFlags, ModelFlags, TextArgument
from shiftright.cli.progress import progress_bar
from shiftright.cli.reviewing import reviewing
from shiftright.cli.targets import Target, plan_targets
from shiftright.documents.formats import ARCHIVES, CATALOGS, format_to_read
from shiftright.documents.formats.document import FormatContext
from shiftright.documents.formats.sites import Site, find_site
from shiftright.documents.resuming import resuming
from shiftright.documents.translating import StreamedInput, check_output_is_not_input
from shiftright.errors import OutOfDate, ShiftrightError
from shiftright.files.journal import journal_beside
from shiftright.files.listing import listed
from shiftright.files.outputs import open_output
from shiftright.files.reading import Input, without_line_end
from shiftright.files.writing import is_regular_file, json_line
from shiftright.inputs.languages import Pair
from shiftright.model import Model
from shiftright.translation.default_model import find_default_model
from shiftright.translation.translator import Translator

if TYPE_CHECKING:  # else it is imported when needed, to keep the command's start quick
    from shiftright.documents.review.reviewed import ReviewedList

_FORMAT_HELP = f"{', '.join(documents.FORMATS)}. By default, the input's extension decides."
_MODEL_HELP = "A hub name or a folder. By default, a published model for the pair, mostly OPUS-MT."
_TO_HELP = "The language wanted, such as de. Repeatable, with {lang} in the output's name."
_FINDINGS_VERSION = 1

_updates = partial(Option, rich_help_panel="Folders, review and updates")


@dataclass(frozen=True)
class TranslationModelFlags(ModelFlags):
    model: Annotated[
        str, Option("--model", "-m", help=_MODEL_HELP, show_default=False, rich_help_panel="Model")
    ] = ""

    def load_for(self, source: str | None, target: str | None) -> Model:
        if self.model:
            return self.load()
        name = find_default_model(
            source, target, self.revision, lambda message: print(message, file=sys.stderr)
        )
        return replace(self, model=name).load()


@dataclass(frozen=True)
class UpdateFlags:
    include: Annotated[
        list[str] | None,
        _updates(metavar="GLOB", help="In a folder, also these JSON or YAML files. Repeatable."),
    ] = None
    exclude: Annotated[
        list[str] | None, _updates(metavar="GLOB", help="In a folder, not these. Repeatable.")
    ] = None
    review: Annotated[
        Path | None,
        _updates(help="List the sentences, least confident first: .csv, .html, .jsonl."),
    ] = None
    reviewed: Annotated[
        Path | None, _updates(help="Take what a person has changed or approved in such a list.")
    ] = None
    adopt: Annotated[
        bool, _updates("--adopt", help="Take translations that are there already as approved.")
    ] = False
    check: Annotated[
        bool, _updates("--check", help="Write nothing, and list what is stale or broken.")
    ] = False


def translate(
    *,
    text: TextArgument = None,
    source: Annotated[str | None, Option("--from", help="The text's language, such as en.")] = None,
    target: Annotated[list[str] | None, Option("--to", help=_TO_HELP)] = None,
    format: Annotated[str | None, Option(help=_FORMAT_HELP)] = None,
    glossary: Annotated[
        list[Path] | None, Option(help="A CSV or TSV file of terms and translations. Repeatable.")
    ] = None,
    memory: Annotated[
        list[Path] | None, Option(help="A TMX file, whose exact matches are used. Repeatable.")
    ] = None,
    style: Annotated[
        str | None, Option(help="How a chat model should write, such as formal.")
    ] = None,
    updates: UpdateFlags,
    model: TranslationModelFlags,
    files: FileFlags,
    decoding: DecodingFlags,
) -> None:
    """Translate a text, a document or a folder of documents, or update its translation.

    Example: shiftright translate -m google-t5/t5-small --from en --to de -i en.md -o de.md
    """
    options = decoding.options() | {"style": style}
    reader = Input(text, files.input, files.encoding)
    is_folder = files.input is not None and files.input.is_dir()
    _check_flags(files, updates, is_folder)
    targets = plan_targets(source, target or [], files, glossary or [], memory or [])
    if updates.check:
        _check(targets, files, updates, format)
        return
    stream = None if is_folder else _read(reader, format, targets, files)
    reviewed = None
    if updates.reviewed:
        from shiftright.documents.review.reviewed import ReviewedList

        reviewed = ReviewedList(updates.reviewed)
    load = cache(model.load_for)
    is_quiet = not (files.input or files.output or updates.review or memory)  # as for a sentence
    inputs = [*(glossary or ()), *(memory or ())]
    with reviewing(updates.review, reviewed, files, targets, inputs, is_quiet) as sentences:
        stale: dict[Path, str] = {}
        failures: list[str] = []
        for one in targets:

            def translator(one: Target = one) -> Translator:
                loaded = load(None, None) if model.model else model.load_for(source, one.language)
                own = one.remembered(loaded.translator(source, one.language, one.terms, **options))
                if updates.review:
                    own = own.with_alternatives()
                return own.recording_to(sentences.add)

            try:
                if stream:
                    _translate_one(translator, stream, one.output, files, updates, reviewed)
                else:
                    _translate_folder(translator, one, targets, files, updates, format, reviewed)
            except OutOfDate as error:
                stale |= error.reasons
            except ShiftrightError as error:
                if not sentences.translated + sentences.reused:
                    raise
                failures.append(str(error))
        if failures:
            raise ShiftrightError("\n".join([*failures, *stale.values()]))
        if stale:
            raise OutOfDate(stale)


def _check_flags(files: FileFlags, updates: UpdateFlags, is_folder: bool) -> None:
    if (updates.include or updates.exclude) and not is_folder:
        raise ShiftrightError("--include and --exclude choose files in a folder. Name one with -i.")
    has_files = files.input not in (None, Path("-")) and files.output not in (None, Path("-"))
    is_update = has_files and (updates.check or not files.json)
    if is_folder and not is_update:
        raise ShiftrightError("To translate a folder, name another with -o, without --json.")
    if (updates.check or updates.adopt or updates.reviewed) and not is_update:
        raise ShiftrightError(
            "--check, --adopt and --reviewed are for a translated file or folder. Give -i and -o."
        )
    if files.overwrite and (updates.adopt or updates.reviewed):
        raise ShiftrightError(
            "--overwrite drops people's work. Leave it out, or --adopt and --reviewed."
        )


def _check(
    targets: list[Target], files: FileFlags, updates: UpdateFlags, format: str | None
) -> None:
    count = 0
    with open_output(None) as write:
        for one in targets:
            assert files.input and one.output
            exclude = [*(updates.exclude or ()), *one.others_within(files.input, targets)]
            for finding in documents.check_translation(
                files.input,
                one.output,
                one.source,
                one.language,
                one.terms,
                format,
                files.encoding,
                updates.include or (),
                exclude,
            ):
                fields = {
                    "version": _FINDINGS_VERSION,
                    "language": one.language,
                } | finding._asdict()
                write(json_line(fields) if files.json else f"{finding}\n")
                count += 1
    if count:
        raise OutOfDate({Path(): f"{count:,} finding{'s' * (count != 1)}."})
    print("All is up to date.", file=sys.stderr)


def _read(
    reader: Input, format: str | None, targets: list[Target], files: FileFlags
) -> StreamedInput:
    name = "" if files.input in (None, Path("-")) else str(files.input)
    format = format_to_read(name, format)
    for one in targets:
        check_output_is_not_input(one.output, reader, "text" if files.json else format)
    if format in ARCHIVES and files.json:
        raise ShiftrightError(f"A {format} file is not text. Leave out --json.")
    if format in ARCHIVES and files.output in (None, Path("-")) and sys.stdout.isatty():
        raise ShiftrightError(f"A {format} file is not text. Name its output with -o.")
    if len(targets) > 1 and format == "text" and not reader.is_rereadable:
        reader = Input(reader.read_exactly(), None, reader.encoding)
    site = find_site(Path(name).parent) if name else Site()
    return StreamedInput(
        reader, format, name, FormatContext(Pair(targets[0].source, targets[0].language), site)
    )


def _translate_folder(
    load: Callable[[], Translator],
    target: Target,
    targets: list[Target],
    files: FileFlags,
    updates: UpdateFlags,
    format: str | None,
    reviewed: "ReviewedList | None",
) -> None:
    assert files.input and target.output
    exclude = [*(updates.exclude or ()), *target.others_within(files.input, targets)]
    edited: list[Path] = []
    try:
        with progress_bar("Translating", "files", output_is_file=True) as progress:
            edited = documents.translate_folder(
                load(),
                files.input,
                target.output,
                format,
                files.encoding,
                progress,
                files.overwrite,
                updates.include or (),
                exclude,
                updates.adopt,
                reviewed,
            )
    except OutOfDate as error:
        edited = [path for path in error.edited if path not in error.reasons]
        raise
    finally:
        if edited:
            print(f"Kept the edits in {listed(edited)}.", file=sys.stderr)


def _translate_one(
    load: Callable[[], Translator],
    stream: StreamedInput,
    output: Path | None,
    files: FileFlags,
    updates: UpdateFlags,
    reviewed: "ReviewedList | None",
) -> None:
    is_argument, is_file = stream.source.path is None, is_regular_file(output)
    if is_file:
        is_by_line = is_argument and stream.format not in CATALOGS
    else:
        is_by_line = is_argument or stream.format == "text"
    with progress_bar("Translating", "", output_is_file=output is not None) as progress:
        if not (files.json or is_by_line):
            from shiftright.documents.folder import translate_input

            translate_input(
                load(),
                stream,
                output,
                stream.format,
                progress,
                files.overwrite,
                updates.adopt,
                reviewed,
            )
            return
        with (
            journal_beside(output) as journal,
            open_output(output, stream.source.path, overwrite=files.overwrite) as write,
        ):
            for count, pair in enumerate(stream.pairs(resuming(load(), journal)), 1):
                if files.json:
                    line, text = map(without_line_end, pair) if stream.format == "text" else pair
                    write(json_line({"source": line, "text": text}))
                else:
                    write(pair[1].removesuffix("\n") + "\n")
                progress(count, stream.line_count)
