"""A Word file is merged by the wording of its paragraphs, because Word rewrites all its XML.

The merged text has a paragraph for each passage. Its marks are tags without their numbers, which
would change whenever one is added. So they are told apart by their name and their order.

The file is built anew from its source, unless someone has changed more than its wording. Then the
new wording is put into their file, as long as the source too has changed only in its wording.
"""

import html
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NoReturn

from shiftright.documents.draft_store import content_digest
from shiftright.documents.formats import ParsedFile, parse_file
from shiftright.documents.formats.document import Slot, Unwritable
from shiftright.documents.formats.docx.look import look_of
from shiftright.documents.formats.package import BadPackage
from shiftright.documents.updates.cutting import cut_paragraph, lines_between, squeezed
from shiftright.documents.updates.drafting import Drafter, WrittenSlot
from shiftright.documents.updates.drafts import Draft, Sentence, Unit
from shiftright.documents.updates.edits import Edit, find_edits
from shiftright.documents.updates.forms import Form
from shiftright.documents.updates.merging import Uncertain
from shiftright.documents.updates.outcomes import File
from shiftright.documents.updates.separators import words_of
from shiftright.translation.passages import Mark, Part, Passage, Role, tidied

_END = "\n\n"  # of a paragraph
_TAG = re.compile(r"(</?[a-z]+/?>)")
_NUMBERED_TAG = re.compile(r"<(/?)([a-z]+)(\d+)(/?)>")
_STYLES = ("b", "i", "u", "sup", "sub", "span")  # a sentence is whole without them
_UNSEEN = "range"  # a bookmark, which Word leaves wherever someone has last typed


class WordForm(Form):
    _archive: ParsedFile

    def __init__(self, file: File) -> None:
        super().__init__(file)
        self._slots: dict[str, list[WrittenSlot]] = {}

    def draft(self, drafter: Drafter, source: bytes) -> tuple[bytes, Draft]:
        self._archive = parse_file(source, self.file.format, self.file.name, self.file.context)
        texts, units = {}, list[Unit]()
        for member, document in sorted(self._archive.documents.items()):
            texts[member], self._slots[member] = drafter.write(document, member)
        sentences = list(drafter.sentences)
        for slot in (slot for slots in self._slots.values() for slot in slots):
            for passage, numbers in zip(slot.translations, slot.sentences, strict=True):
                own = {mark.raw for mark in passage if isinstance(mark, Mark) and mark.is_markup}
                wordings = {n: _unnumbered(sentences[n].translation, own) for n in numbers}
                if wording := _wording(passage):
                    units += [*cut_paragraph(wording, wordings, {}), *lines_between(_END)]
                for number in numbers:
                    sentences[number] = _numbered_from_one(sentences[number], own)
        content = self._archive.packed(texts)
        return content, Draft(sentences, units, look=self._look_of(content))

    def edits(self, draft: Draft, content: bytes) -> list[Edit]:
        documents = self._read(content).documents
        slots = (slot for member in sorted(documents) for slot in documents[member].slots)
        wordings = (_wording(passage) for slot in slots for passage in slot.passages)
        text = "".join(wording + _END for wording in wordings if wording)
        edits = find_edits(draft.units, text, self.file.language)
        return [_weighed(edit, draft.text(edit.start, edit.end)) for edit in edits]

    def check(self, draft: Draft, edits: Sequence[Edit]) -> None:
        for edit in (edit for edit in edits if not edit.is_layout):
            old = draft.text(edit.start, edit.end)
            start = _start_of(edit.text.strip() or old)
            if not edit.is_certain or edit.text.count("\n") != old.count("\n"):
                raise Uncertain(f"paragraphs were added, removed or moved in it, at {start!r}")
            if not _has_same_things(old, edit.text):
                raise Uncertain(f"links, notes or fields were changed in it, at {start!r}")

    def is_restyled(self, draft: Draft, content: bytes) -> bool:
        return self._look_of(content) != draft.look

    def reworded(self, content: bytes, old: str, new: str) -> bytes:
        olds, news = old.split(_END), new.split(_END)
        unchanged = set(olds)
        if len(olds) != len(news) or any(
            one != other and other in unchanged for one, other in zip(olds, news, strict=True)
        ):
            raise Uncertain("its formatting has been changed, and the source's paragraphs moved")
        archive, changes = self._read(content), zip(olds, news, strict=True)

        def changed(passage: Passage) -> Passage:
            before, after = next(changes) if _wording(passage) else ("", "")
            if before == after:
                return passage
            if sorted(_TAG.findall(_wording(passage))) != sorted(_TAG.findall(after)):
                start = _start_of(before)
                raise Uncertain(f"its formatting has been changed where the source has: {start!r}")
            return _reworded(passage, after)

        texts = {}
        for member, document in sorted(archive.documents.items()):
            passages = (changed(passage) for slot in document.slots for passage in slot.passages)
            pieces = document.pieces(passages, _refuse)
            texts[member] = "".join(piece for piece, _ in pieces)
        return archive.packed(texts)

    def merged(self, text: str) -> bytes:
        wordings, texts = iter(text.split(_END)), {}
        for member, slots in self._slots.items():
            passages = (
                _reworded(passage, next(wordings, "")) if _wording(passage) else passage
                for slot in slots
                for passage in slot.translations
            )
            texts[member] = self._written(member, slots, passages)
        return self._archive.packed(texts)

    def unescape(self, text: str, source: str = "") -> str:
        counts: Counter[str] = Counter()
        opened: list[int] = []

        def numbered(tag: re.Match[str]) -> str:
            name = tag[0].strip("</>")
            counts[name] += not tag[0].startswith("</")
            if tag[0].startswith("</"):
                return f"</{name}{opened.pop() if opened else counts[name]}>"
            opened.extend([] if tag[0].endswith("/>") else [counts[name]])
            return tag[0].replace(name, f"{name}{counts[name]}")

        return html.unescape(_TAG.sub(numbered, text))

    def _read(self, content: bytes) -> ParsedFile:
        return parse_file(content, self.file.format, "it", self.file.translated)

    def _look_of(self, content: bytes) -> str:
        archive = self._read(content)
        try:
            return look_of(archive.archive, archive.documents.values())
        except (BadPackage, RecursionError):  # in a part that is not translated
            return content_digest(content)

    def _written(
        self, member: str, slots: Sequence[WrittenSlot], passages: Iterator[Passage]
    ) -> str:
        document, pieces = self._archive.documents[member], []
        for slot, written in zip(document.slots, slots, strict=True):
            own = list(islice(passages, len(slot.passages)))
            try:
                text = written.text if own == written.translations else slot.write(*own)
            except Unwritable:
                _refuse(slot)
            pieces += [written.before, text]
        return "".join([*pieces, document.text[document.slots[-1].end if slots else 0 :]])


def _refuse(slot: Slot) -> NoReturn:
    raise Uncertain(f"its correction to paragraph {slot.line} does not fit")


def _start_of(wording: str) -> str:
    return html.unescape(_TAG.sub("", wording)).strip()[:40]


def _tag(mark: Mark) -> str:
    return "" if mark.name == _UNSEEN else _NUMBERED_TAG.sub(r"<\1\2\4>", mark.raw)


def _is_tag(part: Part) -> bool:
    return isinstance(part, Mark) and part.is_markup and bool(_NUMBERED_TAG.fullmatch(part.raw))


def _wording(passage: Passage) -> str:
    pieces = (
        _tag(part)
        if isinstance(part, Mark) and _is_tag(part)
        else html.escape(part if isinstance(part, str) else part.raw, quote=False)
        for part in passage
    )
    return re.sub(r"[\r\n]", " ", "".join(pieces))


def _unnumbered(text: str, own: set[str]) -> str:
    return _NUMBERED_TAG.sub(lambda m: _tag(Mark(m[0], name=m[2])) if m[0] in own else m[0], text)


def _numbered_from_one(sentence: Sentence, own: set[str]) -> Sentence:
    """So that a sentence stays the same when one before it gains a tag."""
    numbers: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def renumbered(tag: re.Match[str]) -> str:
        if tag[0] not in own:
            return tag[0]
        number = numbers[tag[2]].setdefault(tag[3], len(numbers[tag[2]]) + 1)
        return f"<{tag[1]}{tag[2]}{number}{tag[4]}>"

    texts = sentence.source, sentence.translation, *sentence.alternatives
    source, translation, *others = (_NUMBERED_TAG.sub(renumbered, text) for text in texts)
    return sentence._replace(source=source, translation=translation, alternatives=others)


def _weighed(edit: Edit, old: str) -> Edit:
    """Styles may be read otherwise than they were written, so they alone make no correction."""
    if squeezed(_TAG.sub("", old)) != squeezed(_TAG.sub("", edit.text)) or edit.is_layout:
        return edit
    if old.count("\n") != edit.text.count("\n") or _spaces(old) != _spaces(edit.text):
        return edit
    has_moved = sorted(_TAG.findall(old)) == sorted(_TAG.findall(edit.text)) and "<span>" not in old
    is_kept = has_moved and _has_same_things(old, edit.text)
    return edit._replace(text=edit.text if is_kept else old, is_layout=True)


def _spaces(text: str) -> list[str]:
    return re.findall(r"[^ ]+", _TAG.sub("", text))


def _has_same_things(old: str, new: str) -> bool:
    """Two links could have changed places, unless all but one have kept a neighbouring word."""
    before, after = _things(old), _things(new)
    if {tag: len(own) for tag, own in before.items()} != {t: len(o) for t, o in after.items()}:
        return False
    return all(
        sum(set(one).isdisjoint(other) for one, other in zip(own, after[tag], strict=True)) < 2
        for tag, own in before.items()
    )


def _things(text: str) -> dict[str, list[list[str]]]:
    """For each tag that is no style, the words beside each of its occurrences."""
    pieces, things = _TAG.split(text), defaultdict(list)
    for before, tag, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        if tag.strip("</>") not in _STYLES and not tag.startswith("</"):
            things[tag].append([*words_of(before)[-1:], *words_of(after)[:1]])
    return things


def _reworded(passage: Passage, wording: str) -> Passage:
    """With the passage's own marks. A style that it does not have cannot be written."""
    if wording == _wording(passage):
        return passage
    unused: defaultdict[str, deque[Mark]] = defaultdict(deque)
    for mark in (part for part in passage if isinstance(part, Mark) and _is_tag(part)):
        unused[_tag(mark)].append(mark)
    closings = {mark.raw: mark for marks in unused.values() for mark in marks}
    parts: list[Part] = [mark for mark in unused[""] if mark.role is not Role.CLOSE]
    opened: list[Mark | None] = []
    for index, piece in enumerate(_TAG.split(wording)):
        if index % 2 == 0:
            parts.append(html.unescape(piece))
        elif piece.startswith("</"):
            if opened and (opening := opened.pop()):
                parts.append(closings[f"</{opening.raw[1:]}"])
        else:
            own = unused[piece].popleft() if unused[piece] else None
            parts += [own] if own else []
            opened += [] if piece.endswith("/>") else [own]
    ranges = (mark for mark in reversed(list(parts)) if isinstance(mark, Mark) and not _tag(mark))
    return tidied([*parts, *(closings[f"</{m.raw[1:]}"] for m in ranges if m.role is Role.OPEN)])
