"""Where one job's tokens lie in the KV cache."""

from collections.abc import Sequence
from itertools import accumulate

from shiftright.engine.kv_cache import PageGroup, PagePool, digest
from shiftright.transformer.ops import NO_SLOT

LONG_SEQUENCE = 256  # tokens; from here on, one is worth keeping before anyone has reused it


def prefix_digests(root: bytes, tokens: Sequence[int], page_slots: int) -> list[bytes]:
    """Return the digest of the prefix that ends with each full page of the tokens."""
    ends = range(page_slots, len(tokens) + 1, page_slots)
    pages = (tokens[end - page_slots : end] for end in ends)
    return list(accumulate(pages, digest, initial=root))[1:]


def longest_prefix(pool: PagePool, digests: Sequence[bytes]) -> tuple[int, PageGroup | None]:
    """Return how many of the tokens are cached, and the page group that ends them."""
    for count in range(len(digests), 0, -1):
        if group := pool.find(digests[count - 1]):
            return count * pool.page_slots, group
    return 0, None


class PageTable:
    """Assigns a job's slots. Position p lies at p % page_slots, so equal prefixes fill equal pages.

    A page is shared as soon as it is planned. That is safe even within the same step, because a
    layer stores the keys and values of the whole batch before any token attends to them.
    """

    def __init__(self, pool: PagePool, root: bytes | None) -> None:
        """`root` begins the chain of digests. Without one, no page is shared."""
        self.length = 0
        self.last_slot = NO_SLOT  # of the single sequence, before any branching
        self._pool = pool
        self._digest = root
        self._shared: PageGroup | None = None  # the last of the shared pages
        self._shared_pages = 0
        self._private: list[int] = []
        self._latest: list[int] = []  # the slot that each row took last
        self._reserved: list[int] = []  # the next pages, which only a draft has written to
        self._spare: list[int] = []  # pages for guesses that are never kept
        self._open_tokens: list[int] = []

    @property
    def page_count(self) -> int:
        return self._shared_pages + len(self._private) + len(self._reserved) + len(self._spare)

    def skip_cached(self, digests: Sequence[bytes]) -> int:
        """Move from the start of a page past all that is cached, and return how many tokens."""
        length, group = longest_prefix(self._pool, digests)
        if group is None or length <= self.length:
            return 0
        self._pool.acquire(group)
        group.end_probation()
        self.release()
        skipped, self.length = length - self.length, length
        self._shared, self._digest = group, group.digest
        self._shared_pages = length // self._pool.page_slots
        self.last_slot = group.pages[0] + self._pool.page_slots - 1
        return skipped

    def extend(self, tokens: Sequence[int]) -> list[int]:
        """Return slots for the next tokens of a single sequence."""
        slots = []
        for token in tokens:
            slots += self.branch(1)
            if self._digest is not None:
                self._open_tokens.append(token)
                if len(self._open_tokens) == self._pool.page_slots:
                    self._share_page(digest(self._digest, self._open_tokens))
        self.last_slot = slots[-1]
        return slots

    def branch(self, rows: int) -> list[int]:
        """Return a slot at the next position for each of several beams or samples.

        Each row fills a page of its own. The best beam mostly descends from the best beam, so the
        keys that it reads lie together.
        """
        size, latest = self._pool.page_slots, self._latest
        latest += [NO_SLOT] * (rows - len(latest))  # which counts as the end of a page
        slots = [slot + 1 if (slot + 1) % size else self._take_page() for slot in latest[:rows]]
        latest[:rows] = slots
        self.length += 1
        return slots

    def slots_ahead(self, count: int) -> list[int]:
        """Return the slots that `extend` will give next. Wrong guesses there need no undoing."""
        page_slots = self._pool.page_slots
        first = self.length % page_slots
        pages = [self._latest[0] + 1 - first] if first else []
        while (len(pages) + len(self._reserved)) * page_slots < first + count:
            self._reserved.append(self._pool.take())
        pages += self._reserved
        return [pages[at // page_slots] + at % page_slots for at in range(first, first + count)]

    def spare_slots(self, count: int) -> list[int]:
        """Return slots that are outside the sequence, and last for one step."""
        size = self._pool.page_slots
        while len(self._spare) * size < count:
            self._spare.append(self._pool.take())
        return [self._spare[at // size] + at % size for at in range(count)]

    def release(self) -> None:
        if self._shared:
            if self.length >= LONG_SEQUENCE:
                self._shared.end_probation()
            self._pool.release(self._shared)
        self._pool.give_back(self._private + self._reserved + self._spare)
        self._shared, self._shared_pages, self._private, self._reserved = None, 0, [], []
        self._latest, self._spare = [], []

    def _take_page(self) -> int:
        self._private.append(self._reserved.pop(0) if self._reserved else self._pool.take())
        return self._private[-1]

    def _share_page(self, page_digest: bytes) -> None:
        self._shared = self._pool.share(page_digest, [self._private.pop()], self._shared)
        self._shared_pages += 1
        self._digest, self._open_tokens = page_digest, []
