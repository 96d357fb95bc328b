"""Which of a source's numbers its translation lacks, however each language writes them."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache

from shiftright.translation.passages import Range

# Thousands that are set apart by spaces, or else digits with any other separators.
_NUMBER = re.compile(r"\d{1,3}(?:\s\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,'’٫٬]\d+)*")
_CONTINUED = re.compile(r"\d[万萬億亿千만억천]$")  # the 2000 of 1万2000 is no number of its own
_SPELLED_OUT = 12  # up to here, 1st and 3月 become words, and 4 p.m. becomes 16


def lost_numbers(source: str, translation: str, languages: Sequence[str]) -> list[Range]:
    """Where they stand in the source."""
    if not (wanted := list(_NUMBER.finditer(source))):
        return []
    written = list(_NUMBER.finditer(translation))
    values = {reading for number in written for reading in _readings(number[0])}
    return [
        number.span()
        for number in wanted
        if not _is_among(number, values) and not _is_rescaled(number, written, tuple(languages))
    ]


def _groups(number: str) -> list[str]:
    """Its whole part and its decimals, or the parts of a date or version."""
    first, *rest = ("".join(str(int(d)) for d in group) for group in re.split(r"\D", number))
    groups = [first]
    for index, group in enumerate(rest):
        is_lakh = len(group) == 2 and len(rest[-1]) == 3 and index < len(rest) - 1  # 1,00,000
        if len(group) == 3 or is_lakh:
            groups[-1] += group
        else:
            groups.append(group)
    return [group.lstrip("0") for group in groups]


def _readings(number: str) -> Iterator[str]:
    yield from _groups(number)
    yield from (_groups(part)[0] for part in number.split())  # 2019 100 may be two numbers


def _is_among(number: re.Match[str], values: set[str]) -> bool:
    groups = _groups(number[0])
    missing = [group for group in groups if group and group not in values]  # 10.00 may be 10
    if not any(groups):
        return "" in values
    if len(missing) != 1 or len(missing[0]) > 2 or int(missing[0]) > _SPELLED_OUT:
        return not missing
    following = number.string[number.end() : number.end() + 2].strip()
    is_ordinal_or_date = number.string[number.end() : number.end() + 1].isalpha() or (
        len(groups) > 2 or unicodedata.east_asian_width(following[:1] or " ") == "W"
    )
    hours = {str(int(missing[0]) + 12), "" if missing[0] == "12" else missing[0]}
    return is_ordinal_or_date or not hours.isdisjoint(values)


def _is_rescaled(
    number: re.Match[str], written: list[re.Match[str]], languages: tuple[str, ...]
) -> bool:
    """1.5 million is 150万, and 20,000 is 20 mil."""
    if _CONTINUED.search(number.string[max(number.start() - 2, 0) : number.start()]):
        return True
    digits = "".join(_groups(number[0])).strip("0")
    for other in written:
        other_digits = "".join(_groups(other[0])).strip("0")
        if digits.startswith(other_digits) or other_digits.startswith(digits):
            scales = _scale_words(languages)
            if any(scales.match(one.string, one.end()) for one in (number, other)):
                return True
    return False


@lru_cache(64)
def _scale_words(languages: tuple[str, ...]) -> re.Pattern[str]:
    """The starts of these languages' words for thousand, million and so on, from CLDR."""
    from babel import Locale, localedata

    words = {
        word
        for language in languages
        if localedata.exists(language)
        for length in Locale.parse(language).compact_decimal_formats.values()
        for plural in length.values()
        for form in plural.values()
        for word in re.findall(r"[^\s\d'.;#,¤\u200e\u200f-]+", form.pattern)
    }
    starts = (
        re.escape(word) if len(word) == 1 and word.isascii() else rf"[\s-]?{re.escape(word[:3])}"
        for word in words
    )
    return re.compile("|".join(sorted(starts)) or "(?!)", re.IGNORECASE)
