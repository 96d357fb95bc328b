"""A catalog as a tree of keyed entries that know their places, whatever its syntax is."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from shiftright.documents.formats.catalogs.message_text import message_passage, variables
from shiftright.documents.formats.document import (
    FormatContext,
    Malformed,
    Slot,
    fixed_slot,
    line_end_of,
)
from shiftright.inputs.languages import parse
from shiftright.translation.cancellation import stop_if_cancelled
from shiftright.translation.markup.plurals import CATEGORIES, Form, forms_for, in_singular
from shiftright.translation.passages import Passage, Range

MAX_DEPTH = 100  # groups within groups
_LONGEST_PATH = 2_000  # characters of a group's key, which each key within it repeats
_SHADOWED = "\0"  # in the name of an entry whose key comes again


class PluralName(NamedTuple):
    """How an entry's name says that it is a plural form, as `files_one` does."""

    stem: str
    category: str
    span: Range  # of the category in the text


@dataclass(slots=True, eq=False)
class Entry:
    """A message, a group of entries, or else a constant, such as a number."""

    name: str  # within its group
    line: int
    start: int  # of its key
    end: int  # of its value, or of a comment after that
    value: Range
    message: str | None = None
    children: list["Entry"] | None = None
    inside: int | None = None  # where a group's entries begin, if it is open to some
    plural: PluralName | None = None
    count: int | None = None  # a number that this plural form serves
    singular: str = ""  # the text whose words it takes, if it is a singular made from a plural
    edits: Sequence[Slot] = ()  # what changes in it besides messages, such as a language's code
    owner: str | None = None  # the entry that it describes, and comes and goes with
    is_optional: bool = False  # a translation that lacks it is complete
    is_pinned: bool = False  # other entries refer to it
    description: str = ""  # for translators

    def __post_init__(self) -> None:
        stop_if_cancelled()

    def for_model(self, message: Passage) -> Passage:
        """Return its message as the model is to read it."""
        words = in_singular(message, self.singular) if self.singular else message
        return message_passage(words, self.count)


@dataclass
class Catalog:
    """Base of the catalog readers, which implement `read` and `slots`."""

    text: str
    context: FormatContext
    is_translation: bool = False
    root: Entry = field(init=False)

    COMMENT = ""  # a pattern
    # What follows a line break that only lays the file out, and so may be indented anew.
    AFTER_LAYOUT = ""

    def __post_init__(self) -> None:
        self.line_end = line_end_of(self.text)
        self.root = self.read()

    def read(self) -> Entry:
        raise NotImplementedError

    def slots(self, entry: Entry) -> list[Slot]:
        """Return the slots that translate a message where it stands."""
        raise NotImplementedError

    def sources(self, key: str, entry: Entry) -> dict[str, str]:
        """Return an entry's messages by key. In most formats it has one."""
        return {key: entry.message or ""}

    def translations(self, key: str, entry: Entry) -> dict[str, str]:
        return {key: entry.message or ""}

    def entry_key(self, key: str) -> str:
        """Return the key of the entry that holds a message."""
        return key

    def refill(self, entry: Entry, source: "Catalog", wanted: Entry) -> list[Slot] | None:
        """Return slots that fill `entry` with `wanted`'s translation, or None to replace it."""
        return None

    def lacks_translation(self, entry: Entry) -> bool:
        return entry.message == ""

    def passage(self, entry: Entry, message: str) -> Passage:
        """Return one of an entry's messages, with any markup of the file's own as marks."""
        return [message]

    def rewrite(self, entry: Entry, key: str, message: Passage) -> list[Slot]:
        """Return the slots that give a translated entry this very message."""
        (slot,) = self.slots(entry)
        return [fixed_slot(slot.start, slot.end, slot.write(message))]

    def is_one_text(self, entry: Entry) -> bool:
        """Whether `rewrite` can take its message."""
        return True

    def notes(self) -> list[str]:
        """Return the comments, which people may have written."""
        return re.findall(self.COMMENT, self.text) if self.COMMENT else []

    # These are for the formats that hold a source beside its translation.

    def is_fuzzy(self, entry: Entry) -> bool | None:
        """Whether it is marked as in need of review."""
        return None

    def mark(self, entry: Entry, is_fuzzy: bool) -> list[Slot]:
        return []

    def declared_source(self, entry: Entry) -> str:
        return ""

    def take_source(
        self, entry: Entry, source: "Catalog", wanted: Entry, names_earlier: bool
    ) -> list[Slot] | None:
        """Return slots that give an entry the source of `wanted`, and leave all else in it."""
        return None

    def adopt(self, source: "Catalog", is_edited: bool) -> list[Slot]:
        """Return the slots that make this file fit to be the translation of `source`."""
        return []

    def bare(self, entry: Entry) -> Entry:
        """Return the entry without a comment after it, if that can stay while it is replaced."""
        return entry

    def reshape(self, entry: Entry, group: Entry, destination: "Catalog") -> list[Slot] | None:
        """Return the slots of a copy of `entry`, if that group needs it spelled otherwise."""
        return None

    def keyed(self, entry: Entry, slots: Iterable[Slot]) -> list[Slot]:
        """Give the slots that translate an entry its key, and what translators are told of it."""
        key = self._keys.get((entry.start, entry.name), _SHADOWED)
        labelled = zip(("Its key", "Its meaning"), self.describe(key, entry), strict=True)
        note = " ".join(f"{label}: {text.rstrip('.')}." for label, text in labelled if text)
        return [
            replace(slot, key=key + slot.key, note=note) if slot.passages else slot
            for slot in slots
        ]

    def describe(self, key: str, entry: Entry) -> tuple[str, str]:
        """Return its key, and its description or else the comment above it."""
        return key, entry.description or self._comments.get(entry.start, "")

    @cached_property
    def _comments(self) -> dict[int, str]:
        comments, end = {}, 0
        if self.COMMENT:
            for _, entry in leaves(self.root):
                if found := re.findall(self.COMMENT, self.text[end : entry.start]):
                    comments[entry.start] = found[-1].strip("<!-># \t\r\n")
                end = entry.end
        return comments

    @cached_property
    def _keys(self) -> dict[tuple[int, str], str]:
        return {(entry.start, entry.name): key for key, entry in leaves(self.root, self.wanted)}

    def separator(self, group: Entry) -> str:
        return ""

    def gap_before(self, entry: Entry) -> str:
        """Return the space to put before a neighbour of this entry."""
        space = self.text[self.space_start(entry.start) : entry.start]
        *above, indent = re.split(r"[\r\n]", space)
        return self.line_end + indent if above else indent

    @cached_property
    def indent_step(self) -> str:
        """The file's indentation of one level, if that means nothing and may be changed."""
        first = re.search(r"[\r\n]([ \t]+)\S", self.text[self.root.start :])
        return first[1] if first else ""

    def space_start(self, offset: int) -> int:
        while offset and self.text[offset - 1] in " \t\r\n":
            offset -= 1
        return offset

    def is_plural_set(self, forms: dict[str, Entry], group: Entry) -> bool:
        """Whether these are plural forms. `color_other` alone is not, nor `other` beside `red`."""
        other, children = forms["other"], group.children or []
        if other.name == "other" and not all(c.plural or c.name.isdigit() for c in children):
            return False
        return len(forms) > 1 or any("count" in one for one in self.variables(other))

    def variables(self, entry: Entry) -> set[str]:
        return variables([entry.message or ""])

    def as_form(self, entry: Entry, form: Form) -> Entry:
        """Return the entry under the name of that form."""
        assert entry.plural is not None
        stem, _, span = entry.plural
        edits = [*entry.edits, fixed_slot(*span, form.category)]
        return replace(entry, name=stem + form.category, count=form.example, edits=edits)

    def wanted(self, group: Entry) -> list[Entry]:
        """Return a group's entries as its translation has them, with the target's plural forms."""
        children = group.children or []
        sets: dict[str, dict[str, Entry]] = {}
        for child in children:
            if child.plural and child.message and not child.is_optional:
                sets.setdefault(child.plural.stem, {})[child.plural.category] = child
        replaced: dict[Entry, list[Entry]] = {}
        names = {child.name for child in children}
        for stem, forms in sets.items():
            if "other" in forms and self.is_plural_set(forms, group):
                replaced |= {entry: [] for entry in forms.values()}
                replaced[next(iter(forms.values()))] = list(self._forms(stem, forms, names))
        return [entry for child in children for entry in replaced.get(child, [child])]

    def _forms(self, stem: str, given: dict[str, Entry], names: set[str]) -> Iterator[Entry]:
        own = {category: self.variables(entry) for category, entry in given.items()}
        forms = forms_for(self.context.languages, own, is_ordinal=stem.endswith("_ordinal_"))
        for form in forms:
            if form.category in given or stem + form.category not in names:  # else an alias is
                entry = self.as_form(given[form.source], form)
                if (form.source, form.example) == ("other", 1) and "one" in given:
                    entry.singular = given["one"].message or ""
                yield entry
        needed = {form.category for form in forms}
        yield from (e for category, e in given.items() if e.is_pinned and category not in needed)

    def check_target(self, named: str, line: int) -> None:
        """Refuse a translation that names another language than the target."""
        target = self.context.languages.target_tag
        if target and not names_language(named, target):
            raise Malformed(line, f"names the language {named}, but the target is {target}")


def names_language(named: str, language: str | None) -> bool:
    return language is not None and parse(named)[:2] == parse(language)[:2]


def group_of(entry: Entry, children: list[Entry], inside: int | None) -> Entry:
    """Give an entry its children. Programs read the last of one name, so others are renamed."""
    seen: Counter[str] = Counter()
    for child in reversed(children):
        seen[name := child.name] += 1
        if seen[name] > 1:
            child.name, child.is_optional = f"{name}{_SHADOWED}{seen[name]}", True
    entry.children, entry.inside = children, inside
    return entry


def plural_name(name: str, text: str, end: int, separator: str = "") -> PluralName | None:
    """Parse a key that ends at `end` and is a plural category, or has one after the separator."""
    category = name.rpartition(separator)[2] if separator else name
    if category not in CATEGORIES or not text.endswith(category, 0, end):
        return None
    return PluralName(name.removesuffix(category), category, (end - len(category), end))


def key_of(entry: Entry, path: str) -> str:
    """Return the names from the root down, as in a JSON pointer: `menu/file/open`."""
    name = entry.name.replace("~", "~0").replace("/", "~1")
    key = f"{path}/{name}" if path else name
    if entry.children and len(key) > _LONGEST_PATH:
        raise Malformed(entry.line, "starts a group whose key is too long. Shorten it")
    return key


def leaves(
    group: Entry,
    children: Callable[[Entry], list[Entry] | None] = attrgetter("children"),
    path: str = "",
) -> Iterator[tuple[str, Entry]]:
    """Yield the messages and constants within a group, with their keys."""
    for entry in children(group) or ():
        if _SHADOWED in entry.name:
            continue
        if entry.children is None:
            yield key_of(entry, path), entry
        else:
            yield from leaves(entry, children, key_of(entry, path))
