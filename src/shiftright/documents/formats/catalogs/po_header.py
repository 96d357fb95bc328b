"""A gettext catalog's header: its language, its plural forms and its charset."""

import gettext
import re
from typing import NamedTuple

from shiftright.documents.formats.document import Malformed
from shiftright.inputs.languages import Pair, english_name, parse

_ENGLISH_PLURALS = "nplurals=2; plural=(n != 1);"
_PLURALS = re.compile(r"nplurals\s*=\s*(\d+)\s*;\s*plural\s*=([^;]+)")
_COUNTS = range(1000)  # enough to meet every form


class Header(NamedTuple):
    text: str
    line: int

    def get(self, name: str) -> str:
        found = re.search(rf"(?im)^{name}:(.*)", self.text)
        return found[1].strip() if found else ""

    def with_field(self, name: str, value: str) -> "Header":
        text, count = re.subn(rf"(?im)^{name}:.*", f"{name}: {value}", self.text, count=1)
        ended = text if text.endswith("\n") or not text else f"{text}\n"
        return self._replace(text=text if count else f"{ended}{name}: {value}\n")

    def for_target(self, languages: Pair, has_translations: bool, has_plurals: bool) -> "Header":
        """Fill in a template's blanks. Refuse a catalog of another language."""
        text = re.sub(r"(?im)^(Content-Type:.*charset=)(?!utf-?8)[\w.:-]+", r"\1UTF-8", self.text)
        header, target = self._replace(text=text), languages.target_tag  # the output is UTF-8
        if target is None:
            return header
        named = self.get("Language")
        is_source = bool(named and languages.source) and _names(named, str(languages.source))
        is_template = named in ("", "LANGUAGE") or (is_source and not has_translations)
        if not (is_template or _names(named, target)):
            problem = f"starts a header that says Language: {named}, but the target is {target}"
            raise Malformed(self.line, f"{problem}. Change --to, or start from the .pot file")
        plurals = _PLURALS.search(self.get("Plural-Forms"))
        is_english = plurals and re.sub(r"[\s()]", "", plurals[2]) == "n!=1"
        if is_template:
            header = header.with_field("Language", target.replace("-", "_"))
        if (is_template and is_english and not has_translations) or (
            not plurals and (has_plurals or is_template)
        ):
            header = header.with_field("Plural-Forms", _plural_forms(target))
        return header

    def counts_by_form(self) -> list[list[int]]:
        """Return the numbers that each msgstr[i] serves."""
        found = _PLURALS.search(self.get("Plural-Forms")) or _PLURALS.search(_ENGLISH_PLURALS)
        assert found is not None
        try:
            form_of = gettext.c2py(found[2])
            forms = [form_of(count) for count in _COUNTS]
        except (ValueError, ArithmeticError):
            raise Malformed(
                self.line, "starts a header with a broken plural=. Correct it"
            ) from None
        if len(found[1]) > 2 or not 1 <= int(found[1]) <= 20:
            raise Malformed(self.line, "starts a header whose nplurals is not 1 to 20. Correct it")
        return [[n for n in _COUNTS if forms[n] == form] for form in range(int(found[1]))]


def _names(named: str, language: str) -> bool:
    code, *variant = re.split("[@.]", named)  # as in sr@latin
    compared = 1 if variant else 2  # the language, and its script too
    return parse(code)[:compared] == parse(language)[:compared] or named == english_name(language)


def _plural_forms(target: str) -> str:
    from babel import UnknownLocaleError
    from babel.messages.plurals import get_plural

    try:
        return get_plural(target.replace("-", "_")).plural_forms
    except (UnknownLocaleError, ValueError):
        return _ENGLISH_PLURALS
