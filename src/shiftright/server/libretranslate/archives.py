"""Opens an uploaded Word or EPUB file, in which a few kilobytes can ask for gigabytes."""

from shiftright.documents.formats import ParsedFile, parse_file
from shiftright.documents.formats.document import FormatContext
from shiftright.server.errors import Refusal
from shiftright.server.resources.memory_costs import archive_bytes, document_bytes
from shiftright.server.service import Service
from shiftright.translation.passages import outline

_MEMORY_PER_BODY_BYTE = 1024  # so that the default limit on a body goes with the default budget


def open_archive(
    service: Service, content: bytes, format: str, context: FormatContext
) -> ParsedFile:
    """Parse the file, and reserve memory for its longest paragraph.

    That for its XML is reserved.
    """
    limits = service.limits
    room = limits.body_bytes * _MEMORY_PER_BODY_BYTE - archive_bytes(content, limits.unpacked_bytes)
    _check(room, "XML")
    archive = parse_file(content, format, "the file", context, limits.unpacked_bytes)
    slots = (slot for document in archive.documents.values() for slot in document.slots)
    longest = max((len(outline(one)) for slot in slots for one in slot.passages), default=0)
    _check(room - document_bytes(longest), "longest paragraph")
    service.memory.reserve(document_bytes(longest))
    return archive


def _check(room: int, what: str) -> None:
    if room < 0:
        raise Refusal(
            f"The file's {what} would take more memory than this server's limit allows "
            "(--max-body-bytes). Split it up."
        )
