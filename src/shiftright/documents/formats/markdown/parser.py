"""CommonMark, with tables and the extensions that documentation sites use."""

import re
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from shiftright.documents.formats.markdown.block_rules import add_block_rules
from shiftright.documents.formats.markdown.inline_rules import add_inline_rules

MAX_NESTING = 100
_SPARE_CODES = range(0x10FFFF, 0xFFFF, -1)  # from the private ones down
_HOLDS_BAR = re.compile(r"\\\||(?<!`)(`+)(?!`)[^\n]{1,300}?(?<!`)\1(?!`)")


@cache
def parser() -> MarkdownIt:
    markdown = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING})
    markdown.enable(["table", "strikethrough"]).disable("text_join")
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]  # nothing is rendered
    add_block_rules(markdown)
    add_inline_rules(markdown)
    markdown.core.ruler.before("block", "hide_bars", _hide_bars)
    markdown.core.ruler.after("block", "show_bars", _show_bars)
    markdown.parse("*")  # builds the lists of rules, which threads then only read
    return markdown


def inline_tokens(content: str, env: dict[str, Any]) -> list[Token]:
    return parser().inline.parse(content, parser(), env, [])


def with_bars_hidden(text: str) -> tuple[str, str]:
    """Hide each | that ends no table cell, so that a cell's content is its source.

    Also return the character that hides them.
    """
    used = set(text)
    unused = next((chr(code) for code in _SPARE_CODES if chr(code) not in used), "\ufdd0")
    return _HOLDS_BAR.sub(lambda match: match[0].replace("|", unused), text), unused


def _hide_bars(state: StateCore) -> None:
    state.src, state.env["bar"] = with_bars_hidden(state.src)


def _show_bars(state: StateCore) -> None:
    for token in state.tokens:
        token.content = token.content.replace(state.env["bar"], "|")
