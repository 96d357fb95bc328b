"""The inside of a Markdown paragraph: from tokens to a passage, and from a passage to Markdown."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from shiftright.documents import html
from shiftright.translation.marks import Mark, Passage, Role, tidied

MAX_NESTING = 100

# Common extensions, which the parser would take for text.
_EXTENSIONS = {
    Role.BREAK: r"\[\^[^\]\s]{1,80}\]:|\[![A-Za-z]{1,20}\]|\$\$[^$]{1,5000}\$\$|\{#[\w-]{1,80}\}"
    r"|(?<![^\n])(?::::+|!!!)[^\n]*",
    Role.HIDDEN: r"\[\^[^\]\s]{1,80}\]",
    Role.WORD: r"\[\[[^\]\n]{1,200}\]\]|\{\{[^\n]{1,300}?\}\}"
    r"|\$(?![\s\d])[^$\n]{1,200}(?<!\s)\$(?!\d)",
}
_EXTENSION = re.compile("|".join(f"(?P<{role.name}>{p})" for role, p in _EXTENSIONS.items()))
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)")
_NOT_TRANSLATED = re.compile(r"""translate\s*=\s*["']?no|notranslate""", re.IGNORECASE)
_SPECIAL = re.compile(
    r"[\\`]|(?<!\s)[*~]|[*~](?!\s)|(?<![^\W_])_|_(?![^\W_])|<(?!\s)|&(?=#?\w+;)|[\[\]]"
)
_BLOCK_START = re.compile(r"^(\d{1,9}(?=[.)](?:\s|$))|(?=[-+*]\s|#{1,6}\s|>|[-=]+$))")
_WRAP_POINT = re.compile(r"(?<=\S)(?= [^\W\d_])")
_EMPHASIS = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "s"}
_NEWLINE = Mark("\n", Role.BREAK)
_Rule = Callable[[StateInline, bool], bool]


def new_parser() -> MarkdownIt:
    """CommonMark with tables and strikethrough, whose tokens remember how they were spelled."""
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING})
    parser.enable(["table", "strikethrough"]).disable("text_join")
    rules: dict[str, _Rule] = {
        "backticks": rules_inline.backtick,
        "link": rules_inline.link,
        "image": rules_inline.image,
        "autolink": rules_inline.autolink,
    }
    for name, rule in rules.items():
        parser.inline.ruler.at(name, partial(_recording, rule))
    parser.inline.ruler.before("text", "extension", _extension)
    return parser


def _recording(rule: _Rule, state: StateInline, silent: bool) -> bool:
    start, count = state.pos, len(state.tokens)
    if not rule(state, silent):
        return False
    if not silent and len(state.tokens) > count:
        source, last = state.src[start : state.pos], state.tokens[-1]
        if rule is rules_inline.link:
            label_end = state.md.helpers.parseLinkLabel(state, start, True) - start
            label, source = source[1:label_end], source[label_end:]
            if source in ("]", "][]"):  # the text was the reference's name, and it will change
                source = f"][{label}]"
        elif rule is rules_inline.autolink:
            del state.tokens[-3:-1]
            last.type, last.nesting = "autolink", 0
        last.meta["source"] = source
    return True


def _extension(state: StateInline, silent: bool) -> bool:
    match = _EXTENSION.match(state.src, state.pos, state.posMax)
    if match is None or silent:  # silent: the parser is looking for the end of a link's text
        return False
    state.push("extension", "", 0).meta = {"source": match[0], "role": Role[str(match.lastgroup)]}
    state.pos = match.end()
    return True


def passage_of(tokens: Sequence[Token]) -> Passage:
    parts = list(_with_kept_elements_whole([_part(token) for token in tokens]))
    for index, part in enumerate(parts):
        if part == "\n":  # hard-wrapped lines are one, but an extension's line is its own
            before, after = parts[max(index - 1, 0)], parts[min(index + 1, len(parts) - 1)]
            is_kept = _is_break(after) or (_is_break(before) and not _raw(before).endswith("]:"))
            parts[index] = _NEWLINE if is_kept else " "
    return tidied(parts)


def _part(token: Token) -> str | Mark:
    match token.type:
        case "text":
            return token.content
        case "softbreak":
            return "\n"
        case "hardbreak":
            return Mark("  \n", Role.BREAK)
        case "text_special":  # an entity or an escape
            is_plain = not token.content.isascii() or token.content in "&'\""
            is_escape = token.info == "escape"
            return token.markup if is_escape or not is_plain else token.content
        case "html_inline":
            return _tag(token.content)
        case "link_open":
            return Mark("[", Role.OPEN, "link")
        case "link_close":
            return Mark(token.meta["source"], Role.CLOSE, "link")
        case "image":
            return Mark(token.meta["source"], Role.ORNAMENT)
    if token.nesting:
        return Mark(token.markup, Role.OPEN if token.nesting > 0 else Role.CLOSE, token.markup)
    return Mark(token.meta["source"], token.meta.get("role", Role.WORD))


def _tag(source: str) -> Mark:
    match = _TAG.match(source)
    if match is None:
        return Mark(source, Role.HIDDEN)
    name = match[2].lower()
    if name not in html.INLINE:
        return Mark(source, Role.BREAK, name)
    if name in html.VOID or source.endswith("/>"):
        return Mark(source, Role.ORNAMENT)
    return Mark(source, Role.CLOSE if match[1] else Role.OPEN, name)


def _with_kept_elements_whole(parts: list[str | Mark]) -> Iterator[str | Mark]:
    """`<kbd>Ctrl</kbd>` becomes one mark."""
    kept: list[str | Mark] = []
    name, depth = "", 0
    for part in parts:
        is_tag = isinstance(part, Mark) and part.name and part.raw.startswith("<")
        if is_tag and isinstance(part, Mark) and part.name == (name if depth else part.name):
            if part.raw.startswith("</"):
                depth = max(depth - 1, 0)
            elif depth or html.is_untranslated(part.name, {}) or _NOT_TRANSLATED.search(part.raw):
                name, depth = part.name, depth + 1
        if depth or kept:
            kept.append(part)
        else:
            yield part
        if kept and not depth:
            yield Mark("".join(map(_raw, kept)))
            kept = []
    yield from kept


def written(
    parser: MarkdownIt,
    passage: Passage,
    line_break: str = "\n",
    width: int | None = None,
    in_table: bool = False,
) -> str:
    text = _wrapped(passage, width)
    if meant := [_as_html(part) for part in passage if _as_html(part) != part]:
        # Whether * is emphasis depends on its neighbours, which are new. HTML always works.
        tokens = parser.parseInline(text)[0].children or []
        read = [
            _as_html(_part(token))
            for token in tokens
            if token.markup in _EMPHASIS and token.nesting
        ]
        if read != meant:
            text = _wrapped([_as_html(part) for part in passage], width)
    if in_table:
        return text.replace("|", "\\|")
    if passage and isinstance(passage[0], str) and (start := _BLOCK_START.match(text)):
        text = f"{start[1]}\\{text[start.end() :]}"  # "1. Mai" would start a list
    return text.replace("\n", line_break)


def _as_html(part: str | Mark) -> str | Mark:
    if isinstance(part, str) or part.role not in (Role.OPEN, Role.CLOSE):
        return part
    tag = _EMPHASIS.get(part.raw)
    return Mark(f"<{'/' * (part.role is Role.CLOSE)}{tag}>") if tag else part


def _wrapped(passage: Passage, width: int | None) -> str:
    """Lines break only before a letter, so that none starts a block of another kind."""
    text, column = "", 0
    for part in passage:
        is_text = isinstance(part, str) or part.role is Role.TERM
        pieces = _WRAP_POINT.split(_escaped(_raw(part))) if is_text else [_raw(part)]
        for index, piece in enumerate(pieces):
            if width and index and column + len(piece) > width:
                piece = f"\n{piece[1:]}"
            text += piece
            column = len(piece) - piece.rfind("\n") - 1 if "\n" in piece else column + len(piece)
    return text


def _escaped(text: str) -> str:
    task = re.match(r"\[[ xX]\] ", text)
    start = task.end() if task else 0
    return text[:start] + _SPECIAL.sub(r"\\\g<0>", text[start:])


def _raw(part: str | Mark) -> str:
    return part if isinstance(part, str) else part.raw


def _is_break(part: str | Mark) -> bool:
    return isinstance(part, Mark) and part.role is Role.BREAK
