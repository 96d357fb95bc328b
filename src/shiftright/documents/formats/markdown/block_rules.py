"""markdown-it rules for the blocks that MkDocs, Docusaurus, Hugo and MDX add to CommonMark.

They render nothing. Each only says which lines are prose, and which are markers that stay.
"""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block

from shiftright.documents.formats.markdown import jsx

_LONGEST_BLOCK = 20_000  # characters of maths
_LONGEST_TITLE = 1000
_ADMONITION = re.compile(r'(?:!!!|\?\?\?\+?) *[\w-][\w -]*(?:"(?P<title>.*)")?\s*$')
_TAB = re.compile(r'===[!+]{0,2} +"(?P<title>.*)"\s*$')
_DIRECTIVE = re.compile(
    r":{2,}[\w-]+\[(?P<label>.*)\](?:\{.*\})?\s*$"
    r"|:{3,} *[\w-]+ +(?P<title>[^\s{=][^=]*?)(?: *\{.*\})?\s*$"
    r"|/{3,} *(?!html\b)[\w-]+ *\| *(?P<heading>\S.*?)\s*$"
    r"|:{3,}|/{3,}(?: *[\w-]+.*)?\s*$|::[\w-]+(?:\{.*\})?\s*$"
)
_HAS_OPTIONS = re.compile(r":{3,} +[\w.]+\s*$|/{3,} *\w")  # as mkdocstrings has, indented below
_OPTION = re.compile(r":?[a-z_]+:")
_FOOTNOTE = re.compile(r"\[\^[^\]]+\]:\s*")
_DEFINITION = re.compile(r":[ \t]+(?=\S)")
_MARKER_LINE = re.compile(
    r"\*\[[^\]]+\]:"  # an abbreviation
    r"|;*-+8<-+ +\S|<<< +\S|!include\b"  # another file's content
    r"|(?:\[TOC\]|\[\[_?(?:toc|TOC)_?\]\])\s*$"
    r"|:[\w-]+:(?: +[^\sA-Z]\S*)?\s*$"  # a directive's option
)
_REFERENCE = re.compile(r"""\[[^\]]+\]:\s+\S*[/#.]\S*(?:\s+["'(].*["')])?\s*$""")
_FENCES = re.compile(r"\$\$|\\{1,2}\[(?=\s*$)|\\begin\{[\w*]+\}|-+8<-+(?=\s*$)")
_HOLDS_MARKDOWN = re.compile(r"<(?:[A-Z][a-z]|>|[^<>]*\smarkdown\b|[^<>]*=\{)|</(?:[A-Z][a-z]|>)")
_RAW = re.compile(r"<(?:[!?]|(?:pre|script|style|textarea)\b)")
_VARIABLE = re.compile(r"\{\{? *[\w.]+ *\}?\}\s*$")

_BlockRule = Callable[[StateBlock, int, int, bool], bool]


def add_block_rules(parser: MarkdownIt) -> None:
    rules: list[_BlockRule] = [
        _titled,
        _directive,
        _footnote_or_definition,
        _fenced,
        _markers,
        _markup,
    ]
    interrupted = ["paragraph", "reference", "blockquote", "list"]
    for rule in rules:
        parser.block.ruler.before("table", rule.__name__, _unless_code(rule), {"alt": interrupted})
    parser.block.ruler.before("table", "module_code", _module_code)
    parser.block.ruler.at("html_block", _html_block, {"alt": interrupted[:3]})
    parser.block.ruler.after("reference", "late_reference", _reference, {"alt": ["paragraph"]})


def _unless_code(rule: _BlockRule) -> _BlockRule:
    return lambda state, line, end, silent: (
        not state.is_code_block(line) and rule(state, line, end, silent)
    )


def _titled(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Parse `!!! note "Title"` or `=== "Tab"`, above an indented body."""
    match = _ADMONITION.match(text := _text(state, line)) or _TAB.match(text)
    if match and not silent:
        _push_title(state, line, match["title"], "tab" if match.re is _TAB else "title")
        _read_body(state, line + 1, end, state.sCount[line] + 4)
    return bool(match)


def _directive(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Parse `:::tip Title` or `/// note | Title`, or the line that closes one."""
    text = _text(state, line)
    match = _DIRECTIVE.match(text) if len(text) <= _LONGEST_TITLE else None
    if match and not silent:
        _push_title(state, line, match["label"] or match["title"] or match["heading"])
        following = min(state.skipEmptyLines(line + 1), end - 1)
        if _HAS_OPTIONS.match(text) and _OPTION.match(_text(state, following)):
            state.line = _end_of_indent(state, line + 1, end, state.sCount[line] + 1)
        elif text.strip(":/") and (indent := state.sCount[following]) > state.sCount[line]:
            _read_body(state, line + 1, end, indent)
        else:
            state.line = line + 1
    return bool(match)


def _footnote_or_definition(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Parse a marker, the text beside it, and the indented lines below."""
    match = _FOOTNOTE.match(text := _text(state, line)) or _DEFINITION.match(text)
    if not match or silent:
        return bool(match)
    marker, below = state.sCount[line], state.skipEmptyLines(line + 1)
    is_indented = below < end and state.sCount[below] > marker
    indent = min(state.sCount[below], marker + 4) if is_indented else marker + 4
    state.push("definition" if text[0] == ":" else "footnote", "", 0).map = [line, line + 1]
    saved = state.bMarks[line], state.tShift[line], state.sCount[line]
    state.bMarks[line] += state.tShift[line] + match.end()
    state.tShift[line], state.sCount[line] = 0, indent
    _read_body(state, line, end, indent, is_lazy=True)
    state.bMarks[line], state.tShift[line], state.sCount[line] = saved
    state.line = max(state.line, line + 1)
    return True


def _fenced(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Skip maths, or a list of files to include. It may hold blank lines."""
    start = state.bMarks[line] + state.tShift[line]
    if not (opening := _FENCES.match(_text(state, line))):
        return False
    closing = opening[0].replace("[", "]").replace("\\begin", "\\end")
    found = state.src.find(closing, start + opening.end(), start + _LONGEST_BLOCK)
    last = line + state.src.count("\n", start, max(found, start))
    rest = state.src[found + len(closing) : state.eMarks[min(last, end - 1)]]
    if found < 0 or last >= end or any(map(str.isalpha, re.sub(r"\{.*\}", "", rest))):
        return False
    if not silent:
        state.line = last + 1
    return True


def _markers(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    match = _MARKER_LINE.match(_text(state, line))
    if match and not silent:
        state.line = line + 1
    return bool(match)


def _markup(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """Parse lines of only shortcodes, expressions, or tags that have Markdown between them."""
    text, start = _text(state, line), state.bMarks[line] + state.tShift[line]
    if not (text.startswith("{") or _holds_markdown(state, text)) or _RAW.match(text):
        return False
    match = jsx.MARKUP_LINE.match(state.src, start, state.eMarks[end - 1])
    if match is None or (silent and _VARIABLE.match(text)):  # a wrapped sentence may have one
        return False
    if not silent:
        after = line + match[0].count("\n") + 1
        token = state.push("markup", "", 0)
        token.map, token.content = [line, after], match[0]
        token.meta["tags"] = [(a - start, b - start) for a, b in match.spans("tag")]
        state.line, below = after, state.skipEmptyLines(after)
        is_jsx = match["tag"] and (state.env.get("is_mdx") or "markdown" not in text)
        if is_jsx and below < end and state.sCount[below] > state.sCount[line]:
            _read_body(state, after, end, state.sCount[below])  # in MDX, indented text is no code
    return True


def _html_block(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    text = _text(state, line)
    is_raw = _RAW.match(text) or not _holds_markdown(state, text)
    return bool(is_raw) and html_block(state, line, end, silent)


def _holds_markdown(state: StateBlock, text: str) -> bool:
    if text.startswith("</") and state.env.get("has_markdown_in_html"):
        return True
    return text.startswith("<") and bool(state.env.get("is_mdx") or _HOLDS_MARKDOWN.match(text))


def _module_code(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    start = state.bMarks[line]
    if state.level or state.tShift[line] or not jsx.MODULE_CODE.match(state.src, start):
        return False
    state.line, depth = line, 0
    while state.line < end and (depth > 0 or not state.isEmpty(state.line)):
        text = _text(state, state.line)
        depth += sum(map(text.count, "{([")) - sum(map(text.count, "})]"))
        state.line += 1
    return True


def _reference(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """End a paragraph at a link's definition right below it, as Python-Markdown does."""
    return silent and bool(_REFERENCE.match(_text(state, line)))


def _text(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]


def _push_title(state: StateBlock, line: int, title: str | None, kind: str = "title") -> None:
    if title and title.strip():
        state.push(kind, "", 0)
        token = state.push("inline", "", 0)
        token.content, token.map, token.children = title.strip(), [line, line + 1], []


def _end_of_indent(state: StateBlock, line: int, end: int, indent: int) -> int:
    while line < end and (state.isEmpty(line) or state.sCount[line] >= indent):
        line += 1
    return line


def _read_body(state: StateBlock, line: int, end: int, indent: int, is_lazy: bool = False) -> None:
    """Parse the blocks indented this far. In a lazy body, a paragraph may go on further left."""
    outer = state.blkIndent, state.lineMax
    end = end if is_lazy else _end_of_indent(state, line, end, indent)
    state.push("body_open", "", 1).map = [line, end]
    state.blkIndent, state.lineMax, state.line = indent, end, line
    state.md.block.tokenize(state, line, end)
    state.blkIndent, state.lineMax = outer
    state.line = min(state.line, end)
    state.push("body_close", "", -1)
