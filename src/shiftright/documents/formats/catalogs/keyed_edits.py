"""Turns a catalog into its translation, or brings a translated one up to date with its source.

Both are one job: a file's groups get the entries that the translation needs. An entry that a
group lacks is a copy of the source's own text for it, with the slots that translate it.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from shiftright.documents.formats.catalogs.keyed import Catalog, Entry, key_of
from shiftright.documents.formats.document import Document, Malformed, Slot, fixed_slot, lines_of

_SPACE = re.compile(r"[\s,]*")
_LINE_BREAK = r"(?:\r\n?|\n)"


def translated(source: Catalog) -> Document:
    return _Editor(source, source).document()


def updated(source: Catalog, present: Catalog, *changes: Set[str]) -> Document:
    return _Editor(source, present, *changes).document()


@dataclass
class _Editor:
    source: Catalog
    present: Catalog  # the file that is edited. If it is the source, every message is translated.
    outdated: Set[str] = field(default_factory=frozenset)
    deleted: Set[str] = field(default_factory=frozenset)
    untouched: Set[str] = field(default_factory=frozenset)  # lists whose items cannot be matched

    def document(self) -> Document:
        slots = self._edits(self.source.root, self.present.root, self.present.root, "")
        slots += self.present.adopt(self.source, is_edited=bool(slots))
        return Document(self.present.text, _in_order(slots))

    @property
    def _is_new(self) -> bool:
        return self.source is self.present

    @cached_property
    def _anew(self) -> "_Editor":
        return _Editor(self.source, self.source)

    @cached_property
    def _present_lines(self) -> set[str]:
        return {line.text.strip() for line in lines_of(self.present.text)}

    def _edits(self, wanted: Entry, entry: Entry, group: Entry, key: str) -> list[Slot]:
        """Return the slots that make `entry` the translation of `wanted`."""
        if self._is_new and wanted.start == entry.start:
            if wanted.children is not None:
                return [*wanted.edits, *self._group_edits(wanted, entry, key)]
            own = self.source.slots(wanted) if wanted.message else ()
            return [*wanted.edits, *self.source.keyed(wanted, own)]
        if key in self.untouched and _is_list(entry):
            return []
        is_open = entry.children or entry.inside is not None
        is_recast = _is_list(wanted) != _is_list(entry) and self._is_deleted(entry, key)
        if wanted.children is not None and is_open and not (key and is_recast):
            return [*entry.edits, *self._group_edits(wanted, entry, key)]
        if wanted.message == "" and entry.children and not self._is_deleted(entry, key):
            return self._group_edits(replace(wanted, children=[]), entry, key)  # an emptied group
        is_empty = entry.children == [] or self.present.lacks_translation(entry)
        if entry.message == "" and wanted.message and not any(map(str.isalnum, wanted.message)):
            is_empty = False  # a language may have no use for a comma between thousands
        forms = (key_of(form, key) for form in self.source.wanted(wanted))  # where it has one text
        is_due = self._is_new or key in self.outdated or not self.outdated.isdisjoint(forms)
        if wanted.message and entry.message is not None and (is_due or is_empty):
            if (slots := self.present.refill(entry, self.source, wanted)) is not None:
                return self.source.keyed(wanted, slots)
        elif wanted.message and entry.message:
            return []
        elif not (is_due or self._is_deleted(entry, key) or (is_empty and _has_text(wanted))):
            _check_alike(wanted, entry)
            return list(entry.edits)
        wanted, entry = self.source.bare(wanted), self.present.bare(entry)
        copy = self._copy(wanted, self.present.gap_before(entry), group)
        return [fixed_slot(entry.start, entry.end, ""), *_at(entry.end, copy)]

    def _group_edits(self, wanted: Entry, group: Entry, path: str) -> list[Slot]:
        children = self.source.wanted(wanted) if wanted.children else []
        partners = {child.name: child for child in children}
        slots, kept, gone = [], {}, set()
        for entry in group.children or ():
            key = "" if self._is_new else key_of(entry, path)
            if entry.name in partners:
                slots += self._edits(partners[entry.name], entry, group, key)
            elif self._is_new or self._is_deleted(entry, key) or entry.owner in gone:
                gone.add(entry.name)
                continue
            elif entry.children:
                slots += self._group_edits(replace(entry, children=[]), entry, key)
            kept[entry.name] = entry
        missing = {c.name for c in children if c.name not in kept and not c.is_optional}
        missing |= {c.name for c in children if c.owner in missing and c.name not in kept}
        return slots + self._arranged(wanted, group, children, kept, missing)

    def _is_deleted(self, entry: Entry, key: str) -> bool:
        """Whether the source has lost an entry. A group goes with its last entry."""
        if entry.is_pinned:
            return False
        needed = [child for child in entry.children or () if not child.is_optional]
        if needed:
            return all(self._is_deleted(child, key_of(child, key)) for child in needed)
        return key in self.deleted

    def _arranged(
        self,
        wanted: Entry,
        group: Entry,
        children: list[Entry],
        kept: dict[str, Entry],
        missing: set[str],
    ) -> list[Slot]:
        """Remove the entries that are not kept, and add each missing one after its neighbour."""
        entries, separator = group.children or [], self.present.separator(group)
        if not missing and len(kept) == len(entries):
            return []
        gap = self._gap(wanted, group)
        remaining: list[Entry | None] = [None, *kept.values()]
        following = next((kept[child.name] for child in children if child.name in kept), None)
        neighbour = remaining[remaining.index(following) - 1 if following else -1]
        added: dict[Entry | None, list[list[Slot | str]]] = {}
        comments = {} if self._is_new else _comments_above(self.source, wanted)
        for child in children:
            if child.name in missing:
                above = [c + gap for c in comments.get(child.start, ()) if self._is_unseen(c)]
                added.setdefault(neighbour, []).append([*above, *self._copy(child, gap, group)])
            neighbour = kept.get(child.name, neighbour)
        slots = list(self._removals(group, kept, separator))
        first = [piece for copy in added.pop(None, []) for piece in (separator + gap, *copy)]
        for entry, copies in added.items():
            assert entry is not None
            slots += _at(entry.end, (p for copy in copies for p in (separator + gap, *copy)))
        if first and kept:
            slots += _at(self._lead(group, 0), [*first[1:], separator + gap])
        elif first and entries:
            slots += _at(entries[-1].end, first[1:])
        elif first and group.inside is not None:
            slots += _at(group.inside, [gap, *first[1:]])
        return slots

    def _removals(self, group: Entry, kept: dict[str, Entry], separator: str) -> Iterator[Slot]:
        """Remove entries, each with the separator before it, or at a group's start after it."""
        entries, text, is_leading = group.children or [], self.present.text, True
        for index, entry in enumerate(entries):
            start, end = entry.start, entry.end
            if entry.name in kept:
                is_leading = False
                continue
            if is_leading and index + 1 < len(entries):
                end = self._lead(group, index + 1)
            elif not is_leading:
                start = self.present.space_start(start)
                if separator and text.endswith(separator, 0, start):
                    start = self.present.space_start(start - len(separator))
            yield fixed_slot(start, end, "")

    def _lead(self, group: Entry, index: int) -> int:
        """Return where an entry begins, with the comments above it."""
        entries = group.children or []
        after = entries[index - 1].end if index else group.inside
        return entries[0].start if after is None else _after_space(self.present.text, after)

    def _gap(self, wanted: Entry, group: Entry) -> str:
        catalog, model = (self.present, group) if group.children else (self.source, wanted)
        gap = catalog.gap_before((model.children or [])[-1])
        return re.sub(_LINE_BREAK, self.present.line_end, gap)

    def _is_unseen(self, comment: str) -> bool:
        return comment.splitlines()[0].strip() not in self._present_lines

    def _copy(self, entry: Entry, gap: str, group: Entry) -> list[Slot | str]:
        """Return the source's text for an entry and its slots, laid out to follow that gap."""
        slots = self.source.reshape(entry, group, self.present)
        if slots is None:
            slots = self._anew._edits(entry, entry, entry, "")
        else:
            slots = self.source.keyed(entry, slots)
        pieces: list[Slot | str] = []
        position, lay_out = entry.start, self._layout(entry, gap)
        for slot in _in_order(slots):
            pieces += [lay_out(self.source.text[position : slot.start]), _then(slot, lay_out)]
            position = slot.end
        return [*pieces, lay_out(self.source.text[position : entry.end])]

    def _layout(self, entry: Entry, gap: str) -> Callable[[str], str]:
        """Return a function that gives text the indentation and line ends of its new place."""
        source, present = self.source, self.present
        old, new = _indent(source.gap_before(entry)), _indent(gap)
        if (old, source.line_end) == (new, present.line_end):
            return str
        steps = source.indent_step, present.indent_step
        indented = re.compile(rf"\n{old}([ \t]*+)(?=(?!\n)(?:{source.AFTER_LAYOUT})|\Z)")

        def moved(found: re.Match[str]) -> str:
            return "\n" + new + (found[1].replace(*steps) if all(steps) else found[1])

        def lay_out(text: str) -> str:
            text = indented.sub(moved, re.sub(_LINE_BREAK, "\n", text))
            return text.replace("\n", present.line_end)

        return lay_out


def _indent(gap: str) -> str:
    return gap.lstrip("\r\n") if gap[:1] in "\r\n" else ""


def _is_list(entry: Entry) -> bool:
    return bool(entry.children and entry.children[0].name == "0")


def _has_text(entry: Entry) -> bool:
    return bool(entry.message or entry.children)


def _check_alike(wanted: Entry, entry: Entry) -> None:
    """Refuse a text where the other file has a group, unless that holds plural forms."""
    for one, other in (wanted, entry), (entry, wanted):
        if one.message and any(not child.plural for child in other.children or ()):
            kinds = ("a text", "a group") if one is entry else ("a group", "a text")
            problem = "has {} where the source has {}. Remove it".format(*kinds)
            raise Malformed(entry.line, problem)


def _comments_above(catalog: Catalog, group: Entry) -> dict[int, list[str]]:
    """Return the comments by the start of the entry that they stand above."""
    entries = group.children or []
    if not (entries and catalog.COMMENT):
        return {}
    ends = [entries[0].start if group.inside is None else group.inside, *(e.end for e in entries)]
    return {
        entry.start: re.findall(catalog.COMMENT, catalog.text[end : entry.start])
        for end, entry in zip(ends, entries, strict=False)
    }


def _after_space(text: str, offset: int) -> int:
    space = _SPACE.match(text, offset)
    return space.end() if space else offset


def _then(slot: Slot, change: Callable[[str], str]) -> Slot:
    return replace(slot, write=lambda *translations: change(slot.write(*translations)))


def _at(offset: int, pieces: Iterable[Slot | str]) -> list[Slot]:
    """Return slots that insert these pieces."""
    return [
        fixed_slot(offset, offset, p)
        if isinstance(p, str)
        else replace(p, start=offset, end=offset)
        for p in pieces
        if p
    ]


def _in_order(slots: Iterable[Slot]) -> list[Slot]:
    """Sort slots by position. Insertions at one place keep their order."""
    ordered = sorted(slots, key=lambda slot: (slot.start, slot.end))
    assert all(one.end <= other.start for one, other in pairwise(ordered))
    return ordered
