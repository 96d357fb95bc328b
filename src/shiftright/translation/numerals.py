"""Which of a source's numbers its translation lacks, however each language writes them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from shiftright.translation.passages import Range

# Thousands that are set apart by spaces, or else digits with any other separators.
_NUMBER = re.compile(
    r"(?P<minus>(?<![^\s(])[-−–])?"
    r"(?P<digits>\d{1,3}(?:\s\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,:'’٫٬]\d+)*)"
)
_TIME_OR_DATE = re.compile(r"\d\d?[.:]\d\d|\d+(?:[.,:]\d+){2,}")  # its parts may stand apart
_TWELVE_HOURS = re.compile(r"\d\s?(?:[ap]\.?\s?m\b|o['’]clock)|午後|下午|晚上|오후", re.IGNORECASE)
_MOST_DIGITS_IN_WORDS = 2
_CONTINUED = re.compile(r"\d[万萬億亿千만억천]$")  # the 2000 of 1万2000 is no number of its own


def lost_numbers(source: str, translation: str, languages: Sequence[str]) -> list[Range]:
    """Find the source's numbers that the translation lacks, or has only in words."""
    if not (wanted := list(_NUMBER.finditer(source))):
        return []
    written = list(_NUMBER.finditer(translation))
    values = {value for number in written for value in _readings(number)}
    if _TWELVE_HOURS.search(source) or _TWELVE_HOURS.search(translation):
        hours = [int(value) for value in values if value.isdecimal() and len(value) <= 2]
        values |= {str((hour + 12) % 24) for hour in hours if hour <= 24}
    # A number that occurs twice may be said once, but not once and then as another number.
    counts = Counter(map(_value, wanted))
    known = {value for number in wanted for value in _readings(number)}
    has_new_numbers = any(known.isdisjoint(_readings(number)) for number in written)
    counts.subtract(map(_value, written))
    return [
        number.span()
        for number in wanted
        if not (_is_among(number, values) or _is_rescaled(number, written, tuple(languages)))
        or (
            has_new_numbers
            and counts[_value(number)] > 0
            and _value(number) in map(_value, written)
        )
    ]


def changes_a_number(source: str, translation: str, languages: Sequence[str]) -> bool:
    """Return whether a number has become another, or one too long to spell out is lost."""
    lost = lost_numbers(source, translation, languages)
    if any(end - start > _MOST_DIGITS_IN_WORDS for start, end in lost):
        return True
    return bool(lost and lost_numbers(translation, source, languages))


def _groups(number: re.Match[str]) -> list[str]:
    """Split a number into whole part and decimals, or a date's parts, in ASCII digits."""
    split = re.split(r"\D", number["digits"])
    first, *rest = ("".join(str(int(digit)) for digit in group) for group in split)
    groups = [first]
    for index, group in enumerate(rest):
        is_lakh = len(group) == 2 and len(rest[-1]) == 3 and index < len(rest) - 1  # 1,00,000
        if (len(group) == 3 or is_lakh) and first != "0":
            groups[-1] += group
        else:
            groups.append(group)
    return groups


def _value(number: re.Match[str]) -> str:
    whole, *decimals = _groups(number)
    if len(decimals) == 1:
        decimals = [decimals[0].rstrip("0")]
    sign = "-" if number["minus"] else ""
    return ".".join([sign + (whole.lstrip("0") or "0"), *filter(None, decimals)])


def _parts(number: re.Match[str]) -> list[str]:
    is_divisible = _TIME_OR_DATE.fullmatch(number["digits"])
    return [group.lstrip("0") or "0" for group in _groups(number)] if is_divisible else []


def _readings(number: re.Match[str]) -> set[str]:
    """Return the values that it may mean: a dash may be no minus, and 2019 100 two numbers."""
    value = _value(number)
    return {value, value.removeprefix("-"), *_parts(number), *number["digits"].split()}


def _is_among(number: re.Match[str], values: set[str]) -> bool:
    parts = {part for part in _parts(number) if part != "0"}  # 10:00 may be 10
    return _value(number) in values or (
        bool(parts) and _groups(number)[0] != "0" and parts <= values
    )


def _is_rescaled(
    number: re.Match[str], written: list[re.Match[str]], languages: tuple[str, ...]
) -> bool:
    """Return whether the number is written at another scale, as 1.5 million is in 150万."""
    if _CONTINUED.search(number.string[max(number.start() - 2, 0) : number.start()]):
        return True
    digits = "".join(_groups(number)).strip("0")
    for other in written:
        other_digits = "".join(_groups(other)).strip("0")
        if digits.startswith(other_digits) or other_digits.startswith(digits):
            scales = _scale_words(languages)
            if any(scales.match(one.string, one.end()) for one in (number, other)):
                return True
    return False


@lru_cache(64)
def _scale_words(languages: tuple[str, ...]) -> re.Pattern[str]:
    """Return a pattern for how "thousand", "million" and so on begin in these languages."""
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
        rf"{word}n?\b" if len(word) == 1 and word.isascii() else rf"[\s-]?{re.escape(word[:3])}"
        for word in words
    )
    # The units that begin like "million" are none.
    return re.compile(
        rf"(?![\s-]?mil[le]?[ie][gmls])(?:{'|'.join(sorted(starts)) or '(?!)'})", re.I
    )
