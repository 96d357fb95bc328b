"""Translates one document, from a string or a file."""

from pathlib import Path

from shiftright.documents.file_job import FileJob
from shiftright.documents.formats import (
    ARCHIVES,
    MAX_UNPACKED_BYTES,
    checked_format,
    parse,
    parse_file,
)
from shiftright.documents.formats.document import Context, FileName
from shiftright.documents.translating import (
    Progress,
    passages_of,
    translate_archive,
    translated_pieces,
)
from shiftright.errors import ShiftrightError
from shiftright.files.reading import Source, decode
from shiftright.inputs.texts import MAX_TRANSLATED_CHARACTERS, check_text
from shiftright.translation.translator import Translator


def translate_text(
    translator: Translator, text: str, format: str = "text", name: str = "the input"
) -> str:
    """Translates a document in one of FORMATS. Messages call it `name`."""
    return translate_texts(translator, [(text, name)], format)[0]


def translate_texts(translator: Translator, named: list[tuple[str, str]], format: str) -> list[str]:
    """The same for several pairs of text and name, whose sentences then share steps."""
    for text, name in named:
        check_text(text, name[:1].upper() + name[1:], MAX_TRANSLATED_CHARACTERS)
    format = checked_format(format)
    context = Context(translator.languages, remembers=translator.remembers)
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
        archive = parse_file(bytes(data), format, name, Context(translator.languages), limit)
        return translate_archive(translator, archive, name)
    return translate_text(translator, decode(bytes(data), name, encoding), format, name).encode()


def translate_file(
    translator: Translator,
    source: FileName,
    destination: FileName,
    format: str | None = None,
    encoding: str = "utf-8",
    progress: Progress | None = None,
    overwrite: bool = False,
) -> None:
    """Writes UTF-8, once all has succeeded. After an interruption, the same call resumes.

    Without `overwrite`, a catalog keeps its translations, and an edited document is refused.
    """
    reader = Source(None, Path(source), encoding)
    job = FileJob(reader, str(source), format, translator.languages)
    job.run(lambda: translator, Path(destination), progress, overwrite)
