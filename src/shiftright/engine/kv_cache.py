"""The KV cache's pages: who uses them, and which finished ones can be found again."""

import hashlib
import heapq
from array import array
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from shiftright.transformer.ops import Backend

# A file's sentences and short prompts seldom repeat, and would fill the memory for nothing. So a
# group is on probation until it has proved its worth, and only so many such tokens stay idle.
_PROBATION_TOKENS = 2048
_PROBATION_GROUPS = 3  # however long, so that a window of speech is still there to time its words


def digest(before: bytes, tokens: Sequence[int]) -> bytes:
    """Return a hash of the tokens and of all that came before them."""
    return hashlib.sha256(before + array("I", tokens).tobytes()).digest()


@dataclass(eq=False, slots=True)
class PageGroup:
    """Pages that are shared and evicted together: one full page of a prefix, or a whole source."""

    digest: bytes
    pages: list[int]
    parent: "PageGroup | None"  # the group that its first slot links to
    users: int = 1
    is_on_probation: bool = True

    def end_probation(self) -> None:
        for group in self.lineage():
            group.is_on_probation = False

    def lineage(self) -> Iterator["PageGroup"]:
        group: PageGroup | None = self
        while group:
            yield group
            group = group.parent


Withheld = tuple[list[PageGroup], list[PageGroup]]  # a step's new prefixes and sources


class PagePool:
    """Allocates pages, each named by its first slot. The lowest goes first, to save memory."""

    def __init__(self, page_slots: int, page_bytes: int) -> None:
        self.page_slots = page_slots
        self.page_bytes = page_bytes
        self.idle_pages = 0
        self._count = 0
        self._free: list[int] = []
        self._index: dict[bytes, PageGroup] = {}
        self._idle: OrderedDict[PageGroup, None] = OrderedDict()  # least recently used first
        self._on_probation: OrderedDict[PageGroup, None] = OrderedDict()  # those of the idle ones
        self._probation_pages = 0
        self._new_groups: list[PageGroup] | None = None  # only while they are being withheld

    @property
    def pages_in_use(self) -> int:
        return self._count - len(self._free) - self.idle_pages

    def take(self) -> int:
        if self._free:
            return heapq.heappop(self._free)
        self._count += 1
        return (self._count - 1) * self.page_slots

    def give_back(self, pages: Iterable[int]) -> None:
        for page in pages:
            heapq.heappush(self._free, page)

    def share(self, digest: bytes, pages: list[int], parent: PageGroup | None = None) -> PageGroup:
        """Lets others find these pages. Their owner is the group's first user."""
        group = self._index[digest] = PageGroup(digest, pages, parent)
        if self._new_groups is not None:
            self._new_groups.append(group)
        return group

    @contextmanager
    def withholding(self) -> Iterator[list[PageGroup]]:
        """Collect the groups shared meanwhile, and then hide them until `publish`."""
        withheld = self._new_groups = list[PageGroup]()
        yield withheld
        self._new_groups = None
        for group in withheld:
            self._index.pop(group.digest, None)

    def publish(self, withheld: Iterable[PageGroup]) -> None:
        self._index.update((group.digest, group) for group in withheld)

    def find(self, digest: bytes) -> PageGroup | None:
        return self._index.get(digest)

    def acquire(self, last: PageGroup) -> None:
        for group in last.lineage():
            if not group.users:
                self._remove_from_idle(group)
            group.users += 1

    def release(self, last: PageGroup) -> None:
        """Give up a group and its ancestors. A child goes idle first, so it is evicted first."""
        for group in last.lineage():
            group.users -= 1
            if not group.users:
                self._idle[group] = None
                self.idle_pages += len(group.pages)
                if group.is_on_probation:
                    self._on_probation[group] = None
                    self._probation_pages += len(group.pages)

    def evict_down_to(self, idle_bytes: int) -> None:
        probation_pages = _PROBATION_TOKENS // self.page_slots
        while (
            self._probation_pages > probation_pages and len(self._on_probation) > _PROBATION_GROUPS
        ):
            self._evict(next(iter(self._on_probation)))
        while self._idle and self.idle_pages * self.page_bytes > idle_bytes:
            self._evict(next(iter(self._idle)))

    def _evict(self, group: PageGroup) -> None:
        self._remove_from_idle(group)
        if self._index.get(group.digest) is group:  # a later copy may have taken its place
            del self._index[group.digest]
        self.give_back(group.pages)

    def _remove_from_idle(self, group: PageGroup) -> None:
        del self._idle[group]
        self.idle_pages -= len(group.pages)
        if group in self._on_probation:
            del self._on_probation[group]
            self._probation_pages -= len(group.pages)


class KVCache:
    """The decoder's keys and values, those of encoded sources, and a draft model's."""

    def __init__(self, backend: Backend, draft: Backend | None = None) -> None:
        self.draft = PagePool(draft.page_slots, draft.decoder_page_bytes) if draft else None
        self.long_after = backend.long_after
        self.decoder = PagePool(backend.page_slots, backend.decoder_page_bytes)
        self.sources = PagePool(backend.page_slots, backend.source_page_bytes)

    @property
    def bytes_in_use(self) -> int:
        pools = filter(None, (self.decoder, self.sources, self.draft))
        return sum(pool.pages_in_use * pool.page_bytes for pool in pools)

    @property
    def idle_bytes(self) -> int:
        return sum(pool.idle_pages * pool.page_bytes for pool in (self.decoder, self.sources))

    @contextmanager
    def withholding(self) -> Iterator[Withheld]:
        """Collect the pages planned meanwhile, and hide them until their step has written them."""
        with self.decoder.withholding() as prefixes, self.sources.withholding() as sources:
            yield prefixes, sources

    def publish(self, withheld: Withheld) -> None:
        self.decoder.publish(withheld[0])
        self.sources.publish(withheld[1])

    def evict_down_to(self, idle_bytes: int) -> None:
        """Evict idle pages. A model shares either sources or prefixes, so one pool has them all."""
        self.decoder.evict_down_to(idle_bytes)
        self.sources.evict_down_to(idle_bytes)
