"""Reads a translated catalog, and notes in its snapshot what people have changed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shiftright.documents.formats.catalogs import CatalogFile, CatalogMessage
from shiftright.documents.update.checks import placeholder_problem
from shiftright.documents.update.history import (
    Revisions,
    earlier_source,
    is_edit_of,
    short_digest,
    with_revision,
)
from shiftright.documents.update.units import (
    EARLIER_WORDING,
    Snapshot,
    SourceFile,
    Unit,
    UnitGroup,
    UnitState,
)
from shiftright.documents.update.wording import with_guessed_marks
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import Passage, joined
from shiftright.translation.segments import TextSegment

_UNKNOWN = "\0"  # a text of which only a digest is left


def read_translation(text: str, file: SourceFile) -> CatalogFile | None:
    if not text.strip():
        return None
    context = replace(file.context, is_translation=True)
    return CatalogFile(text, file.format, f"the translation of {file.name}", context)


def read_edits(snapshot: Snapshot, present: CatalogFile | None) -> list[str]:
    """Return any of the model's wordings of earlier sources that have come back into the file."""
    messages, outdated = present.messages if present else {}, []
    snapshot.is_edited |= rendering_of(present.text if present else "") != snapshot.rendering
    lists = present.lists.items() if present else ()
    resized = (items for name, items in lists if snapshot.lists.get(name, len(items)) != len(items))
    shifted = {key for items in resized for item in items for key in item}
    for block in (block for block in snapshot.blocks if block.key not in shifted):
        found = messages.get(block.key)
        block.is_absent = found is None
        if found is None:
            continue
        if found.text != block.wording:
            block.is_changed = earlier_source(block.history, block.source, found.text) == "outdated"
            if block.is_changed:
                outdated.append(found.text)
            else:
                _take_wording(block, found, present.format if present else None)
        elif block.is_fuzzy is not None and block.is_fuzzy != found.is_fuzzy:
            for unit in block.units:  # someone has marked it as read, or as doubtful again
                unread = UnitState.EDITED if unit.author == "person" else UnitState.MACHINE
                texts = unit.source.sentence, unit.translation.sentence
                is_broken = placeholder_problem(*texts, block.plural, is_message=True)
                unit.state = unread if found.is_fuzzy or is_broken else UnitState.APPROVED
        block.is_fuzzy = found.is_fuzzy
    return outdated


def _take_wording(block: UnitGroup, found: CatalogMessage, format: str | None) -> None:
    unit = whole_block(block.key, source_passage(block.source, format), found).units[0]
    unit.is_new, unit.confidence = bool(block.wording), min(one.confidence for one in block.units)
    is_of_earlier = is_edit_of(block.units[0].earlier, block.wording, found.text)
    match earlier_source(block.history, block.source, found.text) or (is_of_earlier and "stale"):
        case "undone":
            unit.state, unit.author, unit.is_new = UnitState.MACHINE, "model", False
        case "stale":
            unit.state, unit.warnings = UnitState.STALE, (EARLIER_WORDING,)
        case _ if found.is_fuzzy and block.units[0].state is UnitState.STALE:  # it is still flagged
            unit.state, unit.warnings = UnitState.STALE, block.units[0].warnings
    block.history = history_of(block)
    block.units, block.wording, block.is_verbatim = [unit], found.text, True


def whole_block(
    key: str,
    source: Passage,
    found: CatalogMessage,
    state: UnitState = UnitState.EDITED,
    author: Any = "person",
) -> UnitGroup:
    """Return a block whose one unit is a whole message of a translated file."""
    unit = Unit(TextSegment((), source), TextSegment((), with_spans(found.passage)), state, author)
    text = joined(source)
    return UnitGroup(
        [unit], key, source=text, wording=found.text, is_verbatim=True, is_fuzzy=found.is_fuzzy
    )


def source_passage(text: str, format: str | None) -> Passage:
    return with_guessed_marks(text) if format in ("android", "xliff") else with_spans([text])


def history_of(block: UnitGroup) -> Revisions:
    is_models = all(unit.author == "model" for unit in block.units)
    return with_revision(block.history, block.source, block.wording, is_models)


def rendering_of(text: str) -> str:
    return short_digest(text.replace("\r\n", "\n").rstrip())


def key_digests(snapshot: Snapshot) -> dict[str, str]:
    """Return enough to update by key on a machine that lacks the snapshot."""
    digests = {
        short_digest(key): short_digest(key, value) for key, value in snapshot.constants.items()
    }
    for block in snapshot.blocks:
        unit = min(
            block.units, key=lambda one: (one.author != "person", one.state is UnitState.MACHINE)
        )
        own = (
            short_digest(block.key, block.source),
            short_digest(block.wording),
            unit.state,
            unit.author,
        )
        digests[short_digest(block.key)] = " ".join(own)
    return digests


def snapshot_of_digests(
    digests: Mapping[str, str], source: CatalogFile, present: CatalogFile
) -> Snapshot:
    """Return a snapshot from `key_digests`. A source that has changed is unknown, and so empty."""
    snapshot = Snapshot(is_edited=True)
    for key, found in present.messages.items():
        if not (saved := digests.get(short_digest(key), "").split()):
            continue
        # Version 0.2.0 saved only the first of these.
        _, wording, state, author = (
            saved if saved[1:] else ("", short_digest(found.text), "edited", "person")
        )
        now = source.messages.get(key)
        passage = now.passage if now and saved[0] == short_digest(key, now.text) else []
        block = whole_block(key, passage, found, UnitState(state), author)
        block.wording = found.text if wording == short_digest(found.text) else _UNKNOWN
        snapshot.blocks.append(block)
    for key in sorted(present.constants):
        if (was := digests.get(short_digest(key), " ")).isalnum():
            value = source.constants.get(key, "")
            snapshot.constants[key] = value if was == short_digest(key, value) else _UNKNOWN
    return snapshot


def snapshot_of_copy(source: CatalogFile, present: CatalogFile) -> Snapshot:
    """Return a snapshot for a copied catalog that someone has begun to translate."""
    copies = (
        whole_block(key, [], found, UnitState.MACHINE, "nobody")
        for key, found in present.messages.items()
        if key in source.messages and source.messages[key].text == found.text
    )
    return Snapshot(list(copies), is_edited=True)
