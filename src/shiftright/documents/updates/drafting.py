"""Makes a document's draft. What an earlier draft holds is not translated again."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from shiftright.documents.formats.document import Document
from shiftright.documents.translating import Progress, member_name, passages_of, translated_pieces
from shiftright.documents.updates.cutting import cut_paragraph, lines_between, squeezed
from shiftright.documents.updates.drafts import Sentence, Unit, with_plain_line_ends
from shiftright.translation.memory import with_nameless_tags
from shiftright.translation.passages import Passage, Role, has_role, joined
from shiftright.translation.records import SentenceRecord
from shiftright.translation.translator import Translator


class WrittenSlot(NamedTuple):
    before: str  # since the last one
    text: str
    translations: list[Passage]
    sentences: list[range]  # their numbers, for each of those


class Drafter:
    """Translates, and holds the sentences back until it is known which ones were corrected."""

    def __init__(self, translator: Translator, name: str, earlier: Iterable[Sentence] = ()) -> None:
        self.name = name
        self.sentences: list[Sentence] = []
        earlier = list(earlier)
        self._earlier = {_shapes(one): one for one in earlier}
        if earlier:
            translator = translator.remembering({one.source: one.translation for one in earlier})
        self.translator = translator.recording_to(self._add)

    def write(
        self, document: Document, member: str = "", progress: Progress | None = None
    ) -> tuple[str, list[WrittenSlot]]:
        """The translated text, and what each slot became."""
        name = member_name(self.name, member) if member else self.name
        passages: list[Passage] = []
        ranges: list[range] = []

        def translations() -> Iterator[Passage]:
            first = len(self.sentences)
            for passage in self.translator.translate_passages(passages_of(document, name)):
                passages.append(passage)
                ranges.append(range(first, first := len(self.sentences)))
                yield passage

        pieces, slots, position = [], list[WrittenSlot](), 0
        lines = document.text.count("\n") + (not document.text.endswith("\n"))
        for piece, line in translated_pieces(self.translator, document, name, translations()):
            pieces.append(piece)
            if line:
                slot = document.slots[len(slots)]
                before, position = slot.start - position, slot.end
                slots.append(WrittenSlot(piece[:before], piece[before:], [*passages], [*ranges]))
                passages.clear()
                ranges.clear()
            if progress:
                progress(min(line or lines, lines), lines)
        return "".join(pieces), slots

    def cut(self, document: Document, member: str = "") -> tuple[str, list[Unit]]:
        """The translated text, and its units."""
        text, slots = self.write(document, member)
        units: list[Unit] = []
        between: list[str] = []
        for slot, written in zip(document.slots, slots, strict=True):
            between.append(written.before)
            if not any(written.sentences):
                between.append(written.text)
                continue
            units += lines_between(with_plain_line_ends("".join(between)))
            between.clear()
            own, *inner = written.sentences
            marks = (joined([p]) for p in slot.passages[0] if has_role(p, Role.SEAM))
            units += cut_paragraph(
                with_plain_line_ends(written.text),
                self._translations(own),
                self._translations(number for numbers in inner for number in numbers),
                [with_plain_line_ends(seam) for seam in marks if seam.strip()],
            )
        between.append(document.text[document.slots[-1].end :] if slots else text)
        units += lines_between(with_plain_line_ends("".join(between)))
        return text, units

    def _translations(self, numbers: Iterable[int]) -> dict[int, str]:
        return {number: self.sentences[number].translation for number in numbers}

    def _add(self, record: SentenceRecord) -> None:
        """The memory takes every match for a person's, so an old one gets its warnings back."""
        sentence = Sentence.of(record, self.name)
        if record.is_reused and (old := self._earlier.get(_shapes(sentence))):
            sentence = sentence._replace(
                confidence=old.confidence,
                warnings=old.warnings,
                alternatives=old.alternatives,
                is_by_hand=old.is_by_hand,
            )
        self.sentences.append(sentence)


def _shapes(sentence: Sentence) -> tuple[str, ...]:
    """A memory also matches a sentence whose tags are spelled otherwise."""
    texts = sentence.source, sentence.translation
    return tuple(squeezed(with_nameless_tags(text)) for text in texts)
