"""Ways to show a marked sentence to the model, each with the check that its output must pass."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from shiftright.translation.glossary import count_term
from shiftright.translation.marks import Mark, Passage, Role, tidied
from shiftright.translation.protection import as_the_model_reads

# Models copy these through, nearly always. The second kind gets its turn when the first fails.
_STAND_INS = (
    [f"{start}{end}" for end in "XYWKV" for start in ("QZ", "KV", "JW", "XB")],
    [f"{letter}{digit}" for letter in "XYZ" for digit in range(1, 10)],
)
_SHOWN = (Role.WORD, Role.ORNAMENT, Role.TERM)
_GLUE = re.compile(r"\s*|[/:._@×-]")  # between two marks that can share a stand-in


@dataclass
class Draft:
    text: str = ""  # what the model reads
    stand_ins: dict[str, list[str | Mark]] = field(default_factory=dict)
    terms: Counter[str] = field(default_factory=Counter)  # that the model itself has to write
    tags: list[tuple[int, Mark]] = field(default_factory=list)  # by their offsets into `text`

    def survived(self, translation: str) -> bool:
        if any(translation.count(name) != 1 for name in self.stand_ins):
            return False
        ordered = [
            translation.index(name)
            for name, parts in self.stand_ins.items()
            if any(isinstance(part, Mark) and part.keeps_order for part in parts)
        ]
        return ordered == sorted(ordered) and all(
            count_term(term, translation) >= count for term, count in self.terms.items()
        )

    def restored(self, translation: Passage) -> list[str | Mark]:
        """With each stand-in replaced by what it stood for."""
        if not self.stand_ins:
            return list(translation)
        pattern = re.compile(f"({'|'.join(self.stand_ins)})")
        parts: list[str | Mark] = []
        for part in translation:
            for piece in pattern.split(part) if isinstance(part, str) else [part]:
                parts += self.stand_ins.get(piece, [piece]) if isinstance(piece, str) else [piece]
        return tidied(parts)


def drafts(sentence: Passage, can_spell: Callable[[str], bool]) -> Iterator[Draft]:
    """From the one that reads best to the one most likely to survive."""
    marks = [part for part in sentence if isinstance(part, Mark)]
    if any(mark.role is Role.TERM and can_spell(mark.raw) for mark in marks):
        yield from _draft(sentence, _STAND_INS[0], can_spell)
    has_stand_ins = any(mark.role in _SHOWN for mark in marks)
    for names in _STAND_INS if has_stand_ins else _STAND_INS[:1]:
        yield from _draft(sentence, names, lambda _: False)


def _draft(sentence: Passage, names: list[str], writes: Callable[[str], bool]) -> Iterator[Draft]:
    """One draft, or none if the stand-ins run out."""
    taken = " ".join(part if isinstance(part, str) else part.raw for part in sentence)
    unused = (name for name in names if name not in taken)
    draft = Draft()
    for group in _grouped(sentence):
        part = group[0]
        if isinstance(part, str):
            draft.text += as_the_model_reads(part)
        elif part.role is Role.TERM and writes(part.raw):
            draft.text += part.raw
            draft.terms[part.raw] += 1
        elif part.role not in _SHOWN:
            draft.tags.append((len(draft.text), part))
        elif name := next(unused, None):
            draft.text += name
            draft.stand_ins[name] = group
        else:
            return
    yield draft


def _grouped(sentence: Passage) -> list[list[str | Mark]]:
    """Each part alone, except that runs such as `{day}/{month}` stay together."""
    groups: list[list[str | Mark]] = []
    for part in sentence:
        groups.append([part])
        for size in 2, 3:
            run = groups[-size:]
            ends_fit = len(run) == size and _is_opaque(run[0][0]) and _is_opaque(part)
            between = run[1][0] if ends_fit and size == 3 else ""
            if ends_fit and isinstance(between, str) and _GLUE.fullmatch(between):
                run[0] += [item for group in run[1:] for item in group]
                del groups[1 - size :]
                break
    return groups


def _is_opaque(part: str | Mark) -> bool:
    return isinstance(part, Mark) and part.role in (Role.WORD, Role.ORNAMENT)
