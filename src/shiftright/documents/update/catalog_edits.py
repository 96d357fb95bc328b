"""Reads a translated catalog, and notes in its draft what people have changed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shiftright.documents.formats.catalogs import CatalogFile, Message
from shiftright.documents.update.checks import placeholder_problem
from shiftright.documents.update.units import (
    EARLIER_WORDING,
    Block,
    Draft,
    File,
    History,
    State,
    Unit,
    earlier_source,
    is_edit_of,
    remembering,
    short,
)
from shiftright.documents.update.wording import with_guessed_marks
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import Passage, joined
from shiftright.translation.segments import TextSegment

_UNKNOWN = "\0"  # a text of which only a digest is left


def read_translation(text: str, file: File) -> CatalogFile | None:
    if not text.strip():
        return None
    context = replace(file.context, is_translation=True)
    return CatalogFile(text, file.format, f"the translation of {file.name}", context)


def read_edits(draft: Draft, present: CatalogFile | None) -> list[str]:
    """Return any of the model's wordings of earlier sources that have come back into the file."""
    messages, outdated = present.messages if present else {}, []
    draft.is_edited |= rendering_of(present.text if present else "") != draft.rendering
    lists = present.lists.items() if present else ()
    resized = (items for name, items in lists if draft.lists.get(name, len(items)) != len(items))
    shifted = {key for items in resized for item in items for key in item}
    for block in (block for block in draft.blocks if block.key not in shifted):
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
                unread = State.EDITED if unit.author == "person" else State.MACHINE
                texts = unit.source.sentence, unit.translation.sentence
                is_broken = placeholder_problem(*texts, block.plural, is_message=True)
                unit.state = unread if found.is_fuzzy or is_broken else State.APPROVED
        block.is_fuzzy = found.is_fuzzy
    return outdated


def _take_wording(block: Block, found: Message, format: str | None) -> None:
    unit = whole_block(block.key, source_passage(block.source, format), found).units[0]
    unit.is_new, unit.confidence = bool(block.wording), min(one.confidence for one in block.units)
    is_of_earlier = is_edit_of(block.units[0].earlier, block.wording, found.text)
    match earlier_source(block.history, block.source, found.text) or (is_of_earlier and "stale"):
        case "undone":
            unit.state, unit.author, unit.is_new = State.MACHINE, "model", False
        case "stale":
            unit.state, unit.warnings = State.STALE, (EARLIER_WORDING,)
        case _ if found.is_fuzzy and block.units[0].state is State.STALE:  # it is still flagged
            unit.state, unit.warnings = State.STALE, block.units[0].warnings
    block.history = history_of(block)
    block.units, block.wording, block.is_verbatim = [unit], found.text, True


def whole_block(
    key: str, source: Passage, found: Message, state: State = State.EDITED, author: Any = "person"
) -> Block:
    """Return a block whose one unit is a whole message of a translated file."""
    unit = Unit(TextSegment((), source), TextSegment((), with_spans(found.passage)), state, author)
    text = joined(source)
    return Block(
        [unit], key, source=text, wording=found.text, is_verbatim=True, is_fuzzy=found.is_fuzzy
    )


def source_passage(text: str, format: str | None) -> Passage:
    return with_guessed_marks(text) if format in ("android", "xliff") else with_spans([text])


def history_of(block: Block) -> History:
    is_models = all(unit.author == "model" for unit in block.units)
    return remembering(block.history, block.source, block.wording, is_models)


def rendering_of(text: str) -> str:
    return short(text.replace("\r\n", "\n").rstrip())


def key_digests(draft: Draft) -> dict[str, str]:
    """Return enough to update by key on a machine that lacks the draft."""
    digests = {short(key): short(key, value) for key, value in draft.constants.items()}
    for block in draft.blocks:
        unit = min(
            block.units, key=lambda one: (one.author != "person", one.state is State.MACHINE)
        )
        own = short(block.key, block.source), short(block.wording), unit.state, unit.author
        digests[short(block.key)] = " ".join(own)
    return digests


def draft_of_digests(
    digests: Mapping[str, str], source: CatalogFile, present: CatalogFile
) -> Draft:
    """Return a draft from `key_digests`. A source that has changed is unknown, and so empty."""
    draft = Draft(is_edited=True)
    for key, found in present.messages.items():
        if not (saved := digests.get(short(key), "").split()):
            continue
        # Version 0.2.0 saved only the first of these.
        _, wording, state, author = (
            saved if saved[1:] else ("", short(found.text), "edited", "person")
        )
        now = source.messages.get(key)
        passage = now.passage if now and saved[0] == short(key, now.text) else []
        block = whole_block(key, passage, found, State(state), author)
        block.wording = found.text if wording == short(found.text) else _UNKNOWN
        draft.blocks.append(block)
    for key in sorted(present.constants):
        if (was := digests.get(short(key), " ")).isalnum():
            value = source.constants.get(key, "")
            draft.constants[key] = value if was == short(key, value) else _UNKNOWN
    return draft


def draft_of_copy(source: CatalogFile, present: CatalogFile) -> Draft:
    """Return a draft for a catalog that a job copied, and that someone has begun to translate."""
    copies = (
        whole_block(key, [], found, State.MACHINE, "nobody")
        for key, found in present.messages.items()
        if key in source.messages and source.messages[key].text == found.text
    )
    return Draft(list(copies), is_edited=True)
