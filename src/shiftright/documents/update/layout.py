"""Cuts a translated document into paragraphs and lines of markup, and merges edits to those lines.

It is a three-way merge. The base is the layout that the old source gave. A person's changes to it
move to the layout of the new source, in which each paragraph is known by its source.
"""

import re
from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from shiftright.documents.formats import ParsedFile, parse_file
from shiftright.documents.formats.document import Document, FormatContext, Slot
from shiftright.documents.update.align import Region, gaps, matches, moves
from shiftright.documents.update.history import short_digest
from shiftright.documents.update.units import PlacedParagraph, Removed, SourceFile, ambiguous_edit
from shiftright.documents.update.wording import signature, without_marks, words_of
from shiftright.inputs.languages import Pair
from shiftright.translation.passages import has_words

MEMBER = "\0{}\0"  # starts each member of a book; XML has no NUL
_BULLET = re.compile(r"\s*[*+-]\s+")
_CUE_NUMBER = re.compile(r"(?m)^\d+(?=[ \t]*\n.*-->)")
_SUBTITLES = ("srt", "vtt")
_MAX_SLIDE = 8  # tokens by which a change may be moved, where its place is ambiguous


@dataclass(eq=False)
class Paragraph:
    """A paragraph of a translated file. In subtitles, it is one speaker's lines in one cue."""

    text: str
    member: str
    slot: Slot

    @cached_property
    def wording(self) -> str:
        return " ".join(map(signature, self.slot.passages))


LayoutItem = str | Paragraph


def parse_translation(content: str | bytes, file: SourceFile) -> ParsedFile:
    target = file.languages.named_target
    context = FormatContext(Pair(target, target), is_translation=True)
    return parse_file(content, file.format, f"the translation of {file.name}", context)


def members_of(parsed: ParsedFile, format: str) -> list[tuple[str, Document]]:
    """Return a file's documents in an order that saving it does not change."""
    members = list(parsed.documents.items())
    return sorted(members) if format == "docx" else members


def tokens_of(parsed: ParsedFile, format: str) -> list[LayoutItem]:
    """Return the paragraphs and the markup, with plain line ends and none at the very end.

    Word rewrites its XML on saving, so of that there are only the paragraphs.
    """
    tokens: list[LayoutItem] = []
    for member, document in members_of(parsed, format):
        text, position = document.text, 0
        if format == "epub":
            tokens.append(MEMBER.format(member))
        for slot in (slot for slot in document.slots if any(map(has_words, slot.passages))):
            own = text[slot.start : slot.end]
            start = slot.end - len(own.lstrip())
            if format != "docx":
                tokens += markup_tokens(text[position:start])
            tokens.append(Paragraph(_with_plain_line_ends(own.strip()), member, slot))
            position = start + len(own.strip())
        if format != "docx":
            tokens += markup_tokens(text[position:])
    return tokens[:-1] if tokens and is_line_break(tokens[-1]) else tokens


def markup_tokens(text: str) -> list[str]:
    """Cut at line breaks and between tags. Blank lines belong to the break before them."""
    tokens = re.split(r"((?:\n[ \t]*(?=\n))*\n)|(?<=>)(?=<)", _with_plain_line_ends(text))
    return [token for token in tokens if token]


def paragraph_at(tokens: Sequence[LayoutItem], index: int) -> Paragraph:
    paragraph = tokens[index]
    assert isinstance(paragraph, Paragraph)
    return paragraph


def text_of(tokens: Sequence[LayoutItem]) -> str:
    return "".join(token if isinstance(token, str) else token.text for token in tokens)


def rendering_of(tokens: Sequence[LayoutItem], format: str) -> str:
    """Return a digest by which to tell whether a file has been edited."""
    if format == "docx":
        return short_digest([token.wording for token in tokens if isinstance(token, Paragraph)])
    return short_digest(text_of(tokens))


def is_line_break(token: object) -> bool:
    return isinstance(token, str) and token.endswith("\n")


def markup_key(token: str, format: str) -> str:
    """Return what is left of markup once a formatter's choices are taken away."""
    if token.endswith("\n"):
        return "\n\n" if token.count("\n") > 1 else "\n"
    if format in _SUBTITLES and token.strip().isdecimal():
        return "1"  # cues are numbered anew
    return "-" if _BULLET.fullmatch(token) else re.sub(r"\s+|(?<=-)-+", "", token)


def leads_of(tokens: Sequence[str | PlacedParagraph | Paragraph], format: str) -> dict[int, str]:
    """Return the markup between each paragraph and the one before it, by the paragraph's index."""
    places = [index for index, token in enumerate(tokens) if not isinstance(token, str)]
    return {
        end: "".join(markup_key(str(token), format) for token in tokens[start + 1 : end]).strip()
        for start, end in pairwise([-1, *places])
    }


def renumbered(text: str, model: str, format: str) -> str:
    """Give subtitles the numbers of `model`'s cues, or if their count differs, new ones."""
    if format not in _SUBTITLES:
        return text
    count, numbers = len(_CUE_NUMBER.findall(text)), _CUE_NUMBER.findall(model)
    in_order = iter(numbers if len(numbers) == count else map(str, range(1, count + 1)))
    return _CUE_NUMBER.sub(lambda _: next(in_order), text)


@dataclass
class LayoutMerge:
    format: str
    base: Sequence[str | PlacedParagraph]
    present: Sequence[LayoutItem]
    owners: Mapping[int, int]  # from the present paragraphs to the base's
    taken: Set[int]  # the present paragraphs that the new layout has as translations
    new: Sequence[LayoutItem]
    texts: list[str]  # what to write for each new token
    successors: Mapping[int, int]  # from the base's paragraphs to the new ones
    unchanged: Set[int]  # the base's paragraphs whose source is the same
    removed: list[Removed] = field(default_factory=list)

    def merged(self) -> str:
        """Return the new text with the edits. Raises Conflict if an edit's place is not certain."""
        pieces = {i: i for i, one in enumerate(self.base) if isinstance(one, PlacedParagraph)}
        self._base_keys = self._keys(self.base, pieces)
        self._present_keys = self._keys(self.present, self.owners)
        self._new_keys = self._keys(self.new, {j: i for i, j in self.successors.items()})
        self._places = self._find_places()
        self._inserted = [""] * (len(self.new) + 1)  # before each new token
        self._own_texts = list(self.texts)
        pairs = matches(self._base_keys, self._present_keys)
        self._matched = set(pairs)
        self._respell(pairs)
        for start, end, first, last in gaps(pairs, len(self.base), len(self.present)):
            if start == end:
                self._insert(start, first, last)
            elif first == last:
                self._delete(start, end, first)
            else:
                self._replace(start, end, first, last)
        return "".join(a + b for a, b in zip(self._inserted, [*self.texts, ""], strict=True))

    def _keys(
        self, tokens: Sequence[str | PlacedParagraph | Paragraph], known: Mapping[int, int]
    ) -> list[Hashable]:
        """Return the keys to align by: a known paragraph's index in the base, or else the text."""
        texts = (one.text if isinstance(one, Paragraph) else one for one in tokens)
        return [
            known[index] if index in known else markup_key(str(text), self.format)
            for index, text in enumerate(texts)
        ]

    def _find_places(self) -> dict[int, int]:
        """Find the base's tokens among the new ones. What has moved takes its neighbours along."""
        old, new = self._base_keys, self._new_keys
        places = dict(matches(old, new))
        taken = set(places.values())
        left = Region(
            [i for i in range(len(old)) if i not in places],
            [j for j in range(len(new)) if j not in taken],
        )
        moved = [(i, j) for i, j in moves(old, new, left) if words_of(str(old[i]))]
        places |= moved
        taken |= {j for _, j in moved}
        for (i, j), step in ((pair, step) for pair in moved for step in (-1, 1)):
            while 0 <= (i := i + step) < len(old) and 0 <= (j := j + step) < len(new):
                if i in places or j in taken or old[i] != new[j]:
                    break
                places[i] = j
                taken.add(j)
        return places

    def _respell(self, pairs: Sequence[tuple[int, int]]) -> None:
        """Keep a formatter's spelling. A new item needs its list's bullet, to stay in that list."""
        bullet = ""
        for i, at in pairs:
            was, now, j = self.base[i], self.present[at], self._places.get(i)
            if isinstance(now, str) and j is not None and was == self.new[j]:
                self.texts[j] = now
                if self._base_keys[i] == "-" and now != was:
                    bullet = bullet or now.strip()
        if not bullet:
            return
        known = set(self._places.values())
        for j, key in enumerate(self._new_keys):
            if key == "-" and j in known:
                bullet = self.texts[j].strip()
            elif key == "-":
                self.texts[j] = re.sub(r"\S", bullet, self.texts[j])

    def _insert(self, at: int, first: int, last: int) -> None:
        if not self.taken.isdisjoint(range(first, last)):
            rest = [self.present[k] for k in range(first, last) if k not in self.taken]
            self._name_markup(rest, "")
            return
        for shift in self._slides(at, at, first, last):
            i, keys = at + shift, self._present_keys[first + shift : last + shift]
            after_previous = self._places.get(i - 1, -2) + 1 if i else 0
            for j in (after_previous, self._places.get(i, -1)):
                around = _around(self._base_keys, self.base, i)
                if j >= 0 and around == _around(self._new_keys, self.new, j):
                    is_in_source = self._new_keys[j : j + len(keys)] == keys
                    if not is_in_source or self._places.get(i) == j:
                        self._inserted[j] += self._written(first + shift, last + shift)
                    return
        if words_of(text := text_of(self.present[first:last])):
            raise ambiguous_edit(text.strip())

    def _delete(self, start: int, end: int, at: int) -> None:
        for shift in self._slides(start, end, at, at):
            if (j := self._place(start + shift, end + shift)) is not None:
                self.texts[j : j + end - start] = [""] * (end - start)
                return
        for i in range(start, end):
            if i in self.unchanged and i in self._places:
                self._delete_line(self._places[i])
            elif isinstance(self.base[i], PlacedParagraph) and i in self._places:
                self.removed.append(Removed("", ""))

    def _delete_line(self, j: int) -> None:
        """Delete a paragraph, with the markup on its line unless another paragraph is there too."""

        def is_markup(k: int) -> bool:
            token = self.new[k] if 0 <= k < len(self.new) else None
            return isinstance(token, str) and not is_line_break(token)

        start, end = j, j + 1
        while is_markup(start - 1):
            start -= 1
        while is_markup(end):
            end += 1
        beside = self.new[max(start - 1, 0) : start], self.new[end : end + 1]
        is_alone = all(is_line_break(token) for side in beside for token in side)
        start, end = (start, min(end + 1, len(self.new))) if is_alone else (j, j + 1)
        self.texts[start:end] = [""] * (end - start)

    def _replace(self, start: int, end: int, first: int, last: int) -> None:
        old, own = self.base[start:end], range(first, last)
        if (j := self._place(start, end)) is not None and self.taken.isdisjoint(own):
            self.texts[j : j + len(old)] = [""] * len(old)
            self.texts[j] = self._written(first, last)
        elif all(isinstance(token, str) for token in old) and self.owners.keys().isdisjoint(own):
            self._name_markup(self.present[first:last], "".join(map(str, old)))
        else:
            raise ambiguous_edit(text_of(self.present[first:last]).strip())

    def _name_markup(self, tokens: Sequence[LayoutItem], earlier: str) -> None:
        """Save an edit that has no place, unless it only respells, or the source has it too."""
        text = text_of(tokens)
        is_new = not self._new_key_set.issuperset(self._keys(tokens, {}))
        if is_new and words_of(text) != words_of(earlier):
            self.removed.append(Removed(earlier.strip(), text.strip()))

    @cached_property
    def _new_key_set(self) -> set[Hashable]:
        return set(self._new_keys)

    def _place(self, start: int, end: int) -> int | None:
        """Return where the base's tokens are among the new, if they are together and unchanged."""
        paragraphs = (i for i in range(start, end) if isinstance(self.base[i], PlacedParagraph))
        if not all(i in self.unchanged for i in paragraphs):
            return None
        j = self._places.get(start, -1)
        return j if all(self._places.get(i) == j + i - start for i in range(start, end)) else None

    def _slides(self, start: int, end: int, first: int, last: int) -> range:
        """Return the shifts under which an insertion or a deletion gives the same text."""
        keys = self._present_keys if start == end else self._base_keys
        a, b = (first, last) if start == end else (start, end)

        def slides(shift: int, neighbour: tuple[int, int]) -> bool:
            return neighbour in self._matched and keys[a + shift] == keys[b + shift]

        low = high = 0
        while low > -_MAX_SLIDE and slides(low - 1, (start + low - 1, first + low - 1)):
            low -= 1
        while high < _MAX_SLIDE and slides(high, (end + high, last + high)):
            high += 1
        return range(low, high + 1)

    def _written(self, first: int, last: int) -> str:
        """Return a person's tokens. A paragraph that they have moved must not have changed."""
        pieces = []
        for at in range(first, last):
            if (owner := self.owners.get(at)) is None:
                pieces.append(text_of([self.present[at]]))
            elif owner in self.unchanged:
                pieces.append(self._own_texts[self.successors[owner]])
            else:
                raise ambiguous_edit(without_marks(paragraph_at(self.present, at).wording))
        return "".join(pieces)


def _around(keys: Sequence[Hashable], tokens: Sequence[object], at: int) -> list[Hashable]:
    """Return what stands on each side of a place. An insertion may hold that markup again."""

    def kind(index: int) -> Hashable:
        if not 0 <= index < len(keys) or is_line_break(tokens[index]):
            return "\n"
        return keys[index] if isinstance(tokens[index], str) else None

    return [kind(at - 1), kind(at)]


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
