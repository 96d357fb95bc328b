"""Cached tokens that outlive their job, so that a conversation reads each token once."""

from collections.abc import Sequence

from shiftright.engine.pages import Pages
from shiftright.search.hypothesis import shared_length


class Past:
    """Only the scheduler's steps touch one. While a job runs, the job holds its contents."""

    def __init__(self) -> None:
        self._tokens: list[int] = []
        self._slots: list[int] = []
        self._pages: list[int] = []
        self._cache: Pages | None = None

    def keep(self, cache: Pages, tokens: list[int], slots: list[int], pages: list[int]) -> None:
        self.take(cache, ())
        self._cache, self._tokens, self._slots, self._pages = cache, tokens, slots, pages

    def take(self, cache: Pages, tokens: Sequence[int]) -> tuple[list[int], list[int]]:
        """The slots of the kept tokens that begin `tokens`, and their pages. Frees the others."""
        if self._cache is not cache:  # nothing is kept, or the scheduler has restarted
            return [], []
        self._cache = None
        slots = self._slots[: shared_length(self._tokens, tokens)]
        pages = {slot - slot % cache.page_slots for slot in slots}
        cache.give_back(page for page in self._pages if page not in pages)
        return slots, sorted(pages)
