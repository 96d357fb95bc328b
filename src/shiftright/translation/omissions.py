"""Finds a part of the source that a translation leaves out, by asking the model.

Without a part that was translated, the output becomes far less likely. Without one that was left
out, it stays as likely as it was, or gains.
"""

from itertools import pairwise

import regex

from shiftright.translation import checks
from shiftright.translation.attempts import Attempt
from shiftright.translation.candidates import Candidate
from shiftright.translation.decoding import Work, score
from shiftright.translation.passages import (
    Passage,
    PassagePart,
    Range,
    Role,
    cut,
    marks_by_offset,
    outline,
)

# Each part costs a third of a search, so clauses are tested only if the output is suspect.
# A search takes an unlikely token where it skips something, or ends early.
SUSPECT_TOKEN_LOGPROB, SUSPECT_ENDING_LOGPROB = -3.5, -1.0
MIN_LOSS_PER_WORD = 1.0  # in log-probability; without a translated part, it is mostly over 4
MIN_PART_WORDS = 3
MAX_PARTS = 8
MAX_EXPANSION, SHORT_PART_CHARACTERS = 1.8, 20

_STOP = r"""\p{Sentence_Terminal}++["'”’»)]*+"""
# The sentence splitter took this for an abbreviation's stop, and may have been wrong.
_INNER_STOP = regex.compile(rf"{_STOP}\s+(?=\W*\p{{L}})")
_CLAUSE_END = regex.compile(rf"""{_STOP}\s+|[,;:،؛]["'”’»]*\s+|\s[-–—]\s|[。！？，；：](?=\w)""")
_LAST_WORDS = regex.compile(rf"(?r)(?<=\s)(?:\S+\s+){{{MIN_PART_WORDS - 1}}}\S+$")
_FINAL_STOP = regex.compile(rf"{_STOP}\s*$")
_WORD = regex.compile(r"\w+")
_ENDING = regex.compile(r"(?r)\W*$")


def find_omission(attempt: Attempt, is_suspect: bool) -> Work[Range | None]:
    """Return the first of the source's parts that the output does not depend on."""
    source, perturbation, candidate = attempt.prepared.text, attempt.perturbation, attempt.candidate
    parts, length_ratio = _sentences(source), checks.length_ratio(source, attempt.text)
    is_short = length_ratio < checks.SUSPECT_LENGTH_RATIO
    if is_suspect or is_short or _has_unlikely_token(candidate):
        parts = list(dict.fromkeys([*parts, *_clauses(source)]))
    # An output that is far longer than the rest of the source cannot be made of that alone.
    most_lacking = 1 - length_ratio / MAX_EXPANSION
    longest = most_lacking * len(source) + SHORT_PART_CHARACTERS
    if not (parts := [(start, end) for start, end in parts if end - start <= longest]):
        return None
    scores = yield from score(
        (perturbation.apply(_without(source, part)) for part in parts), candidate
    )
    total, count = sum(candidate.logprobs), len(candidate.logprobs)
    for part, logprobs in zip(parts, scores, strict=True):
        loss = total - sum(logprobs[-count:])
        if loss < MIN_LOSS_PER_WORD * checks.count_words(source[slice(*part)]):
            return part
    return None


def find_copied_sentence(attempt: Attempt) -> Range | None:
    """Return a second sentence that was passed through. A name would end with a capital too."""
    for start, end in _sentences(source := attempt.prepared.text):
        words = _WORD.findall(source[start:end])
        is_no_name = start and words[0].istitle() and words[-1].islower()
        if is_no_name and " ".join(words) in " ".join(_WORD.findall(attempt.text)):
            return start, end
    return None


def is_sentence(part: Range, source: str) -> bool:
    return part in _sentences(source)


def cut_around(sentence: Passage, omitted: Range, read: str) -> list[list[PassagePart]]:
    """Cut a sentence at the clause end or line break that is nearest to each edge of a part.

    `omitted` is a range of `read`, which is the sentence as the model read it.
    """
    text = outline(sentence)
    places = [end.end() for end in _CLAUSE_END.finditer(text)]
    places += [
        at + 1 for at, mark in marks_by_offset(sentence).items() if mark.role is Role.SOFT_BREAK
    ]
    edges = [edge * len(text) / len(read) for edge in omitted if 0 < edge < len(read)]
    nearest = {min(places, key=lambda at: abs(at - edge)) for edge in edges if places}
    return cut(sentence, sorted(at for at in nearest if at < len(text)))


def _has_unlikely_token(candidate: Candidate) -> bool:
    logprobs = candidate.logprobs or [0.0]
    ending = logprobs[-2:]  # the stop, and the end token
    return min(logprobs) < SUSPECT_TOKEN_LOGPROB or min(ending) < SUSPECT_ENDING_LOGPROB


def _sentences(source: str) -> list[Range]:
    """Return what would be its sentences, if each inner stop ended one. A lone `Mr.` is none."""
    parts = _between([stop.end() for stop in _INNER_STOP.finditer(source)], source)
    return [(a, b) for a, b in parts if b == len(source) or " " in source[a:b].strip()]


def _clauses(source: str) -> list[Range]:
    """Return its clauses, and its last words, which are lost most often."""
    parts = _between([end.end() for end in _CLAUSE_END.finditer(source)], source)
    if (last := _LAST_WORDS.search(source)) and last.start() > (parts[-1][0] if parts else 0):
        parts.append(last.span())
    return [part for part in parts if checks.count_words(source[slice(*part)]) >= MIN_PART_WORDS]


def _between(cuts: list[int], source: str) -> list[Range]:
    cuts = cuts[:: len(cuts) // MAX_PARTS + 1]
    return list(pairwise([0, *cuts, len(source)])) if cuts else []


def _without(source: str, part: Range) -> str:
    """Take a part out, and keep the source's opening capital and its last sign."""
    before, after = source[: part[0]], source[part[1] :]
    if not before:
        return after[:1].upper() + after[1:] if source[:1].isupper() else after
    if after or _FINAL_STOP.search(before):
        return (before + after).rstrip()
    ending: str = _ENDING.findall(source)[0]
    return _ENDING.sub("", before, count=1) + ending
