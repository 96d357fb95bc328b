"""How a file turns into the text that is merged, and back. books.py and word.py have others."""

import html
import re
from collections.abc import Sequence

from shiftright.documents.formats import parse
from shiftright.documents.formats.document import line_end_of
from shiftright.documents.updates.cutting import NAMED_TWICE
from shiftright.documents.updates.drafting import Drafter
from shiftright.documents.updates.drafts import Draft
from shiftright.documents.updates.edits import Edit, find_edits
from shiftright.documents.updates.merging import Uncertain
from shiftright.documents.updates.outcomes import File
from shiftright.errors import ShiftrightError
from shiftright.files.reading import decode


class Form:
    """Here the text is the file's own, so every edit is kept, also one to markup or code."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._line_end = "\n"

    def draft(self, drafter: Drafter, source: bytes) -> tuple[bytes, Draft]:
        """The model's translation, as a file and as a draft. A source that is text is in UTF-8."""
        name, format, context = self.file
        text, units = drafter.cut(parse(source.decode(), format, name, context))
        self._line_end = line_end_of(text)
        return text.encode(), Draft(drafter.sentences, units)

    def edits(self, draft: Draft, content: bytes) -> list[Edit]:
        return find_edits(draft.units, decode(content, "it"), self.file.language)

    def check(self, draft: Draft, edits: Sequence[Edit]) -> None:
        """Raises Uncertain for an edit that no new file could take."""

    def is_restyled(self, draft: Draft, content: bytes) -> bool:
        """Whether it has been changed in a way that its edits do not show."""
        return False

    def reworded(self, content: bytes, old: str, new: str) -> bytes:
        """A restyled file whose source has kept its look, with the new text for the old."""
        raise Uncertain("its style sheets, pictures or fonts have been changed")

    def merged(self, text: str) -> bytes:
        """The file that was last drafted, with this text."""
        try:
            parse(text, self.file.format, "it", self.file.translated)
        except ShiftrightError:
            raise Uncertain("with its edits the new translation would not be valid") from None
        return text.replace("\n", self._line_end).encode()

    def unescape(self, text: str, source: str = "") -> str:
        """A correction of that source, as a translation memory has it."""
        for label in set(NAMED_TWICE.findall(source)):
            text = re.sub(rf"(?<!\])({re.escape(label)})(?![\[(])", r"\1\1", text)
        return text if self.file.format in ("text", "srt") else html.unescape(text)
