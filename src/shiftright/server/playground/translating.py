"""LibreTranslate's translations as a stream: each sentence's record, and then the result."""

from collections.abc import Callable
from typing import Any

from shiftright.documents.formats import ARCHIVES, format_of
from shiftright.server.libretranslate import translating
from shiftright.server.parsing.bodies import Fields, Upload
from shiftright.server.playground.archive_text import archive_text
from shiftright.server.service import Service
from shiftright.server.transport.workers import Reporting
from shiftright.translation.records import SentenceRecord, warning_message
from shiftright.translation.translator import Translator

# Events wait in memory for a slow reader, and a longer list would slow the page down.
MAX_LISTED = 1000  # sentences without warnings, and as many with them
_DOWNLOADS = "download_file/"
_MAX_OTHER_WARNINGS = 100
_PROGRESS_EVERY = 50  # sentences, among those that are not listed
_NOTHING_TRANSLATED = (
    "Nothing was translated, because the input has no prose in this format. If it is plain text, "
    "choose that format."
)

Event = dict[str, Any]


def translate_text(service: Service, fields: Fields) -> Reporting:
    text = fields.get("q")

    def report(send: Callable[[Event], None]) -> None:
        reporter = _Reporter(send, text.encode() if isinstance(text, str) else b"")
        reporter.finish(translating.translate(service, fields, reporter.watch))

    return report


def translate_file(service: Service, fields: Fields) -> Reporting:
    upload = fields.get("file")
    format = format_of(upload.name) if isinstance(upload, Upload) else None
    is_text = isinstance(upload, Upload) and format not in ARCHIVES
    source = fields["file"].content if is_text else b""

    def report(send: Callable[[Event], None]) -> None:
        reporter = _Reporter(send, source)
        answer = translating.translate_file(service, fields, _DOWNLOADS, reporter.watch)
        if format in ARCHIVES:
            token = answer["translatedFileUrl"].removeprefix(_DOWNLOADS)
            content = bytes(service.downloads.response(token).body)
            answer["translatedText"] = archive_text(content, format)
        reporter.finish(answer | {"isText": is_text})

    return report


class _Reporter:
    def __init__(self, send: Callable[[Event], None], source: bytes) -> None:
        """`source` measures the progress. An archive has none to give."""
        self._send = send
        self._size, self._lines = len(source), source.count(b"\n") + 1
        self._done = self._warned = self._bytes_done = 0
        self._listed_warnings: set[str] = set()  # of the latest sentence
        self._other_warnings: list[str] = []

    def watch(self, translator: Translator) -> Translator:
        return translator.with_alternatives().recording_to(self._record).reporting_to(self._warn)

    def finish(self, answer: Event) -> None:
        warnings = [*answer.get("warnings", ()), *self._other_warnings]
        if not self._done:
            warnings.append(_NOTHING_TRANSLATED)
        counts = {"share": 1, "done": self._done, "warned": self._warned}
        self._send(answer | counts | {"warnings": warnings})

    def _record(self, record: SentenceRecord) -> None:
        self._done += 1
        self._warned += bool(record.warnings)
        self._bytes_done += len(record.source.encode())
        progress = {"share": self._share(record), "done": self._done}
        if (self._warned if record.warnings else self._done - self._warned) <= MAX_LISTED:
            self._listed_warnings = {
                warning_message(record.place, record.source, one) for one in record.warnings
            }
            self._send(progress | {"sentence": _sentence(record)})
        elif self._done % _PROGRESS_EVERY == 0:
            self._send(progress)

    def _warn(self, message: str) -> None:
        has_room = len(self._other_warnings) < _MAX_OTHER_WARNINGS
        if has_room and message not in self._listed_warnings:
            self._other_warnings.append(message)

    def _share(self, record: SentenceRecord) -> float | None:
        """Estimate the share that is done, by lines or by bytes, whichever is further.

        Lines say little of one long paragraph, and the sentences' bytes leave markup out.
        """
        if not self._size:
            return None
        by_lines = ((record.place.line or 1) - 1) / self._lines
        return round(min(max(by_lines, self._bytes_done / self._size), 1), 3)


def _sentence(record: SentenceRecord) -> Event:
    return {
        "line": record.place.line,
        "source": record.source,
        "translation": record.translation,
        "warnings": record.warnings,
        "alternatives": record.alternatives,
    }
