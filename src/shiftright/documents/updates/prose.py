"""Updates a document that has no keys: text, Markdown, HTML, subtitles, Word and EPUB."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from shiftright.documents.updates.corrections import corrected, corrections_in
from shiftright.documents.updates.drafting import Drafter
from shiftright.documents.updates.drafts import Draft, unwrapped
from shiftright.documents.updates.edits import Edit
from shiftright.documents.updates.forms import Form
from shiftright.documents.updates.merging import Merged, Uncertain, applied, merge
from shiftright.documents.updates.outcomes import (
    Dropped,
    Earlier,
    Standing,
    Updated,
    replacing_a_correction,
)
from shiftright.documents.updates.precedence import keeping_apart
from shiftright.errors import ShiftrightError
from shiftright.translation.translator import Translator


def standing(form: Form, draft: Draft, content: bytes) -> Standing:
    return _standing(form, draft, _edits(form, draft, content))


def update(form: Form, translator: Translator, source: bytes, earlier: Earlier | None) -> Updated:
    """Raises Uncertain if the file that is there has to stay."""
    old, edits, restyled = Draft(()), list[Edit](), b""
    if earlier and earlier.draft and not earlier.is_pure:
        old, edits = earlier.draft, _edits(form, earlier.draft, earlier.content)
        form.check(old, edits)
        restyled = earlier.content if form.is_restyled(old, earlier.content) else b""
    # A corrected sentence keeps its draft whatever the model, so that it stays a correction.
    edited = _edited_sentences(old, edits)
    reused = [*(earlier.reusable if earlier else ()), *(old.sentences[n] for n in sorted(edited))]
    translator = keeping_apart(translator, _with_neighbours(old, edited))
    content, new = form.draft(Drafter(translator, form.file.name, reused), source)
    if not (edits or restyled):
        return Updated(content, new, Standing(new.sentences, {}, False))
    merged = merge(old, edits, new)
    if restyled and new.look != old.look:
        raise Uncertain("more than the wording has changed, both in it and in its source")
    if restyled:
        present = applied(old, edits)
        is_same = present == merged.text
        content = restyled if is_same else form.reworded(restyled, present, merged.text)
    elif merged.placed:
        content = form.merged(merged.text)
    sentences = list(new.sentences)
    for edit, successor in merged.dropped.items():
        if successor is not None and edit.text.strip():
            text = form.unescape(unwrapped(edit.text))
            sentences[successor] = replacing_a_correction(sentences[successor], text)
    new = replace(new, sentences=sentences)
    dropped, doubled = _dropped(form, old, merged), [unwrapped(e.text) for e in merged.doubled]
    now = _standing(form, new, merged.placed)._replace(is_edited=bool(merged.placed or restyled))
    return Updated(content, new, now, dropped, doubled)


def _edits(form: Form, draft: Draft, content: bytes) -> list[Edit]:
    try:
        return form.edits(draft, content)
    except ShiftrightError as error:
        cause = str(error).partition(": ")[2].partition(". ")[0].rstrip(".")
        raise Uncertain(f"it cannot be read: {cause}") from None


def _standing(form: Form, draft: Draft, edits: Sequence[Edit]) -> Standing:
    corrections = corrections_in(draft, edits, form.unescape) if edits else []
    pairs = {one.source: one.translation for one in corrections if one.translation}
    return Standing(corrected(draft.sentences, corrections), pairs, bool(edits))


def _edited_sentences(draft: Draft, edits: Sequence[Edit]) -> set[int]:
    units = (unit for e in edits if not e.is_layout for unit in draft.units[e.start : e.end])
    return {number for unit in units for number in unit.sentences}


def _with_neighbours(draft: Draft, numbers: set[int]) -> Iterator[tuple[str, str]]:
    for number, (one, other) in enumerate(pairwise(draft.sentences)):
        if number in numbers or number + 1 in numbers:
            yield one.source, other.source


def _dropped(form: Form, old: Draft, merged: Merged) -> list[Dropped]:
    """A sentence that the person removed and the source has lost too needs no word."""
    edits = [
        e for e, successor in merged.dropped.items() if e.text.strip() or successor is not None
    ]
    corrections = corrections_in(old, edits, form.unescape)
    dropped = [Dropped(one.source, one.translation, bool(one.translation)) for one in corrections]
    numbers = {number for one in corrections for number in one.sentences}
    for edit in edits:
        if numbers.isdisjoint(
            n for unit in old.units[edit.start : edit.end] for n in unit.sentences
        ):
            source = old.source(edit.start, edit.end) or old.text(edit.start, edit.end).strip()
            dropped.append(Dropped(source, edit.text.strip(), is_correction=False))
    return dropped
