"""Patterns for what MDX and template languages put into Markdown: expressions and tags."""

import regex

from shiftright.documents.formats.sites import without_fenced_code

_MAX_DEPTH = 8  # braces within braces. The bound keeps a search for an unclosed one short.
_QUOTED = r"""/\*(?:[^*]|\*(?!/)){0,5000}+\*/|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`[^`]*+`"""


def _braces(depth: int) -> str:
    inner = f"|{_braces(depth - 1)}" if depth > 1 else ""
    return rf"""\{{(?:[^{{}}"'`/]++|{_QUOTED}|["'`/]{inner})*+\}}"""


_DEFINITIONS = rf"(?(DEFINE)(?P<braces>{_braces(_MAX_DEPTH)}))"
_TAG = r"""</?(?:[A-Za-z][\w.:-]*+(?:\s(?:[^<>{}"']++|"[^"]*+"|'[^']*+'|(?&braces))*+)?+)?/?>"""
_COMMENT = r"<!--(?:[^-]|-(?!->)){0,20000}+-->"
# Shortcodes of Hugo and tags of Liquid whose content is not prose.
_CODE = r"(?P<code>highlight|code|katex|math|latex|mermaid|plantuml|goat|chart|comment)\b"
_CODE_SHORTCODE = (
    rf"\{{\{{[<%]\s*{_CODE}[^\n]{{0,200}}?(?<!/\s*)[>%]\}}\}}[\s\S]{{0,10000}}?"
    r"\{\{[<%]\s*/\s*(?P=code)\s*[>%]\}\}"
    rf"|\{{%-?\s*{_CODE}[^\n]{{0,200}}?%\}}[\s\S]{{0,10000}}?\{{%-?\s*end(?P=code)\s*-?%\}}"
)

# An ICU message has branches to translate.
_EXPRESSION = rf"{_CODE_SHORTCODE}|(?!\{{\s*[\w.]+\s*,\s*(?:select|plural))(?&braces)"
EXPRESSION = regex.compile(_DEFINITIONS + f"(?:{_EXPRESSION})")
TAG = regex.compile(_DEFINITIONS + _TAG)
# One or more of these, up to the end of a line.
MARKUP_LINE = regex.compile(
    _DEFINITIONS + rf"(?:(?:(?P<tag>{_TAG})|{_COMMENT}|{_EXPRESSION})[ \t]*+){{1,50}}+(?=\n|\Z)"
)
MODULE_CODE = regex.compile(
    r"""import\s+(?:[\w$*{][^"'`;]{0,2000}?\bfrom\s*)?["'][^"'\n]+["'];?[ \t]*(?://.*)?$"""
    r"|export\s+(?:(?:const|let|var)\s+[^=\n]+=|(?:async\s+)?function\b|class\s+\w+.*\{|[{*]"
    r"|default\s+(?:function\b|class\b|[({<]|\w+;?$))",
    regex.MULTILINE,
)
_COMPONENT = regex.compile(r"^[ \t]*<[A-Z][a-z][\w.]*(?:\s|/?>)", regex.MULTILINE)
_MODULE_LINE = regex.compile(r"^(?:import|export)\s", regex.MULTILINE)


def is_mdx(text: str) -> bool:
    """Whether a page uses MDX's syntax. Docusaurus reads .md files as MDX too."""
    text = without_fenced_code(text)
    starts = (line.start() for line in _MODULE_LINE.finditer(text))
    return bool(_COMPONENT.search(text)) or any(MODULE_CODE.match(text, at) for at in starts)
