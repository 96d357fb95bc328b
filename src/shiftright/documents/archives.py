"""Word and EPUB files: zip archives, some of whose members are documents."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module

from shiftright.documents.collector import pausing_collection
from shiftright.documents.document import Context, Document
from shiftright.documents.formats.package import BadPackage, Package
from shiftright.errors import ShiftrightError

MAX_UNPACKED_BYTES = 1 << 30


@dataclass(frozen=True)
class Archive:
    documents: dict[str, Document]  # the members that are translated, by name, in reading order
    package: Package

    def packed(self, texts: Mapping[str, str]) -> bytes:
        """The archive with these members' texts replaced, and all else as it was."""
        changed = {name: text for name, text in texts.items() if text != self.documents[name].text}
        return self.package.packed(changed)


@pausing_collection()
def read_archive(
    data: bytes, format: str, name: str, context: Context, limit: int = MAX_UNPACKED_BYTES
) -> Archive:
    """Reads it through, so that its faults show before any work. `limit` is its unpacked size."""
    try:
        package = Package(data, limit)
        module = import_module(f"shiftright.documents.formats.{format}")
        return Archive(module.read_documents(package, context), package)
    except BadPackage as fault:
        raise ShiftrightError(f"Cannot read {name} as {format}: {fault}.") from None
    except RecursionError:
        raise ShiftrightError(f"Cannot read {name} as {format}: it is nested too deeply.") from None
