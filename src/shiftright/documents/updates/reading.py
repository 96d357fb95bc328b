"""Reads the corrections in translated files, without a model."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shiftright.documents.draft_store import content_digest
from shiftright.documents.folder_record import Record, Written, file_digest
from shiftright.documents.formats import CATALOGS
from shiftright.documents.formats.document import Context
from shiftright.documents.updates import messages, prose
from shiftright.documents.updates.books import BookForm
from shiftright.documents.updates.cutting import NAMED_TWICE, squeezed
from shiftright.documents.updates.drafts import Draft
from shiftright.documents.updates.forms import Form
from shiftright.documents.updates.merging import Uncertain
from shiftright.documents.updates.outcomes import File, Standing
from shiftright.documents.updates.word import WordForm
from shiftright.errors import ShiftrightError
from shiftright.files.reading import decode
from shiftright.inputs.languages import Pair, is_same_language


def form_of(file: File) -> Form:
    return {"docx": WordForm, "epub": BookForm}.get(file.format, Form)(file)


def standing_of(file: File, draft: Draft, content: bytes) -> Standing:
    if file.format in CATALOGS:
        return messages.standing(file, draft, content)
    return prose.standing(form_of(file), draft, content)


def is_into(written: Written, languages: Pair) -> bool:
    """Whether the file is in that target language, as far as both name one."""
    old, new = Pair(*written.languages).named_target, languages.named_target
    return not (old and new) or old == new or is_same_language(old, new)


def shown_in(record: Record, name: str) -> Mapping[str, str]:
    """The corrections that this translated file has now. Raises Uncertain if it cannot tell."""
    path = record.path.parent / name
    if not path.is_file() or not any(v.settings for v in record.versions(name)):
        return {}
    present = content_digest(content := path.read_bytes())
    written = record.find(name, present)
    if written and written.output == present and written.is_pure:
        return {}
    draft = Draft.from_json(record.draft(written))
    if written is None or draft is None:
        raise Uncertain("there is no draft of what the model wrote there")
    file = File(str(path), written.format, Context(Pair(*written.languages)))
    try:
        return standing_of(file, draft, content).corrections
    except ShiftrightError as error:
        raise Uncertain(f"it cannot be read: {str(error).partition(': ')[2].rstrip('.')}") from None


def dropped_in(record: Record, languages: Pair) -> dict[str, str]:
    """The corrections that updates have dropped."""
    latest = (record.versions(name)[-1] for name in record.files())
    owns = (record.corrections(written) for written in latest if is_into(written, languages))
    return {source: text for own in owns for source, text in own.items()}


def strays_in(record: Record, root: Path, languages: Pair, encoding: str) -> dict[str, str]:
    """The corrections whose sentences have left their file, as after a move or a renaming."""
    strays = dropped_in(record, languages)
    for name in record.files():
        written, source = record.versions(name)[-1], root / name
        if not is_into(written, languages):
            continue
        with suppress(OSError, Uncertain, ShiftrightError):  # its own turn comes, with a message
            if not written.settings or (source.exists() and file_digest(source) == written.source):
                continue
            if shown := shown_in(record, name):
                text = _bare(decode(source.read_bytes(), "", encoding)) if source.exists() else ""
                strays |= {s: one for s, one in shown.items() if _bare(s) not in text}
    return strays


def _bare(text: str) -> str:
    return squeezed(NAMED_TWICE.sub(r"\1", text))
