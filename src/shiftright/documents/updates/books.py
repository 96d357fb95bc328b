"""An EPUB is merged as one text: its members' own, each below a line with its name."""

import re
from collections.abc import Container

from shiftright.documents.formats import ParsedFile, parse_file
from shiftright.documents.formats.document import line_end_of
from shiftright.documents.formats.package import Package
from shiftright.documents.updates.drafting import Drafter
from shiftright.documents.updates.drafts import Draft, Unit
from shiftright.documents.updates.edits import Edit, find_edits
from shiftright.documents.updates.forms import Form
from shiftright.documents.updates.merging import Uncertain
from shiftright.documents.updates.outcomes import File
from shiftright.errors import ShiftrightError
from shiftright.generation.fingerprint import digest

_TITLE = "\n\0{}\0\n"  # XML has no NUL
_ANY_TITLE = re.compile(_TITLE.format("([^\0]*)"))


class BookForm(Form):
    _archive: ParsedFile

    def __init__(self, file: File) -> None:
        super().__init__(file)
        self._line_ends: dict[str, str] = {}

    def draft(self, drafter: Drafter, source: bytes) -> tuple[bytes, Draft]:
        self._archive = parse_file(source, self.file.format, self.file.name, self.file.context)
        texts, units = {}, []
        for member, document in self._archive.documents.items():
            texts[member], own = drafter.cut(document, member)
            self._line_ends[member] = line_end_of(texts[member])
            units += [Unit(_TITLE.format(member)), *own]
        look = _look_of(self._archive.archive, texts)
        return self._archive.packed(texts), Draft(drafter.sentences, units, look=look)

    def is_restyled(self, draft: Draft, content: bytes) -> bool:
        package = parse_file(content, self.file.format, "it", self.file.translated).archive
        return _look_of(package, set(_ANY_TITLE.findall(draft.text()))) != draft.look

    def edits(self, draft: Draft, content: bytes) -> list[Edit]:
        package = parse_file(content, self.file.format, "it", self.file.translated).archive
        pieces = []
        for member in _ANY_TITLE.findall(draft.text()):
            if package.find(member) != member:
                raise Uncertain(f"it no longer has {member}")
            pieces += [_TITLE.format(member), package.read(member, str)]
        return find_edits(draft.units, "".join(pieces), self.file.language)

    def merged(self, text: str) -> bytes:
        before, *pieces = _ANY_TITLE.split(text)
        if before or pieces[::2] != list(self._line_ends):
            raise Uncertain("an edit in it reaches from one chapter into another")
        texts = zip(pieces[::2], pieces[1::2], strict=True)
        content = self._archive.packed({m: t.replace("\n", self._line_ends[m]) for m, t in texts})
        try:
            parse_file(content, self.file.format, "it", self.file.translated)
        except ShiftrightError:
            raise Uncertain("with its edits the new translation would not be valid") from None
        return content


def _look_of(package: Package, merged: Container[str]) -> str:
    """Reading programs keep their bookmarks in META-INF."""
    others = (n for n in package.names() if n not in merged and not n.startswith("META-INF/"))
    return digest(sorted((name, package.checksum(name)) for name in others))
