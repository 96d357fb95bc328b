"""The model's outputs for a text, and where they are kept so that it is decoded only once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

RECENT_TEXTS = 4096

Detokenize = Callable[[Sequence[int]], str]
EndReason = Literal["end token", "line break", "stop string", "limit"]


class Candidate(NamedTuple):
    """One beam, or one sample."""

    text: str  # on one line
    token_ids: Sequence[int]
    logprobs: Sequence[float]  # of the last tokens: not of a language token or an announcement
    ending: EndReason
    missing_words: Sequence[str] = ()  # of force_words

    @property
    def mean_logprob(self) -> float:
        return sum(self.logprobs) / max(len(self.logprobs), 1)


class CandidateCache(Protocol):
    def get(self, text: str) -> Sequence[Candidate] | None: ...

    def put(self, text: str, candidates: Sequence[Candidate]) -> None: ...


class RecentCandidates:
    """The texts that were used last. Threads may share it."""

    def __init__(self) -> None:
        self._candidates: OrderedDict[str, Sequence[Candidate]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, text: str) -> Sequence[Candidate] | None:
        with self._lock:
            if text in self._candidates:
                self._candidates.move_to_end(text)
            return self._candidates.get(text)

    def put(self, text: str, candidates: Sequence[Candidate]) -> None:
        with self._lock:
            self._candidates[text] = candidates
            if len(self._candidates) > RECENT_TEXTS:
                self._candidates.popitem(last=False)
