"""Full stops that end no sentence, beyond those that sentencex knows."""

import regex

# They lead on to the next word, and none is also a word that could end a sentence.
_LEADING = {
    "": "approx ca cf incl excl max min vs e.g i.e dr prof tel vol resp",
    "en": "appr avg dept esp est ext fig figs mr mrs ms qty ref viz wt",
    "de": "abb abs bspw bzgl bzw evtl exkl gem ggf inkl lt mind nr sog vgl z.b zzgl",
    "fr": "av env ex mlle mm mme",
    "es": "aprox avda dra máx mín núm pág sr sra srta",
    "pt": "aprox av dra máx mín pág sr sra",
    "it": "dott pag sig",
    "nl": "bijv blz dhr mevr o.a ong",
    "pl": "m.in np tzn tzw ul",
    "ru": "вкл макс напр см ул",
    "hi": "डॉ प्रो श्री",
}
# These write "the 2nd" as "2."
_DOTTED_ORDINALS = "bs cs da de et fi hr hu is lv no pl sk sl sr tr".split()  # noqa: SIM905
_LAST_WORD = regex.compile(r"(?<![\w.'’])([\w.]+)\.\s+$")
_LONGEST = 6  # letters of an abbreviation that no list has


def is_abbreviated(before: str, after: str, language: str, uses_capitals: bool) -> bool:
    """Whether the full stop between these two texts belongs to the word before it."""
    match = _LAST_WORD.search(before)
    if match is None:
        return False
    word, first = match[1], after[:1]
    if word.lower() in f"{_LEADING['']} {_LEADING.get(language, '')}".split():
        is_name_or_unit = word in ("Max", "ms") or before[: match.start()].rstrip()[-1:].isdigit()
        return not (is_name_or_unit and first.isupper())  # "It took 5 min. Then we left."
    if word.isdecimal():
        return first.islower() or (len(word) <= 2 and language in _DOTTED_ORDINALS)
    if len(word) == 1 and word.isupper():  # an initial, unless it is the English word
        return word != "I" or first.islower()
    if first.islower():
        return uses_capitals and len(word.rpartition(".")[2]) <= _LONGEST
    return first.isdigit() and len(word) <= 3
