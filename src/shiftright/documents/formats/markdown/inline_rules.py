"""markdown-it rules that remember how each inline token was spelled, and know common extensions."""

import re
from collections.abc import Callable
from functools import lru_cache, partial

from markdown_it import MarkdownIt, rules_inline
from markdown_it.common.utils import normalizeReference
from markdown_it.rules_inline import StateInline

from shiftright.documents.formats.markdown import jsx
from shiftright.translation.cancellation import stop_if_cancelled
from shiftright.translation.markup import icu
from shiftright.translation.passages import Role

_KINDS = {
    "alert": (r"\[![A-Za-z]{1,20}\][+-]?|\A\[[ xX]\](?= )", Role.BREAK),  # or a task's box
    "footnote": (r"\[\^[^\]\s]{1,80}\]", Role.HIDDEN),
    "wiki_link": (r"!?\[\[[^\]\n]{1,200}\]\]", Role.WORD),
    "maths": (
        r"\$\$[^$]{1,5000}\$\$|\$(?![\s\d])[^$\n]{1,200}(?<!\s)\$(?!\d)"
        r"|\$\d[^$\s]{0,40}\$(?!\d)|\\{1,2}\([^\n]{1,500}?\\{1,2}\)",
        Role.WORD,
    ),
    "keys": (r"(?<![\w+])\+\+[^\s+][^\n]{0,80}?\+\+", Role.WORD),
    "icon": (r"(?<![\w:]):[\w+-]{1,80}:(?!\w)", Role.ORNAMENT),
}
_EXTENSION = re.compile("|".join(f"(?P<{name}>{kind[0]})" for name, kind in _KINDS.items()))
_PAIR = re.compile(r"(==|\^\^)(?=[^\s=])[^\n]{1,500}?(?<=\S)\1|([~^])(?<!~~)[^\s~^\[]{1,40}\2(?!~)")
_ATTRIBUTES = re.compile(r"\{:|\{\s*(?:[.#][\w-]|[\w-]+=)|\{ [\w-]+ \}|\{/\*")  # or a comment
_TEMPLATED_TARGET = re.compile(r"\((?=[^\n)]{0,300}\{[{%])(?:[^()\n]|\([^()\n]*\)){1,500}\)")
_REFERENCE = re.compile(r"(\s?)\[(?!\^)([^\[\]]{0,200})\]")
_NAME = re.compile(r"[A-Z][\w.-]{0,60}|\w+[._-][\w.-]{1,60}")

_InlineRule = Callable[[StateInline, bool], bool]


def add_inline_rules(parser: MarkdownIt) -> None:
    rules: dict[str, _InlineRule] = {
        "backticks": rules_inline.backtick,
        "link": rules_inline.link,
        "image": rules_inline.image,
        "autolink": rules_inline.autolink,
    }
    for name, rule in rules.items():
        parser.inline.ruler.at(name, partial(_recording, rule))
    parser.inline.ruler.before("text", "extension", _extension)
    parser.inline.ruler.before("text", "expression", _expression)
    parser.inline.ruler.before("text", "pair", _pair)
    parser.inline.ruler.before("link", "templated_link", _templated_link)
    parser.inline.ruler.after("image", "loose_reference", _loose_reference)
    parser.inline.ruler.after("html_inline", "jsx_tag", _jsx_tag)


def _recording(rule: _InlineRule, state: StateInline, silent: bool) -> bool:
    start, count = state.pos, len(state.tokens)
    if not rule(state, silent):
        return False
    if not silent and len(state.tokens) > count:
        source, last = state.src[start : state.pos], state.tokens[-1]
        if rule is rules_inline.link:
            label_end = state.md.helpers.parseLinkLabel(state, start, True) - start
            source = _link_end(source[1:label_end], source[label_end:])
        elif rule is rules_inline.image:
            last.meta["label_end"] = state.md.helpers.parseLinkLabel(state, start + 1) - start
        elif rule is rules_inline.autolink:
            del state.tokens[-3:-1]
            last.type, last.nesting = "autolink", 0
        last.meta["source"] = source
    return True


def _link_end(label: str, source: str) -> str:
    """Return a link's ending, with the reference's name spelled out if the text was that name."""
    return f"][{' '.join(label.split())}]" if source in ("]", "][]") else source


def _push(state: StateInline, end: int, role: Role, silent: bool = False) -> bool:
    if not silent:
        state.push("extension", "", 0).meta = {"source": state.src[state.pos : end], "role": role}
    state.pos = end
    return True


def _extension(state: StateInline, silent: bool) -> bool:
    stop_if_cancelled()  # this rule is the first at every position
    match = _EXTENSION.match(state.src, state.pos, state.posMax)
    if match is None or silent:  # silent: the parser is looking for the end of a link's text
        return False
    return _push(state, match.end(), _KINDS[str(match.lastgroup)][1])


def _expression(state: StateInline, silent: bool) -> bool:
    """Parse a template's or MDX's code, or the attributes of what stands before it."""
    if state.src[state.pos] != "{" or _holds_icu_message(state.src):
        return False
    if not (match := jsx.EXPRESSION.match(state.src, state.pos, state.posMax)):
        return False
    is_statement = match[0].startswith("{%") and not match["code"]
    role = Role.HIDDEN if _ATTRIBUTES.match(match[0]) else Role.BREAK if is_statement else Role.WORD
    return _push(state, match.end(), role, silent)


@lru_cache(1)
def _holds_icu_message(paragraph: str) -> bool:
    """Whether the paragraph's braces hold words to translate."""
    return bool(icu.spans_of_choices(paragraph))


def _jsx_tag(state: StateInline, silent: bool) -> bool:
    match = state.src[state.pos] == "<" and jsx.TAG.match(state.src, state.pos, state.posMax)
    if not (match and (state.env.get("is_mdx") or "={" in match[0])):
        return False
    if not silent:
        state.push("html_inline", "", 0).content = match[0]
    state.pos = match.end()
    return True


def _pair(state: StateInline, silent: bool) -> bool:
    """Parse ==marked==, ^^inserted^^, H~2~O and x^2^."""
    match = _PAIR.match(state.src, state.pos, state.posMax)
    if match is None or silent:
        return False
    sign = match[1] or match[2]
    state.push("pair_open", "", 1).markup = sign
    _read_inside(state, state.pos + len(sign), match.end() - len(sign))
    state.push("pair_close", "", -1).markup = sign
    state.pos = match.end()
    return True


def _templated_link(state: StateInline, silent: bool) -> bool:
    """Parse a link whose target has spaces, such as `({{< ref "a.md" >}})`."""
    if silent or (label_end := _label_end(state)) < 0:
        return False
    target = _TEMPLATED_TARGET.match(state.src, label_end + 1, state.posMax)
    return bool(target and _push_link(state, label_end, f"]{target[0]}", target.end()))


def _loose_reference(state: StateInline, silent: bool) -> bool:
    """Parse Python-Markdown's references: a space before the name, or a name from elsewhere."""
    if silent or (label_end := _label_end(state)) < 0:
        return False
    label, defined = state.src[state.pos : label_end].partition("[")[2], state.env.get("references")
    name = _REFERENCE.match(state.src, label_end + 1, state.posMax)
    is_name = (
        name and defined and (normalizeReference(name[2]) in defined or _NAME.fullmatch(name[2]))
    )
    if name and (is_name or not name[1]):
        return _push_link(state, label_end, _link_end(label, f"][{name[2]}]"), name.end())
    if normalizeReference(label) in (defined or ()):  # before a footnote, CommonMark sees no link
        return _push_link(state, label_end, _link_end(label, "]"), label_end + 1)
    # On a page that uses references, a name in brackets may be one.
    may_be_link = defined and _NAME.fullmatch(label)
    return bool(may_be_link) and _push(state, label_end + 1, Role.WORD)


def _label_end(state: StateInline) -> int:
    """Return the end of the label of the link or image that starts here, or -1."""
    start = state.pos + 1 if state.src.startswith("![", state.pos) else state.pos
    return state.md.helpers.parseLinkLabel(state, start, False) if state.src[start] == "[" else -1


def _push_link(state: StateInline, label_end: int, ending: str, end: int) -> bool:
    start = state.pos
    if state.src[start] == "!":
        meta = {"source": state.src[start:end], "label_end": label_end - start}
        state.push("image", "", 0).meta = meta
    else:
        state.push("link_open", "", 1)
        _read_inside(state, start + 1, label_end)
        state.push("link_close", "", -1).meta["source"] = ending
    state.pos = end
    return True


def _read_inside(state: StateInline, start: int, end: int) -> None:
    outer_end, state.pos, state.posMax = state.posMax, start, end
    state.md.inline.tokenize(state)
    state.posMax = outer_end
