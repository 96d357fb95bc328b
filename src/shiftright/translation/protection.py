"""Finds the spans of a text that must come out exactly as they went in."""

import re
import unicodedata
from collections.abc import Callable, Iterator

from shiftright.translation.marks import LETTER, UNSPACED, Mark, Role

_EMOJI = "\u2190-\u21ff\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
_EMOJI_JOINERS = "\u200d\u20e3\ufe0e\ufe0f\U000e0020-\U000e007f"
_IN_URL = r"""[^\s<>"`()\[\]“”„«»。，、（）]"""
_URL_BRACKETS = rf"\({_IN_URL}{{0,200}}\)|\[{_IN_URL}{{0,200}}\]"
_ENDINGS = (
    "com|org|net|edu|gov|io|dev|info|uk|de|fr|eu|txt|md|pdf|html?|css|js|ts|json|ya?ml|toml|xml|"
    "csv|py|sh|exe|zip|gz|png|jpe?g|gif|svg|docx?|xlsx?|log|ini|cfg|conf"
)
_NAME = "[A-Za-z0-9]"

# Every repeat is bounded or starts only at the start of a word, so that a search takes linear time.
_KINDS = {
    "control": r"\{%[^\n]{0,300}?%\}|\{\{[#/^][^{}\n]{0,200}\}\}|\{\{else\}\}",
    "comment": r"<!--[^\n]{0,500}?-->|\x1b\[[\d;]{0,30}m",  # and a terminal's colour codes
    "tag": r"<(?P<slash>/?)(?P<name>[A-Za-z0-9][\w:.-]{0,50})"
    r"""(?:[\s=](?:[^<>"\n]|"[^"\n]{0,2000}"){0,500})?/?>""",
    "positional": r"%[-+#0]{0,3}(?:\d{1,3}|\*)?(?:\.(?:\d{1,3}|\*))?"
    r"[hlztjL]{0,2}[sdifuxXeEgGcprvq@]"
    r"|\{(?:[:!][^{}\s]{1,20})?\}",
    "word": "|".join(
        [
            r"(?<!`)(?P<ticks>`{1,3})[^`\n](?:[^\n]{0,500}?[^`\n])??(?P=ticks)(?!`)",
            rf"(?<!{_NAME})(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|www\.|mailto:)"
            rf"(?:{_IN_URL}|{_URL_BRACKETS})+(?<![.,;:!?'’*])",
            rf"(?<![\w.+%-])[\w.+%-]{{1,64}}@{LETTER}[\w-]{{0,63}}(?:\.(?:{LETTER}|-){{1,63}})+",
            r"[$#%]?\{(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]{0,100}\}){0,200}\}){0,300}\}",
            r"%(?:\(\w{1,80}\)|\d{1,2}\$)[-+#0]{0,3}\d{0,3}(?:\.\d{1,3})?[hlzL]{0,2}[A-Za-z@]",
            r"%%|%[A-Z_]{2,40}%|(?<!\d)%\d{1,2}(?!\d)|\$[A-Za-z_]\w*\$?|<[%?][^\n]{0,300}?[%?]>",
            r"(?<!\d)%-?[A-Za-z]",  # of dates, as in %Y
            r"<\|[^|\s]{1,40}\|>",  # in a chat template, <|im_end|> would end the user's turn
            r"&(?:[A-Za-z]\w{1,30}|#\d{1,7}|#[xX][0-9A-Fa-f]{1,6});",
            rf"(?<![\w.-])[\w.-]{{1,100}}\.(?:{_ENDINGS})\b(?:/{_IN_URL}*(?<![.,;:!?'’*]))?",
            r"(?<![\w/])(?:~|\.{1,2})?(?:/[\w.-]{1,100})+/?(?<!\.)",  # paths
            r"(?<!\w)[A-Z]:\\[\w\\.-]*(?<!\.)",
            rf"(?<![\w\\])(?:\\?_){{0,2}}{_NAME}+(?:(?:\\?_){{1,2}}{_NAME}+)+(?:\(\))?",  # a_name
            rf"(?<!\w)(?:\\?_){{2}}{_NAME}+(?:\\?_){{2}}|(?<![\w.])[A-Za-z][\w.]{{0,80}}\(\)",
            r"(?<![\w-])--[a-z][\w-]+(?:=\S*\w)?|(?<!\w)@[A-Za-z_]\w+|(?<![\w:]):[a-z_]{2,40}\b:?",
        ]
    ),
    "escape": r"\\[nrt]",
    "ornament": rf"[#*0-9]\ufe0f?\u20e3|[{_EMOJI}][{_EMOJI}{_EMOJI_JOINERS}]*|\\[^\w\s]|\\_",
}
_PROTECTED = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items()))
_ROLES = {
    "control": Role.BREAK,
    "escape": Role.BREAK,
    "comment": Role.HIDDEN,
    "ornament": Role.ORNAMENT,
}
_BREAKING_TAG = re.compile("br|hr|p|div|li|ul|ol|t[dhr]|h[1-6]")
_TAG_START = re.compile(r"<(/?)([\w:.-]{1,51})")
_COMBINING = "\u0300-\u036f"
_WORD_OR_SIGN = re.compile(rf"(?:{LETTER}|[{_COMBINING}\xad])+|[{UNSPACED}]|\S[{_EMOJI_JOINERS}]*")


def protected_spans(text: str) -> Iterator[tuple[int, int, Mark]]:
    """URLs, addresses, code, placeholders, tags and emoji."""
    tags = set(_TAG_START.findall(text.lower()))
    for match in _PROTECTED.finditer(text):
        kind, name = str(match.lastgroup), (match["name"] or "").lower()
        role = _ROLES.get(kind, Role.WORD)
        if _BREAKING_TAG.fullmatch(name):
            role = Role.BREAK
        elif {("", name), ("/", name)} <= tags and not match[0].endswith("/>"):
            role = Role.CLOSE if match["slash"] else Role.OPEN  # a lone <file> is a word
        mark = Mark(match[0], role, name, is_markup=False, keeps_order=kind == "positional")
        yield match.start(), match.end(), mark


def as_the_model_reads(text: str) -> str:
    """Composed, with plain spaces, and without soft hyphens, which suit the source's words only."""
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", text)).replace("\xad", "")


class Alphabet:
    """Which characters survive a model's tokenizer."""

    def __init__(self, encode: Callable[[str], list[int]], unknown_id: int | None) -> None:
        self._encode = encode
        self._unknown_id = unknown_id
        self._known: set[str] = set()
        self._unknown: set[str] = set()

    def spells(self, text: str) -> bool:
        characters = set(as_the_model_reads(text))
        for character in characters - self._known - self._unknown:
            (self._known if self._survives(character) else self._unknown).add(character)
        return characters.isdisjoint(self._unknown)

    def unspellable_spans(self, text: str) -> Iterator[tuple[int, int, Mark]]:
        """Whole words, because the rest of `Łukasz` would not be safe either."""
        if not self.spells(text):
            for match in _WORD_OR_SIGN.finditer(text):
                if not self.spells(match[0]):
                    role = Role.WORD if match[0][0].isalnum() else Role.ORNAMENT
                    yield match.start(), match.end(), Mark(match[0], role, is_markup=False)

    def _survives(self, character: str) -> bool:
        # Tokenizers drop control characters, and turn ™ into TM and m² into m2.
        category = unicodedata.category(character)
        folded = unicodedata.normalize("NFKC", character) != character
        if category[0] == "C" or (folded and category in ("So", "Sk", "No", "Nl", "Lm")):
            return False
        return self._unknown_id not in self._encode(character)
