"""Cache slots, handed out a page at a time."""

import heapq
from collections.abc import Iterable


class Pages:
    """Gives the lowest free page first, so that the cache stays as small as the load allows."""

    def __init__(self, page_slots: int, page_bytes: int) -> None:
        self.page_slots = page_slots
        self.page_bytes = page_bytes
        self._free: list[int] = []
        self._count = 0

    @property
    def bytes_in_use(self) -> int:
        return (self._count - len(self._free)) * self.page_bytes

    def take(self) -> int:
        """The first slot of a free page."""
        if self._free:
            return heapq.heappop(self._free)
        self._count += 1
        return (self._count - 1) * self.page_slots

    def take_slots(self, count: int, owned: list[int]) -> list[int]:
        """`count` slots on new pages, which are added to `owned`."""
        pages = [self.take() for _ in range(0, count, self.page_slots)]
        owned += pages
        return [page + index for page in pages for index in range(self.page_slots)][:count]

    def give_back(self, pages: Iterable[int]) -> None:
        for page in pages:
            heapq.heappush(self._free, page)
