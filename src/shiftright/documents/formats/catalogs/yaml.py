"""YAML catalogs, as Rails has them: strings are translated, and the root key names the language."""

import re
from dataclasses import replace

from shiftright.documents.formats.catalogs.keyed import Catalog, Entry, leaves, names_language
from shiftright.documents.formats.catalogs.yaml_scalars import BlockScalar, Scalar
from shiftright.documents.formats.catalogs.yaml_tree import YamlTree
from shiftright.documents.formats.document import (
    Malformed,
    Slot,
    fixed_slot,
    prose_slot,
)
from shiftright.inputs.languages import english_name
from shiftright.translation.markup.plurals import Form
from shiftright.translation.passages import Passage, joined

_LANGUAGE = re.compile(r"[a-z]{2,3}(?:[-_][A-Za-z0-9]{2,4}){0,2}")
# Strings that Rails reads as settings.
_SETTING = re.compile(r"date/order/\d+|number/.*/round_mode|i18n/(?:plural|transliterate)/.*")


class Reader(Catalog):
    COMMENT = r"#[^\r\n]*"
    indent_step = ""  # within a block, it is text

    def read(self) -> Entry:
        self._tree = YamlTree(self.text)
        root, languages = self._tree.root, self.context.languages
        self._locales = [entry for entry in root.children or () if _is_locale(entry)]
        if any(entry.message and not entry.is_pinned for entry in root.children or ()):
            self._locales = []  # beside messages, `id` or `it` is a key like any other
        own = self._locale(languages.target_tag if self.is_translation else languages.named_source)
        self._known: dict[int, str] = {}  # translations that need no model, by their entry's start
        self._has_own_locale = own is not None
        if own:
            if not self.is_translation and languages.target_tag:
                self._rename(own, languages.target_tag)
            for other in self._locales:
                if other is not own and len(other.name) != 3:  # `nav` is seldom Navajo
                    other.children, other.inside, other.is_optional = None, None, True
            own.name = ""  # so that keys are the same in every language
            self._read_rails_keys(own)
        return root

    def slots(self, entry: Entry) -> list[Slot]:
        text, span, line = entry.message or "", entry.value, entry.line
        style: Scalar | BlockScalar = self._tree.scalars[entry.start]
        if entry.start in self._known:
            return [self._one_line_slot(entry, self._tree.scalars[entry.start])]
        if self._tree.scalars[entry.start].is_block:
            style = BlockScalar.read(self.text, span, text, self.line_end)
            text, span, line = style.text, style.span, line + 1
        passage = entry.for_model([text])
        return [prose_slot(self.text, *span, line, passage, lambda t: style.spelled(joined(t)))]

    def rewrite(self, entry: Entry, key: str, message: Passage) -> list[Slot]:
        style, text = self._tree.scalars[entry.start], joined(message)
        if not style.is_block:
            return [fixed_slot(*entry.value, style.spelled(text))]
        block = BlockScalar.read(self.text, entry.value, entry.message or "", self.line_end)
        return [fixed_slot(*block.span, block.spelled(text.strip("\n")))]

    def notes(self) -> list[str]:
        values = sorted(entry.value for _, entry in leaves(self.root))
        edges = [0, *(offset for value in values for offset in value), len(self.text)]
        gaps = (self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        return [comment for gap in gaps for comment in re.findall(self.COMMENT, gap)]

    def refill(self, entry: Entry, source: Catalog, wanted: Entry) -> list[Slot] | None:
        assert isinstance(source, Reader)
        own, model = self._tree.scalars[entry.start], source._tree.scalars[wanted.start]
        is_alone = entry.end == entry.value[1] and not (entry.is_pinned or own.is_in_flow)
        if model.is_block and is_alone:
            return None
        style = own if entry.message else own._replace(style=model.style)
        start, end = entry.value
        space = "" if self.text[start - 1] in " \t\r\n[{," else " "  # there was no value
        return [replace(source._one_line_slot(wanted, style, space), start=start, end=end)]

    def reshape(self, entry: Entry, group: Entry, destination: Catalog) -> list[Slot] | None:
        """Copy an entry into flow style, which has no blocks, and commas only within quotes."""
        if not (entry.message and destination.separator(group)):
            return None
        style = self._tree.scalars[entry.start]._replace(is_in_flow=True)
        slots = [
            *entry.edits,
            self._one_line_slot(entry, style),
            fixed_slot(entry.value[1], entry.end, ""),
        ]
        has_dash = self.text.startswith("- ", entry.start)
        return [fixed_slot(entry.start, entry.value[0], ""), *slots] if has_dash else slots

    def adopt(self, source: Catalog, is_edited: bool) -> list[Slot]:
        assert isinstance(source, Reader)
        if source._has_own_locale and not self._has_own_locale and self.root.children:
            target, line = self.context.languages.target_tag, self.root.children[0].line
            raise Malformed(line, f"starts keys that lack the root key {target}")
        if self._has_own_locale and not source._has_own_locale and source.root.children:
            line = self._locales[0].line
            raise Malformed(line, "is under a language's root key, but the source has none")
        return []

    def as_form(self, entry: Entry, form: Form) -> Entry:
        renamed, anchor = super().as_form(entry, form), self._tree.anchor_spans.get(entry.start)
        if anchor and renamed.name != entry.name:
            renamed.edits = [*renamed.edits, fixed_slot(anchor[0] - 1, anchor[1], "")]
        return renamed

    def separator(self, group: Entry) -> str:
        return "," if group.children and group.children[0].start in self._tree.in_flow else ""

    def gap_before(self, entry: Entry) -> str:
        if entry.start in self._tree.in_flow:
            return super().gap_before(entry) or " "
        start = entry.start
        while start and self.text[start - 1] not in "\r\n":
            start -= 1
        return self.line_end + " " * (entry.start - start)

    def _one_line_slot(self, entry: Entry, style: Scalar, before: str = "") -> Slot:
        if known := self._known.get(entry.start):
            return fixed_slot(*entry.value, before + style.spelled(known))
        passage = entry.for_model([entry.message or ""])
        return Slot(
            *entry.value, entry.line, [passage], lambda t: before + style.spelled(joined(t))
        )

    def _read_rails_keys(self, locale: Entry) -> None:
        languages = self.context.languages
        is_other = languages.target_tag and languages.source != languages.target
        names = _calendar_names(str(languages.target_tag)) if is_other else {}
        for key, entry in leaves(locale):
            if _SETTING.fullmatch(key):
                entry.message = None
            elif key in names:
                self._known[entry.start] = names[key]

    def _locale(self, language: str | None) -> Entry | None:
        """Return a language's root key. A lone one will do if the language is not known."""
        if language is None:
            is_lone = len(self._locales) == 1 and self._locales == self._tree.root.children
            return self._locales[0] if is_lone else None
        fitting = [entry for entry in self._locales if names_language(entry.name, language)]
        return min(fitting, key=lambda e: e.name.replace("_", "-") != language, default=None)

    def _rename(self, entry: Entry, target: str) -> None:
        taken = (e for e in self._locales if e is not entry and e.name.replace("_", "-") == target)
        if other := next(taken, None):
            raise Malformed(other.line, f"has the target, {target}, already. Give it its own file")
        start, end = self._tree.key_spans[entry.start]
        quote = self.text[start] if self.text[start] in "'\"" else ""
        entry.edits = [fixed_slot(start, end, Scalar(quote, False).spelled(target))]


def _is_locale(entry: Entry) -> bool:
    is_group = entry.children is not None or entry.message == ""
    return is_group and bool(_LANGUAGE.fullmatch(entry.name) and english_name(entry.name))


def _calendar_names(language: str) -> dict[str, str]:
    """Return Rails' calendar words by key. A model takes `Sun`, `May` and `am` for other words."""
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale.parse(language, sep="-")
    except (UnknownLocaleError, ValueError):
        return {}
    periods = locale.day_periods["format"]["abbreviated"]
    names = {f"time/{half}": periods.get(half, half) for half in ("am", "pm")}
    for prefix, width in ("", "wide"), ("abbr_", "abbreviated"):
        days, months = locale.days["format"][width], locale.months["format"][width]
        names |= {f"date/{prefix}day_names/{(day + 1) % 7}": name for day, name in days.items()}
        names |= {f"date/{prefix}month_names/{month}": name for month, name in months.items()}
    return names
