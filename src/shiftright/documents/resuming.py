"""Has a translator keep its finished sentences in a job's journal."""

from collections.abc import Sequence
from functools import cached_property

from shiftright.files.journal import Journal
from shiftright.generation.fingerprint import digest, fingerprint
from shiftright.translation.candidates import Candidate
from shiftright.translation.translator import Translator


def resuming(translator: Translator, journal: Journal | None) -> Translator:
    return translator.storing_in(_Sentences(translator, journal)) if journal else translator


class _Sentences:
    """Implements translation.candidates.CandidateCache."""

    def __init__(self, translator: Translator, journal: Journal) -> None:
        self._request = translator.request
        self._recent = translator.store
        self._journal = journal

    def get(self, text: str) -> Sequence[Candidate] | None:
        if (candidates := self._recent.get(text)) or not self._journal.has_saved:
            return candidates
        saved = self._journal.get(digest(self._fingerprint, text))
        return [Candidate(*fields) for fields in saved] if saved else None

    def put(self, text: str, candidates: Sequence[Candidate]) -> None:
        self._recent.put(text, candidates)
        self._journal.put(digest(self._fingerprint, text), candidates)

    @cached_property
    def _fingerprint(self) -> str:
        return fingerprint(self._request)
