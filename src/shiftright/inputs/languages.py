"""Language codes, from `de` and `pt-BR` to `deu_Latn`, compared through Unicode's CLDR data."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

UNDETERMINED = "und"  # in a list of what a model translates, any language

# What NLLB, M2M100, OPUS-MT and LibreTranslate call a language, where CLDR has no such alias.
_ALIASES = {"fuv": "ff", "pbt": "ps", "quy": "qu", "ns": "nso", "pob": "pt_BR"}
_ALIASES |= {"pb": "pt_BR", "zt": "zh_Hant"}
# CLDR folds these into a wider language, though models tell the two apart.
_ALIASES |= {"tw": "tw_Latn", "twi": "tw_Latn"}
_RESPELLED = ("nb", "pb", "zt")  # the codes of two letters that are not the standard one here
# Withdrawn codes, which CLDR folds into a current one. OPUS-MT has both mol and ron, for example.
_WITHDRAWN = ("mo", "mol", "in", "iw", "ji", "jw", "sh", "scc", "scr", "drh", "drw", "tnf")
_TAG = re.compile(  # XX is mBART's "anywhere"
    r"(?P<code>[a-z]{2})(?:[-_](?P<script>[a-z]{4}))?(?:[-_](?!xx)(?P<region>[a-z]{2}|\d{3}))?",
    re.IGNORECASE,
)


class Language(NamedTuple):
    code: str  # the shortest standard one
    script: str
    territory: str


@dataclass(frozen=True)
class Pair:
    """The languages of a translation, as they were named. None where nothing names one."""

    named_source: str | None = None
    named_target: str | None = None

    @cached_property
    def source(self) -> str | None:
        return self.named_source and short_code(self.named_source)

    @cached_property
    def target(self) -> str | None:
        return self.named_target and short_code(self.named_target)

    def completed_by(self, other: "Pair") -> "Pair":
        source, target = self.named_source, self.named_target
        return Pair(source or other.named_source, target or other.named_target)

    @property
    def codes(self) -> list[str]:
        return [code for code in (self.source, self.target) if code]

    @property
    def target_tag(self) -> str | None:
        """Return the target's tag for a document, such as pt-BR, or None if it has none."""
        if not self.named_target or len(self.codes[-1]) > 3:
            return None
        return declared_tag(self.named_target)


def parse(text: str) -> Language:
    """Split a code into language, script and territory, filling in the likely script."""
    from babel.core import get_global

    first, *rest = re.split("[-_]", text)
    first = first.lower()
    alias = _ALIASES.get(first) or get_global("language_aliases").get(first, first)
    code, *implied = alias.split("_")
    parts = [*rest, *implied]
    territory = next((part.upper() for part in parts if len(part) == 2), "")
    likely = get_global("likely_subtags")
    usual = (likely.get(f"{code}_{territory}") or likely.get(code) or "").split("_")
    script = next((part.title() for part in parts + usual[1:] if len(part) == 4), "")
    return Language({"nb": "no"}.get(code, code), {"Hang": "Kore"}.get(script, script), territory)


def closest(given: str, offered: Iterable[str]) -> str | None:
    """The offered code for the same language in the same script, in the same territory if any."""
    offered = list(offered)
    if given in offered:
        return given
    wanted = parse(given)
    fitting = [  # of cmn and cmn_Hans, only the longer is sure to give that script
        (
            re.split("[-_]", code)[0] in _WITHDRAWN,
            own.territory != wanted.territory,
            bool(own.territory),
            -len(code),
            code,
        )
        for code, own in zip(offered, map(parse, offered), strict=True)
        if own[:2] == wanted[:2]
    ]
    return min(fitting)[-1] if fitting else None


def english_name(text: str) -> str | None:
    """Return a name such as "Brazilian Portuguese", or None for a code that CLDR does not know."""
    from babel import Locale

    language, names = parse(text), Locale("en").languages
    keys = [
        f"{language.code}_{language.territory}",
        f"{language.code}_{language.script}",
        language.code,
    ]
    return next((str(names[key]) for key in keys if key in names), None)


def short_code(text: str) -> str:
    return text if re.fullmatch("[a-z]{2}", text) and text not in _RESPELLED else parse(text).code


def tag(text: str) -> str:
    """The shortest BCP 47 tag: de for deu_Latn, zh-Hant for zho_Hant and pt-BR for pob."""
    if text == short_code(text) or text == "nb":
        return text
    code, script, territory = parse(text)
    territory = "" if territory == "XX" else territory  # mBART's "anywhere"
    is_implied = script == parse(f"{code}_{territory}").script
    return "-".join(filter(None, [code, "" if is_implied else script, territory]))


def declared_tag(text: str) -> str:
    """Return a BCP 47 tag as it was given, and the shortest one for a model's own code."""
    found = _TAG.fullmatch(text)
    if found is None or found["code"].lower() in _ALIASES:
        return tag(text)
    parts = found["code"].lower(), (found["script"] or "").title(), (found["region"] or "").upper()
    return "-".join(filter(None, parts))


def is_same_language(one: str, other: str) -> bool:
    """Whether a text in one needs no translating for the other. Portuguese has two standards."""
    first, second = parse(one), parse(other)
    is_split = first.code == "pt" and (first.territory == "BR") != (second.territory == "BR")
    return first[:2] == second[:2] and not is_split
