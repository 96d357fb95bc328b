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
# block is on probation until it has proved its worth, and only so many such tokens stay idle.
_PROBATION_TOKENS = 2048
_PROBATION_BLOCKS = 3  # however long, so that a window of speech is still there to time its words


def digest(before: bytes, tokens: Sequence[int]) -> bytes:
    """Names the tokens together with all that came before them."""
    return hashlib.sha256(before + array("I", tokens).tobytes()).digest()


@dataclass(eq=False, slots=True)
class Block:
    """Pages that are shared and evicted together: one full page of a prefix, or a whole source."""

    digest: bytes
    pages: list[int]
    parent: "Block | None"  # the block that its first slot links to
    users: int = 1
    is_on_probation: bool = True

    def end_probation(self) -> None:
        for block in self.lineage():
            block.is_on_probation = False

    def lineage(self) -> Iterator["Block"]:
        block: Block | None = self
        while block:
            yield block
            block = block.parent


Withheld = tuple[list[Block], list[Block]]  # a step's new prefixes and sources


class PagePool:
    """A page is named by its first slot. The lowest free one goes first, to keep memory small."""

    def __init__(self, page_slots: int, page_bytes: int) -> None:
        self.page_slots = page_slots
        self.page_bytes = page_bytes
        self.idle_pages = 0
        self._count = 0
        self._free: list[int] = []
        self._index: dict[bytes, Block] = {}
        self._idle: OrderedDict[Block, None] = OrderedDict()  # least recently used first
        self._on_probation: OrderedDict[Block, None] = OrderedDict()  # those of the idle ones
        self._probation_pages = 0
        self._new_blocks: list[Block] | None = None  # only while they are being withheld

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

    def share(self, digest: bytes, pages: list[int], parent: Block | None = None) -> Block:
        """Lets others find these pages. Their owner is the block's first user."""
        block = self._index[digest] = Block(digest, pages, parent)
        if self._new_blocks is not None:
            self._new_blocks.append(block)
        return block

    @contextmanager
    def withholding(self) -> Iterator[list[Block]]:
        """What is shared in the block can be found there, and then not until it is published."""
        withheld = self._new_blocks = list[Block]()
        yield withheld
        self._new_blocks = None
        for block in withheld:
            self._index.pop(block.digest, None)

    def publish(self, withheld: Iterable[Block]) -> None:
        self._index.update((block.digest, block) for block in withheld)

    def find(self, digest: bytes) -> Block | None:
        return self._index.get(digest)

    def acquire(self, last: Block) -> None:
        for block in last.lineage():
            if not block.users:
                self._remove_from_idle(block)
            block.users += 1

    def release(self, last: Block) -> None:
        """A block goes idle before its parent does, so it is also evicted first."""
        for block in last.lineage():
            block.users -= 1
            if not block.users:
                self._idle[block] = None
                self.idle_pages += len(block.pages)
                if block.is_on_probation:
                    self._on_probation[block] = None
                    self._probation_pages += len(block.pages)

    def evict_down_to(self, idle_bytes: int) -> None:
        probation_pages = _PROBATION_TOKENS // self.page_slots
        while (
            self._probation_pages > probation_pages and len(self._on_probation) > _PROBATION_BLOCKS
        ):
            self._evict(next(iter(self._on_probation)))
        while self._idle and self.idle_pages * self.page_bytes > idle_bytes:
            self._evict(next(iter(self._idle)))

    def _evict(self, block: Block) -> None:
        self._remove_from_idle(block)
        if self._index.get(block.digest) is block:  # a later copy may have taken its place
            del self._index[block.digest]
        self.give_back(block.pages)

    def _remove_from_idle(self, block: Block) -> None:
        del self._idle[block]
        self.idle_pages -= len(block.pages)
        if block in self._on_probation:
            del self._on_probation[block]
            self._probation_pages -= len(block.pages)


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
        """For planning a step whose pages will stay unwritten while other steps run."""
        with self.decoder.withholding() as prefixes, self.sources.withholding() as sources:
            yield prefixes, sources

    def publish(self, withheld: Withheld) -> None:
        self.decoder.publish(withheld[0])
        self.sources.publish(withheld[1])

    def evict_down_to(self, idle_bytes: int) -> None:
        """A model shares either its sources or its prefixes, so one pool has all idle pages."""
        self.decoder.evict_down_to(idle_bytes)
        self.sources.evict_down_to(idle_bytes)
