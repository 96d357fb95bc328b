"""The blocks of a page that may hold prose.

markdown-it's list of tokens takes 2 kB for a table's cell, and its inline tokens more. So each
token is dropped as soon as it is read, and a block's inside is parsed only when its turn comes.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

from shiftright.documents.formats.document import Malformed
from shiftright.documents.formats.markdown.parser import MAX_NESTING, parser, with_bars_hidden
from shiftright.translation.cancellation import stop_if_cancelled
from shiftright.translation.passages import Range

_KEPT = ("inline", "html_block", "markup")
_MAY_HOLD_WORDS = re.compile(r"[^\W\d]|[&<]")  # most cells of a large table are numbers


class Block(NamedTuple):
    kind: str  # "html_block", "markup", or the token that opens prose, such as "heading_open"
    first_line: int  # from 0
    end_line: int
    content: str
    is_title: bool  # of the page
    is_quoted: bool
    is_term: bool  # a definition follows
    tags: Sequence[Range]  # in markup


def read_blocks(text: str, env: dict[str, Any]) -> Iterator[Block]:
    """Yield a page's blocks. `env` gets all its references before the first one comes."""
    hidden, bar = with_bars_hidden(text.replace("\0", "\ufffd"))
    blocks = _BlockReader(hidden, env, bar).read()
    while blocks:
        yield blocks.popleft()


class _BlockReader(StateBlock):
    """A rule fills a token in after pushing it, and a term shows only by what follows it.

    So a token is read when two more have come.
    """

    def __init__(self, text: str, env: dict[str, Any], bar: str) -> None:
        super().__init__(text, parser(), env, [])
        self._bar = bar
        self._recent = deque([Token("", "", 0)] * 4, maxlen=4)
        self._quotations = 0
        self._blocks: deque[Block] = deque()

    def read(self) -> deque[Block]:
        self.md.block.tokenize(self, 0, self.lineMax)
        for _ in range(2):
            self.push("end", "", 0)
        return self._blocks

    def push(self, ttype: str, tag: str, nesting: Literal[-1, 0, 1]) -> Token:
        stop_if_cancelled()
        super().push(ttype, tag, nesting)
        self._recent.append(pushed := self.tokens.pop())
        before, token, _, _ = self._recent
        is_number = before.type == "td_open" and not _MAY_HOLD_WORDS.search(token.content)
        if token.map and token.level >= MAX_NESTING - 1:
            raise Malformed(token.map[0] + 1, "is nested too deeply. Flatten it")
        if token.type.startswith("blockquote"):
            self._quotations += token.nesting
        elif token.type in _KEPT and token.map and token.content and not is_number:
            block = Block(
                before.type if token.type == "inline" else token.type,
                token.map[0],
                token.map[1],
                token.content.replace(self._bar, "|"),
                is_title=before.tag == "h1",
                is_quoted=self._quotations > 0,
                is_term=ttype == "definition",
                tags=token.meta.get("tags", ()),
            )
            self._blocks.append(block)
        return pushed
