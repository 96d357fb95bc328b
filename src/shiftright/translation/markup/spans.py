"""Finds the spans of a text that must come out exactly as they went in.

Each kind has one pattern, and at any place the first kind that matches counts. Every repeat is
bounded or begins only at the start of a word, so a search takes linear time.
"""

import html
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import regex

from shiftright.tokenization.scripts import LETTER
from shiftright.translation.markup.printf import CONVERSION, POSITION
from shiftright.translation.passages import (
    ANY_NUMBER,
    EMOJI,
    LINE_BREAK,
    OPEN_ENDED,
    Mark,
    Passage,
    PassagePart,
    Range,
    Role,
    marked,
)


class _SpanKind(NamedTuple):
    pattern: str
    role: Role = Role.WORD
    name: str = ""


_IN_URL = r"""[^\s<>"`()\[\]“”„«»。，、（）]"""
_URL_END = r"(?<![.,;:!?'’*])"  # those belong to the sentence
_IN_NAME = rf"(?:{LETTER}|[.-])"
_ALNUM = "[A-Za-z0-9]"
_ENDINGS = (
    r"(?:com?|org?|ac|gov|net?)\.[a-z]{2}|app|"
    "com|org|net|edu|gov|io|dev|info|uk|de|fr|eu|txt|mdx?|pdf|html?|s?css|[jt]sx?|json|ya?ml|toml|"
    "xml|csv|py|sh|exe|zip|gz|png|jpe?g|gif|svg|docx?|xlsx?|log|ini|cfg|conf"
)
_PER_CENT = rf"(?<=\d)%['-]?{LETTER}{{2}}|(?<=\d)%[^a-z]"  # as in 20%ige and 5%-Hürde
# As in dd/MM/yyyy and h:mm a. It needs a field that is no word or unit, as `a` and `mm` are.
_DATE_FIELD = r"(?:yy(?:yy)?|YY(?:YY)?|M{1,4}|Do|[dD]{1,4}|E{1,4}|HH?|hh?|mm|ss|SSS?)"
_PLAINLY_A_DATE = r"(?:yy(?:yy)?|YY(?:YY)?|MMMM?|(?i:hh?:mm|mm:ss|dd[./-]mm|mm[./-]dd))"
_DATE_GAP = r"(?:[-/.:,]? ?|'?T'?)"

_KINDS = {
    "template_statement": _SpanKind(
        r"\{%[^\n]{0,300}?%\}|\{\{[#/^][^{}\n]{0,200}\}\}|\{\{else\}\}", Role.BREAK
    ),
    "comment": _SpanKind(r"<!--[^\n]{0,500}?-->", Role.HIDDEN),
    "terminal_colour": _SpanKind(r"\x1b\[[\d;]{0,30}m", Role.HIDDEN),
    "tag": _SpanKind(
        r"<(?P<slash>/?)(?P<name>[A-Za-z0-9][\w:.-]{0,50})"
        r"""(?:[\s=](?:[^<>"\n]|"[^"\n]{0,2000}"){0,500})?/?>"""
    ),
    "server_side_code": _SpanKind(r"<[%?][^\n]{0,300}?[%?]>"),
    "chat_token": _SpanKind(r"<\|[^|\s]{1,40}\|>"),  # <|im_end|> would end the user's turn
    "code": _SpanKind(r"(?<!`)(?P<ticks>`{1,3})[^`\n](?:[^\n]{0,500}?[^`\n])??(?P=ticks)(?!`)"),
    "url": _SpanKind(
        rf"(?<!{_ALNUM})(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|www\.|mailto:)"
        rf"(?:{_IN_URL}|\({_IN_URL}{{0,200}}\)|\[{_IN_URL}{{0,200}}\])+{_URL_END}",
        name=OPEN_ENDED,
    ),
    "email": _SpanKind(
        rf"(?<!{LETTER}|[.+%-])(?:{LETTER}|[.+%-]){{1,64}}+@"
        rf"{LETTER}(?:{LETTER}|-){{0,63}}(?:\.(?:{LETTER}|-){{1,63}})+",
        name=OPEN_ENDED,
    ),
    "named_variable": _SpanKind(
        rf"%{POSITION}{CONVERSION}|%%|%[A-Z_]{{2,40}}%"
        r"|\$\([\w.~-]{1,80}\)|\[\[ ?[\w.-]{1,80} ?\]\]"
        r"|(?<!\d)%L?(?!0\d)\d\d?(?![\d.a-z])"  # but not the start of %04X
    ),
    "wiki_link": _SpanKind(r"\[\[[^\[\]\n]{1,200}\]\](?![(\[])"),
    # $1 may be a price, which loses less by staying than a variable does by changing.
    "argument": _SpanKind(r"(?<![\w$])\$[1-9](?![.,]?\d|\w|[ -](?:[mb]|tr)illion)\$?"),
    "shell_variable": _SpanKind(r"\$[A-Za-z_][A-Za-z_0-9]*\$?"),
    "positional_variable": _SpanKind(
        rf"(?!{_PER_CENT})%{CONVERSION}|\{{(?:[:!][^{{}}\s]{{1,20}})?\}}"
    ),
    "numbered_variable": _SpanKind(r"(?<!\d)%\d\d?(?!\d)"),
    "braces": _SpanKind(r"[$#%]?\{(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]{0,100}\}){0,200}\}){0,300}\}"),
    "entity": _SpanKind(r"&(?:[A-Za-z]\w{1,30}|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});"),
    "file_or_host": _SpanKind(
        rf"(?<!{_IN_NAME}){_IN_NAME}{{1,100}}\.(?:{_ENDINGS})(?!{LETTER})"
        rf"(?:/{_IN_URL}*{_URL_END})?"
    ),
    "dotfile": _SpanKind(rf"(?<![^\s(\"'“‘])\.[a-z]{_IN_NAME}{{0,100}}(?<![.-])"),
    "issue": _SpanKind(r"(?<![\w./-])[\w.-]{1,60}+/[\w.-]{1,100}+#\d+", name=OPEN_ENDED),
    "path": _SpanKind(
        rf"(?<![\w/])(?:~|\.{{1,2}})?(?:/{_IN_NAME}{{1,100}})+/?(?<!\.)"
        rf"|(?<!{LETTER})[A-Z]:\\(?:{_IN_NAME}|\\)*(?<!\.)"
    ),
    "date_pattern": _SpanKind(
        rf"(?<!{LETTER})(?=[yYMmdDEHh])(?:(?!Do ){_DATE_FIELD}{_DATE_GAP}){{0,6}}{_PLAINLY_A_DATE}"
        rf"(?:{_DATE_GAP}{_DATE_FIELD}){{0,8}}(?: ?(?:[aAzZ]|tt)$)?(?!{LETTER})"
    ),
    "identifier": _SpanKind(  # Markdown may escape its underscores
        rf"(?<!{LETTER}|\\)(?:\\?_){{0,2}}{_ALNUM}++(?:(?:\\?_){{1,2}}{_ALNUM}+)+(?:\(\))?"
        rf"|(?<!{LETTER})(?:\\?_){{2}}{_ALNUM}+(?:\\?_){{2}}"
        rf"|(?<!{LETTER}|\.)[A-Za-z][A-Za-z0-9_.]{{0,80}}+\(\)"
    ),
    "generic_type": _SpanKind(  # as in List[Response], but not file[s]
        rf"(?<!{LETTER})[A-Za-z]{{2,40}}+\[[A-Za-z]{{3}}(?:[\w.\[]|, ){{0,80}}+\]++"
    ),
    "option": _SpanKind(rf"(?<!{LETTER}|-)--[a-z][a-z0-9_-]+(?:=[!-~]*{_ALNUM})?", name=OPEN_ENDED),
    "mention": _SpanKind(
        rf"(?<!{LETTER})@[A-Za-z_]{LETTER}+(?:[/-]{_ALNUM}+){{0,9}}", name=OPEN_ENDED
    ),
    "hashtag": _SpanKind(rf"(?<![\w#&])#{LETTER}{{2,}}+(?!\ufe0f)"),  # or an issue, or a colour
    "symbol": _SpanKind(r"(?<![\w:]):[a-z_][a-z0-9_-]{0,60}[a-z0-9]\b:?"),  # :name, and :an-icon:
    "escaped_line_end": _SpanKind(r"\\[nrt]", Role.BREAK),
    "escaped_sign": _SpanKind(r"\\[^\w\s]|\\_", Role.ORNAMENT),
    "emoji": _SpanKind(
        r"[#*0-9]\ufe0f?\u20e3|(?![©®™‼⁉])[\p{Extended_Pictographic}\u2190-\u21ff\u2300-\u23ff"
        r"\u25a0-\u27bf\U0001f1e6-\U0001f1ff][\p{Extended_Pictographic}\p{Emoji_Modifier}"
        r"\U0001f1e6-\U0001f1ff\u200d\ufe0e\ufe0f\U000e0020-\U000e007f]*",
        Role.ORNAMENT,
        EMOJI,
    ),
}
# Most sentences have no span, and this tells so several times faster.
_MAY_HOLD_A_SPAN = regex.compile(
    r"[^\p{L}\p{M}\d\s,.;!?'\"“”„‘’‚«»–—…()-]|\.[a-z]|www\.|\(\)|--|[\u20e3\u2139]"
    r"|yy|YY|MM|dd-|-dd|mm-"
)
_COUNT = regex.compile(
    rf"%{POSITION}?['I]?(?:[hlzj]*[diu]|<PRI[diu]\w+>)|%\((?:n|num|count)\)s"
    r"|[$%]?\{\{? *(?:n|num|count|\w+, *number) *\}\}?"
)
_VARIABLE_KINDS = "_variable|braces|template_statement|server_side_code|symbol"
_URL_ESCAPE = regex.compile("%[0-9A-F]{2}")
_COLOUR_RESET = regex.compile(r"\x1b\[0*m")
_BLOCK_TAG = regex.compile("br|hr|p|div|li|ul|ol|t[dhr]|h[1-6]")
_TAG_START = regex.compile(r"<(/?)([\w:.-]{1,51})")
_IN_A_WORD = regex.compile(r"[\w\s'’\"“”„«»…–—-]")  # what an entity may stand for there


def with_spans(passage: Passage) -> list[PassagePart]:
    """Mark URLs, addresses, code, variables, tags and emoji."""
    text = " ".join(part for part in passage if isinstance(part, str))
    if not _MAY_HOLD_A_SPAN.search(text):
        return list(passage)
    return marked(passage, partial(_spans, tags=set(_TAG_START.findall(text.lower()))))


def variable_spans(text: str) -> list[Range]:
    """Find the variables that a program fills in, also within a tag, an address or code."""
    if not _MAY_HOLD_A_SPAN.search(text):
        return []
    text = _any_span("url").sub(lambda url: _URL_ESCAPE.sub("___", url[0]), text)
    return [match.span() for match in _any_span(_VARIABLE_KINDS).finditer(text)]


@cache
def _any_span(names: str = "") -> regex.Pattern[str]:
    """Compile one pattern for the kinds whose names match. It is slow, so it waits for a use."""
    kinds = (name for name in _KINDS if regex.search(names, name))
    return regex.compile("|".join(f"(?P<{name}>{_KINDS[name].pattern})" for name in kinds))


def _spans(text: str, tags: set[tuple[str, str]]) -> Iterator[tuple[int, int, Mark]]:
    are_colours_paired = text.count("\x1b[") == 2 * len(_COLOUR_RESET.findall(text))
    for match in _any_span().finditer(text):
        kind = str(match.lastgroup)
        role, name = _KINDS[kind].role, _KINDS[kind].name
        if kind == "tag":
            role, name = _tag_role(match, tags), match["name"].lower()
        elif kind == "entity" and (character := _character(match)):
            role, name = Role.CHARACTER, character
        elif kind == "terminal_colour" and are_colours_paired:
            role, name = Role.CLOSE if _COLOUR_RESET.match(match[0]) else Role.OPEN, kind
        elif match[0] == "\\n":
            name = LINE_BREAK
        keeps_order = kind == "positional_variable"
        example = ANY_NUMBER if _COUNT.fullmatch(match[0]) else None
        mark = Mark(match[0], role, name, is_markup=False, keeps_order=keeps_order, example=example)
        yield *match.span(), mark


def _tag_role(match: regex.Match[str], tags: set[tuple[str, str]]) -> Role:
    name = match["name"].lower()
    if _BLOCK_TAG.fullmatch(name):
        return Role.BREAK
    if {("", name), ("/", name)} <= tags and not match[0].endswith("/>"):
        return Role.CLOSE if match["slash"] else Role.OPEN
    return Role.WORD  # a lone <file>


def _character(match: regex.Match[str]) -> str | None:
    """Return an entity's character if it is in or next to a word, and else None."""
    character, text = html.unescape(match[0]), match.string
    neighbours = text[match.start() - 1 : match.start()], text[match.end() : match.end() + 1]
    if character.isspace():  # otherwise it only lays the text out
        return character if all(c.strip(" ;&<>") for c in neighbours) else None
    return character if "".join(neighbours).strip() and _IN_A_WORD.fullmatch(character) else None
