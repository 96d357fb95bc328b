"""Hands a parsed document's passages to a translator, and writes their translations back."""

from collections.abc import Callable, Iterator

from shiftright.documents.formats import ParsedFile
from shiftright.documents.formats.document import Document, Slot
from shiftright.translation.passages import Passage, joined
from shiftright.translation.records import Place, warning_message
from shiftright.translation.translator import Translator

Progress = Callable[[int, int | None], None]  # lines done, and their total if it is known


def passages_of(document: Document, name: str) -> Iterator[tuple[Passage, Place]]:
    return ((one, Place(name, slot.line)) for slot in document.slots for one in slot.passages)


def translated_pieces(
    translator: Translator, document: Document, name: str, translations: Iterator[Passage]
) -> Iterator[tuple[str, int]]:
    """Like `Document.pieces`, with a warning for a translation that cannot be written."""

    def warn(slot: Slot) -> None:
        problem = "is unchanged, because its translation would break the markup"
        translator.warn(warning_message(Place(name, slot.line), joined(slot.passages[0]), problem))

    return document.pieces(translations, warn)


def member_name(archive: str, member: str) -> str:
    return f"{archive} ({member})" if archive else member


def translate_archive(
    translator: Translator, archive: ParsedFile, name: str, progress: Progress | None = None
) -> bytes:
    """`progress` counts paragraphs."""
    documents = archive.documents
    translations = translator.translate_passages(
        passage
        for member, document in documents.items()
        for passage in passages_of(document, member_name(name, member))
    )
    texts, done, total = {}, 0, sum(len(document.slots) for document in documents.values())
    for member, document in documents.items():
        pieces = []
        label = member_name(name, member)
        for piece, line in translated_pieces(translator, document, label, translations):
            pieces.append(piece)
            done += bool(line)
            if progress:
                progress(done, total)
        texts[member] = "".join(pieces)
    return archive.packed(texts)
