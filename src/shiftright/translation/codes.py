"""Language codes, from `de` and `pt-BR` to `deu_Latn`, compared through Unicode's CLDR data."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# What models call a language, where CLDR has no alias: NLLB, M2M100 and OPUS-MT.
_ALIASES = {"fuv": "ff", "pbt": "ps", "quy": "qu", "ns": "nso", "pob": "pt_BR"}


class Language(NamedTuple):
    code: str  # the shortest standard one
    script: str
    territory: str


def parse(text: str) -> Language:
    """What a code says, with the script that its language and territory make likely."""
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
        (own.territory != wanted.territory, bool(own.territory), -len(code), code)
        for code, own in zip(offered, map(parse, offered), strict=True)
        if own[:2] == wanted[:2]
    ]
    return min(fitting)[-1] if fitting else None


def english_name(text: str) -> str | None:
    """Such as "Brazilian Portuguese", or None for a code that CLDR does not know."""
    from babel import Locale

    language, names = parse(text), Locale("en").languages
    keys = [
        f"{language.code}_{language.territory}",
        f"{language.code}_{language.script}",
        language.code,
    ]
    return next((str(names[key]) for key in keys if key in names), None)


def short_code(text: str) -> str:
    return text if re.fullmatch("[a-z]{2}", text) else parse(text).code
