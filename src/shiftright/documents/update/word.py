"""A Word file is compared by the wording of its paragraphs, because Word rewrites all its XML.

Its marks are numbered tags, which change whenever one is added. So a person's are told apart by
their name and their order.
"""

import html
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping

from shiftright.documents.formats import ParsedFile
from shiftright.documents.formats.document import Slot, Unwritable
from shiftright.documents.formats.docx import look
from shiftright.documents.formats.package import BadPackage
from shiftright.documents.update.wording import plain, words_of
from shiftright.files.manifest import Conflict
from shiftright.generation.fingerprint import digest
from shiftright.translation.passages import Mark, Passage, PassagePart, Role, tidied
from shiftright.translation.records import excerpt

_TAG = re.compile(r"(</?[a-z]+/?>)")
_NUMBERED_TAG = re.compile(r"<(/?)([a-z]+)(\d+)(/?)>")
_STYLES = ("b", "i", "u", "sup", "sub", "span", "ruby")  # a sentence is whole without them
_UNSEEN = "range"  # a bookmark, which Word leaves wherever someone has last typed


def look_of(parsed: ParsedFile, format: str) -> str:
    """Return a digest of all in a Word file or a book that an update does not merge."""
    package = parsed.archive
    checksums = {name: package.checksum(name) for name in package.names()}
    if format == "epub":  # reading programs keep their bookmarks in META-INF
        own = (n for n in checksums if n not in parsed.documents and not n.startswith("META-INF/"))
        return digest(sorted((name, checksums[name]) for name in own))
    try:
        return look.look_of(package, parsed.documents.values())
    except (BadPackage, RecursionError):  # in a part that is not translated
        return digest(checksums)


def with_marks_of(passage: Passage, other: Passage) -> Passage:
    """Return another wording of a paragraph, with the paragraph's marks but for its bookmarks."""
    old, new = _wording(passage), _wording(other)
    if not _has_same_anchored_tags(old, new):
        raise Conflict(f"links, notes or fields were changed in it, at {excerpt(plain(other))!r}")
    return _without_bookmarks(_reworded(passage, new))


def with_bookmarks_of(source: Passage, translation: Passage) -> Passage:
    """Put the source's bookmarks around a paragraph whose words a person has changed."""
    own = [part for part in source if isinstance(part, Mark) and part.name == _UNSEEN]
    closings = [mark for mark in own if mark.role is Role.CLOSE]
    return [
        *(mark for mark in own if mark not in closings),
        *_without_bookmarks(translation),
        *closings,
    ]


def reworded(present: ParsedFile, changes: Mapping[int, Slot]) -> bytes:
    """Return a person's own file, with new wording for the slots that have these `id`s."""

    def passages(slot: Slot) -> Iterator[Passage]:
        new = changes.get(id(slot), slot)
        for own, other in zip(slot.passages, new.passages, strict=False):
            if plain(own) == plain(other):
                yield own
                continue
            old_tags, new_tags = (sorted(_TAG.findall(_wording(one))) for one in (own, other))
            if old_tags != new_tags or len(slot.passages) != len(new.passages):
                start = excerpt(plain(own))
                raise Conflict(f"its formatting has been changed where the source has: {start!r}")
            yield with_bookmarks_of(own, _reworded(own, _wording(other)))

    texts = {}
    for member, document in present.documents.items():
        try:
            texts[member] = document.render(p for slot in document.slots for p in passages(slot))
        except Unwritable:
            raise Conflict("the new wording does not fit its formatting") from None
    return present.packed(texts)


def _without_bookmarks(passage: Passage) -> Passage:
    return tidied(part for part in passage if isinstance(part, str) or part.name != _UNSEEN)


def _tag(mark: Mark) -> str:
    return "" if mark.name == _UNSEEN else _NUMBERED_TAG.sub(r"<\1\2\4>", mark.raw)


def _is_tag(part: PassagePart) -> bool:
    return isinstance(part, Mark) and part.is_markup and bool(_NUMBERED_TAG.fullmatch(part.raw))


def _wording(passage: Passage) -> str:
    pieces = (
        _tag(part)
        if isinstance(part, Mark) and _is_tag(part)
        else html.escape(part if isinstance(part, str) else part.raw, quote=False)
        for part in passage
    )
    return re.sub(r"[\r\n]", " ", "".join(pieces))


def _has_same_anchored_tags(old: str, new: str) -> bool:
    """Whether links, notes and fields agree. All but one of a kind must keep an adjacent word."""
    before, after = _anchored_tags(old), _anchored_tags(new)
    if {tag: len(own) for tag, own in before.items()} != {t: len(o) for t, o in after.items()}:
        return False
    return all(
        sum(set(one).isdisjoint(other) for one, other in zip(own, after[tag], strict=True)) < 2
        for tag, own in before.items()
    )


def _anchored_tags(text: str) -> dict[str, list[list[str]]]:
    """Return the words beside each occurrence of each tag that is no style."""
    pieces, things = _TAG.split(text), defaultdict(list)
    for before, tag, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        if tag.strip("</>") not in _STYLES and not tag.startswith("</"):
            things[tag].append([*words_of(before)[-1:], *words_of(after)[:1]])
    return things


def _reworded(passage: Passage, wording: str) -> Passage:
    """Parse a wording into the passage's own marks. A style that it lacks is left out."""
    unused: defaultdict[str, deque[Mark]] = defaultdict(deque)
    for part in passage:
        if isinstance(part, Mark) and _is_tag(part):
            unused[_tag(part)].append(part)
    closings = {mark.raw: mark for marks in unused.values() for mark in marks}
    parts: list[PassagePart] = []
    opened: list[Mark | None] = []
    for index, piece in enumerate(_TAG.split(wording)):
        if index % 2 == 0:
            parts.append(html.unescape(piece))
        elif piece.startswith("</"):
            if opened and (opening := opened.pop()):
                parts.append(closings[f"</{opening.raw[1:]}"])
        else:
            own = unused[piece].popleft() if unused[piece] else None
            if own:
                parts.append(own)
            if not piece.endswith("/>"):
                opened.append(own)
    return tidied(parts)
