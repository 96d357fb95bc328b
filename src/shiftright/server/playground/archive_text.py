"""The text of a translated Word or EPUB file, for the page to show and copy."""

from html.parser import HTMLParser

from shiftright.documents.formats import parse_file
from shiftright.documents.formats.document import FormatContext

_UNSEEN = ("instrtext", "delinstrtext", "deltext", "fallback", "posoffset", "script", "style")
_SPACES = {"br": "\n", "cr": "\n", "tab": "\t", "nobreakhyphen": "-"}


def archive_text(content: bytes, format: str) -> str:
    """Return each paragraph that has prose on a line, without its markup."""
    documents = parse_file(content, format, "the translation", FormatContext()).documents.values()
    markup = (
        one.text[slot.start : slot.end] for one in documents for slot in one.slots if slot.passages
    )
    return "\n".join(filter(None, map(_without_markup, markup)))


def _without_markup(markup: str) -> str:
    reader = _TextExtractor()
    reader.feed(markup)
    reader.close()
    return "".join(reader.pieces).strip()


class _TextExtractor(HTMLParser):
    """Collects a paragraph's text. It is a fragment, which a strict XML parser would refuse."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._unseen_depth = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        name = tag.rpartition(":")[2]
        self._unseen_depth += name in _UNSEEN
        if name in _SPACES and not self._unseen_depth:
            self.pieces.append(_SPACES[name])

    def handle_endtag(self, tag: str) -> None:
        self._unseen_depth -= tag.rpartition(":")[2] in _UNSEEN

    def handle_data(self, data: str) -> None:
        if not self._unseen_depth:
            self.pieces.append(data.replace("\r", "").replace("\n", " "))
