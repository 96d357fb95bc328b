"""A translated file as it is now: its snapshot, with what people have changed since."""

import re
from dataclasses import dataclass, field

from shiftright.documents.formats import CATALOGS
from shiftright.documents.formats.catalogs import CatalogFile
from shiftright.documents.translating import read_content
from shiftright.documents.update import catalog_edits
from shiftright.documents.update.edits import Edits, read_edits
from shiftright.documents.update.units import Snapshot, SourceFile
from shiftright.errors import Unreadable
from shiftright.files.manifest import Conflict, Output
from shiftright.files.reading import Input, NotText

_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)


@dataclass
class CurrentTranslation:
    snapshot: Snapshot
    edits: Edits | None = None  # of a document, unless the snapshot says all about it
    catalog: CatalogFile | None = None
    outdated: list[str] = field(default_factory=list)  # the model's wordings of earlier sources


def read_current(
    output: Output, file: SourceFile, snapshot: Snapshot, adopts: bool = False
) -> CurrentTranslation:
    """Read an output and note its edits in the snapshot. Raises Conflict if it is unreadable."""
    is_catalog = file.format in CATALOGS
    if output.is_replaceable and not is_catalog and not adopts:
        return CurrentTranslation(snapshot)
    try:
        content = read_content(Input(None, output.real, "utf-8"), file.format, str(output.path))
        has_markers = isinstance(content, str) and _CONFLICT.search(content)
        if has_markers and "<<<<<<<" not in str(snapshot.to_json()):  # or else it is about git
            raise Conflict("it has a merge conflict", "Resolve that.")
        if not is_catalog:
            edits = read_edits(snapshot, content, file, adopts)
            return CurrentTranslation(snapshot, edits, outdated=edits.outdated)
        assert isinstance(content, str)
        catalog = catalog_edits.read_translation(content, file)
    except Unreadable as error:
        advice = "Save it as UTF-8." if isinstance(error, NotText) else "Repair it."
        raise Conflict(f"it cannot be read: {error.cause}", advice) from None
    if output.is_replaceable:  # a snapshot in format 1 does not say so itself
        snapshot.rendering = catalog_edits.rendering_of(content)
    return CurrentTranslation(snapshot, None, catalog, catalog_edits.read_edits(snapshot, catalog))
