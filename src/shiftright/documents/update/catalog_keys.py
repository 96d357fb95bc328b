"""Finds which of a catalog's old messages each new one has come from.

Mostly its key says so. But a list's keys are only positions, and gettext's are the sources.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from rapidfuzz import fuzz, process

from shiftright.documents.formats import BILINGUAL
from shiftright.documents.formats.catalogs import CatalogFile, CatalogMessage
from shiftright.documents.update.align import align
from shiftright.documents.update.units import Snapshot, UnitGroup

_MIN_SIMILARITY = 60  # per cent, at which a source counts as a changed one


@dataclass
class KeyMatch:
    predecessors: dict[str, UnitGroup] = field(default_factory=dict)  # by the new key
    # The items of lists that a person has changed as the source has, each with any old block.
    mirrored: dict[str, UnitGroup | None] = field(default_factory=dict)
    unmatched_lists: dict[str, str] = field(default_factory=dict)  # with what is wrong
    untouched: set[str] = field(default_factory=set)  # the keys within those


def match_keys(old: Snapshot, source: CatalogFile, present: CatalogFile | None) -> KeyMatch:
    match, lists = KeyMatch(), defaultdict[str, list[UnitGroup]](list)
    for block in old.blocks:
        parts = block.key.split("/") if source.lists else []
        above = ("/".join(parts[:end]) for end, part in enumerate(parts) if part.isdecimal())
        if (name := next((one for one in above if one in source.lists), None)) is not None:
            lists[name].append(block)
        elif block.key in source.messages:
            match.predecessors[block.key] = block
    for name in source.lists:
        _match_list(match, name, lists[name], old, source, present)
    if present and source.format in BILINGUAL:
        _match_similar(match, old, source, present.messages)
    return match


def _match_list(
    match: KeyMatch,
    name: str,
    olds: list[UnitGroup],
    old: Snapshot,
    source: CatalogFile,
    present: CatalogFile | None,
) -> None:
    items, found = source.lists[name], present.messages if present else {}
    wanted = {
        key: source.messages[key].text for item in items for key in item if key in source.messages
    }
    length = len(present.lists.get(name, ())) if present else 0
    known = old.lists.get(name, length if olds else len(items))
    is_cut_off = (
        olds
        and length < known
        and all(b.wording == found[b.key].text for b in olds if b.key in found)
    )
    if length in (0, known) or is_cut_off:
        for block in olds:
            block.is_absent = block.key not in found
        keys, leads = list(wanted), ([""] * len(olds), [""] * len(wanted))
        regions = align([block.source for block in olds], list(wanted.values()), leads)
        match.predecessors |= {keys[one.new[0]]: olds[one.old[0]] for one in regions if one.is_pair}
        return
    sources = {block.wording: block.source for block in olds}
    texts = {key: (text, found[key].text) for key, text in wanted.items() if key in found}
    if length == len(items) and all(sources.get(own, text) == text for text, own in texts.values()):
        blocks = {(block.source, block.wording): block for block in olds}
        match.mirrored |= {key: blocks.get(pair) for key, pair in texts.items()}
        return
    problem = f"has {length} items, which cannot be matched with the source's {len(items)}"
    match.unmatched_lists[name] = f"its list {name!r} {problem}"
    match.untouched |= {*wanted, *(block.key for block in olds)}


def _match_similar(
    match: KeyMatch, old: Snapshot, source: CatalogFile, found: Mapping[str, CatalogMessage]
) -> None:
    """Pair a person's entry whose key has gone with the most similar new one, as msgmerge does."""
    entry_key, wanted = source.catalog.entry_key, source.messages
    forms: defaultdict[str, list[UnitGroup]] = defaultdict(list)
    for block in (one for one in old.blocks if one.key not in wanted and one.key in found):
        forms[entry_key(block.key)].append(block)
    new = {
        key: one.text
        for key, one in wanted.items()
        if key not in match.predecessors and key not in found
    }
    for entry, blocks in forms.items():
        if all(block.is_machine for block in blocks) or blocks[0].source in new.values():
            continue
        form = blocks[0].key.removeprefix(entry)
        choices = {
            key: text for key, text in new.items() if key.removeprefix(entry_key(key)) == form
        }
        best = process.extractOne(
            blocks[0].source, choices, scorer=fuzz.ratio, score_cutoff=_MIN_SIMILARITY
        )
        if best is None:
            continue
        for block in blocks:
            if new.pop(key := entry_key(best[2]) + block.key.removeprefix(entry), None):
                match.predecessors[key] = block
