"""What SRT and WebVTT share: the text of the cues.

A sentence is read whole across its cues, and its translation is shared out over them again.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from typing import NamedTuple

from shiftright.documents.formats.document import FormatContext, Line, Slot, lines_of, prose_slot
from shiftright.documents.formats.wrapping import visible_width, wrapped
from shiftright.tokenization.sentences import split_sentences
from shiftright.translation.passages import (
    LINE_BREAK,
    TAGS,
    Mark,
    Passage,
    PassagePart,
    Role,
    has_role,
    joined,
    marked,
    outline,
    tidied,
)

_MAX_LINES = 10  # of a cue that are read as one; no screen shows more
_MAX_EDGE_MARKS = 20  # tags and signs around a turn
_MAX_CHARACTERS = 350  # that are read as one, for captions that have no punctuation
# Seconds within a sentence, before a capital and before a small letter.
_SHORT_PAUSE, _LONG_PAUSE = 3.0, 15.0
_MIN_WIDTH = 32  # columns, as on television; a file with shorter lines just has little to say
_MARKUP = re.compile(
    r"<(?P<slash>/?)(?P<tag>[A-Za-z]*)(?:(?<=[A-Za-z])|\d+:)[^<>]{0,300}>"
    r"|\{\\(?P<style>[ibus])(?P<switch>[01])\}|\{\\[^{}]{0,300}\}|\\[Nh]"
)
# A line that a new speaker starts: with a dash, a name in capitals or a voice tag.
_SPEAKER = re.compile(
    r"(?:<(?!v[ .])[^<>]*>|\{[^{}]*\}|\s)*(?:[-–—]|>>|&gt;&gt;|[A-Z][A-Z\d .']+:|<v[ .]|[♪\[(])"
)
_VOICE = re.compile(r"<v[ .][^<>]*>")
_OPENING = re.compile(r"\s*(?:[-–—]|>>|&gt;&gt;|\.\.\.|…|♪)\s*|\s+")
_REOPENED = re.compile(r"</([ibu])>[ \t]*[\r\n]+[ \t]*<\1>")  # each line may have its own
_RECOLOURED = re.compile(r"</(font|c)>[ \t]*[\r\n]+[ \t]*<\1[ .][^<>]*>", re.IGNORECASE)
_COLOUR = re.compile(r"<(?:font |c\.)[^<>]*>|\{\\1?c&[^{}]*\}", re.IGNORECASE)
_ENDED = re.compile(r"""(?:[.!?。！？؟।♪\])）-]|–|—)["'”’»\s]*$""")
_TIMESTAMP = re.compile(r"<\d+:[\d:.]+>")  # of one word, inside its cue
_TIME = re.compile(r"(?:(\d+):)?(\d+):(\d+)(?:[,.:](\d+))?")
NEXT_CUE = "cue"


class Cue(NamedTuple):
    timing: Line
    lines: Sequence[Line]


@dataclass(frozen=True)
class _Turn:
    """One speaker's lines in one cue, without the dash or the markup around all of them."""

    cue: Cue
    lines: Sequence[Line]
    start: int
    end: int
    passage: Passage
    indent: int  # columns that show before it

    @property
    def text(self) -> str:
        return outline(self.passage).strip()


def cue_slots(
    text: str,
    cues: Sequence[Cue],
    context: FormatContext,
    unescape: Callable[[str], str],
    escape: Callable[[str], str],
) -> list[Slot]:
    turns = [_turn(text, cue, lines, unescape) for cue in cues for lines in _by_speaker(cue.lines)]
    shown = (part for cue in cues for line in cue.lines for part in line.text.strip().split("\\N"))
    widths = (visible_width(_parts(line, unescape)) for line in shown)
    width = max(_MIN_WIDTH, *widths, 0)
    slots = []
    # A translation's sentences may be cut otherwise than its source's, so its turns stay apart.
    apart = [[turn] for turn in turns]
    for chain in apart if context.is_translation else _chains(turns, context.languages.source):
        passage = list(chain[0].passage)
        for before, turn in pairwise(chain):
            passage += [
                Mark(text[before.end : turn.start], Role.SOFT_BREAK, NEXT_CUE),
                *turn.passage,
            ]
        write = partial(_written, turns=chain, width=width, escape=escape)
        line = chain[0].lines[0].number
        slots.append(prose_slot(text, chain[0].start, chain[-1].end, line, passage, write))
    return slots


def _by_speaker(lines: Sequence[Line]) -> list[list[Line]]:
    turns: list[list[Line]] = []
    for line in lines:
        is_full = not turns or len(turns[-1]) == _MAX_LINES
        if is_full or _SPEAKER.match(line.text) or _changes_colour(turns[-1][0], line):
            turns.append([])
        turns[-1].append(line)
    return turns


def _colour(line: Line) -> str:
    """Return the tag that colours all of a line's words, which is how captions show a speaker."""
    first = _COLOUR.search(line.text)
    if first is None or _COLOUR.search(line.text, first.end()):
        return ""
    after = re.split(r"(?i)</(?:font|c)>|\{\\1?c\}", line.text[first.end() :], maxsplit=1)[1:]
    outside = _MARKUP.sub("", "".join([line.text[: first.start()], *after]))
    return "" if any(map(str.isalnum, outside)) else re.sub(r"[\"']", "", first[0].lower())


def _changes_colour(line: Line, following: Line) -> bool:
    return len({_colour(line), _colour(following)} - {""}) == 2


def _unbroken(text: str, lines: Sequence[Line]) -> str:
    """Remove the tags that close at the end of one of these lines and open again on the next."""
    has_one_colour = len(lines) > 1 and all(map(_colour, lines))
    return _REOPENED.sub(" ", _RECOLOURED.sub("\n", text) if has_one_colour else text)


def _turn(text: str, cue: Cue, lines: Sequence[Line], unescape: Callable[[str], str]) -> _Turn:
    start, end = lines[0].start, lines[-1].end
    parts = marked([text[start:end]], _markup)
    for _ in range(_MAX_EDGE_MARKS):
        if not parts:
            break
        first, last = parts[0], parts[-1]
        if isinstance(first, str) and (opening := _OPENING.match(first)):
            parts, start = tidied([first[opening.end() :], *parts[1:]]), start + opening.end()
        elif isinstance(last, str) and (kept := last.rstrip().removesuffix("♪")) != last:
            parts, end = tidied([*parts[:-1], kept]), end - len(last) + len(kept)
        elif isinstance(first, Mark) and _reaches_the_end(first, parts, lines):
            parts, start = parts[1:], start + len(first.raw)
        elif isinstance(last, Mark) and not _has_partner(last, parts):
            parts, end = parts[:-1], end - len(last.raw)
        else:
            break
    words = " ".join(line.text.strip(" \t") for line in lines_of(_unbroken(text[start:end], lines)))
    indent = visible_width(_parts(text[lines[0].start : start], unescape))
    return _Turn(cue, lines, start, end, _parts(words, unescape), indent)


def _reaches_the_end(mark: Mark, parts: Passage, lines: Sequence[Line]) -> bool:
    """Whether a mark at the start applies to the whole turn."""
    if mark.role is not Role.OPEN:
        return True
    last = max(i for i, p in enumerate(parts) if isinstance(p, Mark) and p.name == mark.name)
    between = _unbroken(joined(parts[1:last]), lines)
    return last == 0 or not (outline(parts[last:]).strip() or _closing(mark).raw in between)


def _has_partner(mark: Mark, parts: Passage) -> bool:
    own = [p.role for p in parts if isinstance(p, Mark) and p.name == mark.name]
    return mark.role is Role.CLOSE and own.count(Role.OPEN) >= own.count(Role.CLOSE)


def _parts(text: str, unescape: Callable[[str], str]) -> list[PassagePart]:
    return [unescape(part) if isinstance(part, str) else part for part in marked([text], _markup)]


def _markup(text: str) -> Iterator[tuple[int, int, Mark]]:
    for match in _MARKUP.finditer(text):
        name = (match["tag"] or match["style"] or "").lower()
        if match[0] == "\\N":
            mark = Mark(match[0], Role.BREAK, LINE_BREAK)
        elif match[0] == "\\h":
            mark = Mark(match[0], Role.CHARACTER, "\xa0")
        elif name in ("", "v"):
            mark = Mark(match[0], Role.BREAK if name else Role.HIDDEN)
        else:
            is_closing = match["slash"] or match["switch"] == "0"
            mark = Mark(match[0], Role.CLOSE if is_closing else Role.OPEN, name)
        yield *match.span(), mark


def _chains(turns: Sequence[_Turn], language: str | None) -> list[list[_Turn]]:
    """Group the turns that share a sentence."""
    # Chapter titles and lyrics have no stops, and there a capital is the only sign of a new start.
    is_punctuated = 5 * sum(bool(_ENDED.search(turn.text)) for turn in turns) >= len(turns)
    chains: list[list[_Turn]] = []
    for turn in turns:
        has_room = chains and sum(len(t.text) for t in [*chains[-1], turn]) <= _MAX_CHARACTERS
        if has_room and _runs_on(chains[-1][-1], turn, is_punctuated, language or "en"):
            chains[-1].append(turn)
        else:
            chains.append([turn])
    return chains


def _runs_on(turn: _Turn, following: _Turn, is_punctuated: bool, language: str) -> bool:
    has_text = all(any(map(str.isalnum, one.text)) for one in (turn, following))
    is_other_speaker = _changes_colour(turn.lines[0], following.lines[0])
    if turn.cue is following.cue or is_other_speaker or not has_text:
        return False
    pause = _seconds(following.cue.timing.text)[0] - _seconds(turn.cue.timing.text)[1]
    first, other = turn.lines[0].text, following.lines[0].text
    voice = _VOICE.search(other)
    is_timed = any(_TIMESTAMP.search(line.text) for line in [*turn.lines, *following.lines])
    if is_timed or (voice and voice[0] not in first) or pause > _LONG_PAUSE:
        return False
    if following.text[0].islower():  # even after a dash, which may only say that it goes on
        return not turn.text.endswith(("!", "?", "]"))
    if pause > _SHORT_PAUSE or (_SPEAKER.match(other) and not voice) or "♪" in first:
        return False
    if _ENDED.search(turn.text):  # unless with an abbreviation, such as Mr.
        last_word = turn.text.split()[-1]
        joint = f"{last_word} {following.text.split()[0]}"
        return (
            last_word[:-1].isalpha()
            and last_word[-1] == "."
            and not split_sentences(joint, language)[1:]
        )
    return is_punctuated or not following.text[0].isupper()


def _seconds(timing: str) -> list[float]:
    return [
        3600 * int(hours or 0) + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")
        for hours, minutes, seconds, fraction in _TIME.findall(timing)
    ]


def _written(
    passage: Passage, turns: Sequence[_Turn], width: int, escape: Callable[[str], str]
) -> str:
    shares: list[list[PassagePart]] = [[]]
    soft_breaks = []
    for part in passage:
        if isinstance(part, Mark) and part.name == NEXT_CUE:
            shares.append([])
            soft_breaks.append(part.raw)
        else:
            shares[-1].append(part)
    filled = zip(turns, _filled(_with_own_tags(shares)), strict=True)
    texts = [_in_time_order(_lines(share, turn, width, escape)) for turn, share in filled]
    return "".join(
        text + soft_break for text, soft_break in zip(texts, [*soft_breaks, ""], strict=True)
    )


def _in_time_order(text: str) -> str:
    """Sort the timestamps of words, which have moved with them."""
    times = iter(sorted(_TIMESTAMP.findall(text), key=_seconds))
    return _TIMESTAMP.sub(lambda _: next(times), text)


def _with_own_tags(shares: Sequence[Passage]) -> Iterator[Passage]:
    """Close each open tag at the end of its cue, and open it again in the next."""
    opened: list[Mark] = []
    for share in shares[:-1]:
        reopened = list(opened)
        for part in share:
            if isinstance(part, Mark) and part.role is Role.OPEN and part.is_markup:
                opened.append(part)
            elif has_role(part, Role.CLOSE) and opened:
                opened.pop()
        yield [*reopened, *share, *map(_closing, reversed(opened))]
    yield [*opened, *shares[-1]]


def _closing(tag: Mark) -> Mark:
    raw = f"</{tag.name}>" if tag.raw.startswith("<") else f"{{\\{tag.name}0}}"
    return Mark(raw, Role.CLOSE, tag.name)


def _filled(shares: Iterator[Passage]) -> list[Passage]:
    """Repeat the last words in any cue that the translation leaves empty."""
    filled: list[Passage] = []
    for share in shares:
        is_empty = not joined([p for p in share if not has_role(p, *TAGS)]).strip()
        filled.append(filled[-1] if is_empty and filled else share)
    return filled


def _lines(share: Passage, turn: _Turn, width: int, escape: Callable[[str], str]) -> str:
    """Wrap a cue to as many lines as before, or more if the file's lines are too narrow."""
    runs = groupby(share, key=lambda part: isinstance(part, Mark) and part.raw == "\\N")
    rows = [(is_break, list(parts)) for is_break, parts in runs]
    least = len(turn.lines) if len(rows) == 1 else 1
    line_end = turn.cue.timing.line_end
    return "".join(
        joined(row)
        if is_break
        else line_end.join(joined(line, escape) for line in wrapped(row, width, least, turn.indent))
        for is_break, row in rows
    )
