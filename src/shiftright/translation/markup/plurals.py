"""Which plural forms a translation needs, by Unicode's CLDR, and what each is translated from."""

import re
from collections.abc import Mapping, Sequence, Set
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from shiftright.inputs.languages import Pair, short_code, tag
from shiftright.translation.passages import ANY_NUMBER, Passage

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_USUAL_COUNTS = {"zero": 0, "one": 1, "two": 2, "few": 3}
_COUNTS = range(200)  # they meet every form but those for fractions and millions
_WORD = re.compile(r"\{[^{}]*\}|[%$:]\S*|(?P<word>[^\W\d_]+)")  # or else a variable


class Form(NamedTuple):
    category: str
    source: str  # the category of the text to translate
    example: int  # a number that it serves, for the model to agree with


def forms_for(
    languages: Pair,
    variables: Mapping[str, Set[str]],
    is_ordinal: bool = False,
    exact: Set[int] = frozenset(),
) -> list[Form]:
    """Return the target's plural forms, each with the source form to translate it from.

    `variables` has those of each source form, `other` among them. The `exact` numbers have texts of
    their own. A form that the source's language lacks is there for another reason, as `zero` is in
    English, and stays.
    """
    own = counts_by_category(languages.named_source or "en", is_ordinal)
    wanted = counts_by_category(languages.named_target, is_ordinal)
    if not wanted or languages.named_source == languages.named_target:
        return [Form(c, c, usual_count(c)) for c in CATEGORIES if c in variables]
    forms = []
    for category in CATEGORIES:
        is_extra = category in variables and category not in own
        served = [count for count in wanted.get(category, ()) if count not in exact]
        if category not in wanted:
            if is_extra:
                forms.append(Form(category, category, usual_count(category)))
        elif served or not wanted[category] or category in variables:
            count = _example(served or wanted[category])
            fitting = (c for c, counts in own.items() if count in counts and c in variables)
            source = category if is_extra else next(fitting, "other")
            if len(served) > 1 and variables["other"] - variables[source]:
                # "One file" will not do for a form that also serves 21.
                source, count = "other", _example([n for n in served if n > 1] or served)
            if category == "one" and count == 0:  # a model would put a plural after 0
                count = 1
            forms.append(Form(category, source, count))
    return forms


def in_singular(plural: Passage, singular: str) -> Passage:
    """Give a plural's text the singular's words: `%d files` and `One file` make `%d file`.

    French needs this, because its singular also serves 0 and so has to show the number.
    """
    own = {m["word"] for p in plural if isinstance(p, str) for m in _WORD.finditer(p)}
    others = {match["word"] for match in _WORD.finditer(singular) if match["word"]}

    def counterpart(match: re.Match[str]) -> str:
        if not match["word"] or match[0] in others:
            return match[0]
        alike = [word for word in others - own if word[0].lower() == match[0][0].lower()]
        return next(iter(get_close_matches(match[0], alike, n=1)), match[0])

    return [_WORD.sub(counterpart, part) if isinstance(part, str) else part for part in plural]


def usual_count(category: str) -> int:
    return _USUAL_COUNTS.get(category, ANY_NUMBER)


@cache
def counts_by_category(language: str | None, is_ordinal: bool = False) -> dict[str, list[int]]:
    """Return the small whole numbers that each category serves, or {} for an unknown language."""
    from babel import Locale, UnknownLocaleError

    if not language:
        return {}
    for name in tag(language), short_code(language):
        try:
            locale = Locale.parse(name, sep="-")
        except (UnknownLocaleError, ValueError):
            continue
        rule = locale.ordinal_form if is_ordinal else locale.plural_form
        categories = (c for c in CATEGORIES if c in rule.tags or c == "other")
        return {c: [count for count in _COUNTS if rule(count) == c] for c in categories}
    return {}


def _example(counts: Sequence[int]) -> int:
    if ANY_NUMBER in counts or not counts:
        return ANY_NUMBER
    return next((count for count in counts if count), 0)
