"""Full stops that end no sentence, beyond those that sentencex knows."""

import regex

# They lead on to the next word.
_LEADING = {
    "": "approx ca cf incl excl vs e.g i.e dr prof tel vol resp",
    "en": "appr esp figs mr mrs viz",
    "de": "abb abs bspw bzgl bzw evtl exkl gem ggf inkl lt max min mind nr sog vgl z.b zzgl",
    "fr": "av env ex mlle mm mme",
    "es": "aprox avda dra máx mín núm pág sr sra srta",
    "pt": "aprox av dra máx mín pág sr sra",
    "it": "dott pag sig",
    "nl": "bijv blz dhr mevr o.a ong",
    "pl": "m.in np tzn tzw ul",
    "ru": "вкл макс напр см ул",
    "hi": "डॉ प्रो श्री",
}
# These can also end a sentence, as they do before a capitalised word.
_EITHER = "avg dept est ext fig max min ms qty ref wt".split()  # noqa: SIM905
# These write "the 2nd" as "2."
_DOTTED_ORDINALS = "bs cs da de et fi hr hu is lv no pl sk sl sr tr".split()  # noqa: SIM905
_LAST_WORD = regex.compile(r"(?<![\w.'’])([\w.]+)\.\s+$")
_LONGEST = 6  # letters of an abbreviation that no list has


def is_abbreviated(before: str, after: str, language: str, uses_capitals: bool) -> bool:
    """Return whether the full stop between these two texts belongs to the word before it."""
    match = _LAST_WORD.search(before)
    if match is None:
        return False
    word, first = match[1], after[:1]
    if word == "Ms" or word.lower() in f"{_LEADING['']} {_LEADING.get(language, '')}".split():
        return not (word == "Max" and first.isupper())
    if word.lower() in _EITHER:
        return not after[:2].istitle() or after[:2].isupper()
    if word.isdecimal():
        return first.islower() or (len(word) <= 2 and language in _DOTTED_ORDINALS)
    if len(word) == 1 and word.isupper():  # an initial, unless it is the English word
        return word != "I" or first.islower()
    if first.islower():
        return uses_capitals and len(word.rpartition(".")[2]) <= _LONGEST
    return first.isdigit() and len(word) <= 3
