"""The letter that opens a menu's entry, as in `Save &as` or `P_references`."""

import re
from collections.abc import Set

_LONGEST_LABEL = 60
_KEY = re.compile(r"([^\W_]*)([&_])([^\W_]+)")


def split_access_key(label: str, plain_words: Set[str]) -> tuple[str, str]:
    """Return the label without its key, and the key: the sign with its letter, or "".

    `plain_words` are the catalog's own, in small letters. They tell `chec_king` from `user_id`.
    """
    if len(label) > _LONGEST_LABEL:
        return label, ""
    keys = [match for match in _KEY.finditer(label) if _is_key(match, plain_words)]
    if len(keys) != 1 or (keys[0][2] == "_" and label.count("_") > 1):
        return label, ""
    at = keys[0].start(2)
    return label[:at] + label[at + 1 :], label[at : at + 2]


def with_access_key(label: str, key: str, taken: list[tuple[int, int]]) -> str:
    """Put the key on its letter, or else on the label's first. `taken` are variables' spans."""
    if not key:
        return label
    sign, letter = key[0], key[1]
    for pattern in rf"\b{letter}", letter, r"[^\W\d_]":
        for found in re.finditer(pattern, label, re.IGNORECASE):
            is_typed = found[0].lower() != found[0].upper() or found[0] == letter
            if is_typed and not any(start <= found.start() < end for start, end in taken):
                return label[: found.start()] + sign + label[found.start() :]
    words = label.rstrip(".…:：")  # as Chinese and Japanese menus have it
    return f"{words}({sign}{letter.upper()}){label[len(words) :]}"


def _is_key(match: re.Match[str], plain_words: Set[str]) -> bool:
    before, sign, after = match.groups()
    if match.string.endswith(tuple("%{(<$/="), 0, match.start()):
        return False  # a variable or a path
    if re.match(r"[;=/(]|\.\w", match.string[match.end() :]):
        return False  # an entity or a file's name
    word = before + after
    if not before:
        return match.string[:1] == sign or match.string[:1].isupper()
    if sign == "&":
        return after[0].islower()  # but not R&D
    return word.isalpha() and (word.istitle() or word.lower() in plain_words)
