"""Counts a job's sentences, and lists them for a person to check, the least confident first."""

import os
import threading
from collections import Counter, OrderedDict
from dataclasses import dataclass
from pathlib import Path

import regex

from shiftright.documents.review.lists import (
    ReviewRow,
    RowId,
    Status,
    check_path,
    remarks_digest,
    source_file,
    text_digest,
    write_rows,
)
from shiftright.errors import ShiftrightError
from shiftright.translation.records import LOW_CONFIDENCE, SentenceRecord, excerpt

COMPARED_WHEN_COUNTING = 20_000  # different translations, the most recent

_NO_WORD = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


@dataclass(slots=True)
class _SameTranslation:
    """The sentences that have one translation."""

    source: int  # a hash of the first one's words
    have_other_sources: bool = False
    trusted: int = 0  # of them, which need no review while their sources agree


class Review:
    """Counts and lists a job's sentences. Give `add` to `Translator.recording_to`.

    Without `keeps_rows` it only counts, in bounded memory.
    """

    check_path = staticmethod(check_path)

    def __init__(self, keeps_rows: bool = True, low_confidence: float = LOW_CONFIDENCE) -> None:
        if not (isinstance(low_confidence, int | float) and 0 <= low_confidence <= 1):
            raise ShiftrightError(f"low_confidence must be from 0 to 1, not {low_confidence!r}.")
        self.translated = 0  # by the model
        self.reused = 0
        self.in_need_of_review = 0
        self._low_confidence = low_confidence
        self._records: list[SentenceRecord] | None = [] if keeps_rows else None
        self._by_translation: OrderedDict[int, _SameTranslation] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, record: SentenceRecord) -> None:
        source, translation = hash(_words(record.source)), hash(_wording(record))
        with self._lock:
            self.reused += record.is_reused
            self.translated += not record.is_reused
            same = self._by_translation.setdefault(translation, _SameTranslation(source))
            if self._is_doubtful(record):
                self.in_need_of_review += 1
            elif not _is_read(record):
                same.trusted += 1
            same.have_other_sources |= source != same.source
            if same.have_other_sources:
                self.in_need_of_review += same.trusted
                same.trusted = 0
            if self._records is not None:
                self._records.append(record)
                return
            self._by_translation.move_to_end(translation)
            if len(self._by_translation) > COMPARED_WHEN_COUNTING:
                self._by_translation.popitem(last=False)

    def summary(self) -> str:
        return (
            f"{self.translated:,} translated, {self.reused:,} reused, "
            f"{self.in_need_of_review:,} in need of review"
        )

    def rows(self) -> list[ReviewRow]:
        """Return a row for each sentence, the least confident first."""
        if self._records is None:
            raise ShiftrightError("This review only counts. For a list, leave out keeps_rows.")
        with self._lock:
            records = list(self._records)
        sources: dict[object, dict[str, str]] = {}  # by the translation's words, then by their own
        for record in records:
            known = sources.setdefault(_wording(record), {})
            known.setdefault(_words(record.source), record.source)
        rows = [
            self._row(r, sources[_wording(r)], id)
            for r, id in zip(records, _ids(records), strict=True)
        ]
        return sorted(rows, key=lambda row: row.confidence)

    def write(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write .csv, .html or .jsonl. A new file is private, and an edited one is refused."""
        write_rows(Path(path), self.rows(), self.summary(), overwrite)

    def _is_doubtful(self, record: SentenceRecord) -> bool:
        is_unsure = record.confidence < self._low_confidence and not record.is_approved
        return bool(record.warnings) or is_unsure

    def _row(self, record: SentenceRecord, sources: dict[str, str], id: RowId) -> ReviewRow:
        warnings = record.warnings
        if len(sources) > 1 and not _is_read(record):
            own = _words(record.source)
            other = next(source for words, source in sources.items() if words != own)
            more = f" and {len(sources) - 2:,} more" if len(sources) > 2 else ""
            warnings += (f"has the same translation as {excerpt(other)!r}{more}",)
        status: Status = "reused" if record.is_reused else "translated"
        status = "approved" if record.is_approved else status
        status = "review" if warnings or self._is_doubtful(record) else status
        remarks = remarks_digest([*warnings, *record.alternatives])
        return ReviewRow(
            record.place.name.replace(os.sep, "/"),
            record.place.line,
            record.source,
            record.translation,
            record.confidence,
            warnings,
            record.alternatives,
            status,
            record.language or "",
            str(id._replace(is_approved=status == "approved", remarks=remarks)),
        )


def _ids(records: list[SentenceRecord]) -> list[RowId]:
    keys = [(r.language, source_file(r.place.name), text_digest(r.source)) for r in records]
    counts, seen, ids = Counter(keys), Counter[object](), []
    for record, key in zip(records, keys, strict=True):
        ids.append(RowId(False, key[2], text_digest(record.translation), seen[key], counts[key]))
        seen[key] += 1
    return ids


def _is_read(record: SentenceRecord) -> bool:
    return record.is_by_a_person or record.is_approved


def _wording(record: SentenceRecord) -> tuple[str | None, str]:
    return record.language, _words(record.translation)


def _words(text: str) -> str:
    """Return a text's letters and digits, so that `Sign in` and `Sign In…` count as one."""
    return _NO_WORD.sub("", text.casefold()) or text
