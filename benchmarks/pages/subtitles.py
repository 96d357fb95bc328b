"""Check subtitles with srt and webvtt-py."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import srt
import webvtt
from results import Job, Result, read, short
from webvtt.errors import MalformedCaptionError, MalformedFileError

TAG = re.compile(r"<[^<>]+>|\{\\[^{}]*\}")
LEAST_WIDTH = 32


@dataclass
class Cue:
    timing: tuple  # identifier, start, end
    text: str

    def lines(self) -> list[str]:
        return re.split(r"\n|\\N", html.unescape(TAG.sub("", self.text)).strip())


def read_cues(path: Path) -> list[Cue]:
    if path.suffix == ".srt":
        return [Cue((c.index, str(c.start), str(c.end)), c.content) for c in srt.parse(read(path))]
    return [Cue((c.identifier, c.start, c.end), c.raw_text) for c in webvtt.from_string(read(path))]


def frame(path: Path) -> list[str]:
    """What the parsers pass over: cue settings, and all that lies outside the cues."""
    found = []
    for block in re.split(r"\n\s*\n", read(path).strip()):
        timings = [line.strip() for line in block.splitlines() if "-->" in line]
        found += timings or [re.sub(r"(?m)^Language:.*", "Language:", block)]
    return found


def is_balanced(text: str) -> bool:
    text = re.sub(r"\{\\([biu])1\}", r"<\1>", re.sub(r"\{\\([biu])0\}", r"</\1>", text))
    opened = []
    for closing, name in re.findall(r"<(/?)([a-z]+)[^<>]*>", text.lower()):
        if not closing:
            opened.append(name)
        elif not opened or opened.pop() != name:
            return False
    return opened in ([], ["v"])  # a voice needs no end tag


def compare(old: list[Cue], new: list[Cue]) -> Iterator[str]:
    if len(old) != len(new):
        yield f"{len(old)} cues became {len(new)}"
        return
    width = max([LEAST_WIDTH, *(len(line) for cue in old for line in cue.lines())])
    for number, (before, after) in enumerate(zip(old, new, strict=True), 1):
        if before.timing != after.timing:
            yield f"cue {number}: {before.timing} became {after.timing}"
        if any(before.lines()) and not any(after.lines()):
            yield f"cue {number} is empty"
        if is_balanced(before.text) and not is_balanced(after.text):
            yield f"cue {number}: unbalanced tags in {short(after.text)!r}"
        for line in after.lines():
            if len(line) > width and len(line.split()) > 1:
                yield f"cue {number}: a line of {len(line)} characters, where {width} fit"
    tags = [{tag for cue in cues for tag in TAG.findall(cue.text)} for cues in (old, new)]
    if changed := tags[0] ^ tags[1]:
        yield f"tags lost or gained: {sorted(changed)}"


def transcript(cues: list[Cue]) -> list[str]:
    """Sentences run on over cues, but not into a sound's description or another speaker."""
    text = "\n".join(line for cue in cues for line in cue.lines())
    return re.split(r"\n(?=[-\[(♪])|(?<=[\])♪])\n", text)


def check_file(job: Job, name: str) -> Result:
    source, translated = job.source / name, job.translated / name
    tool = "srt" if source.suffix == ".srt" else "webvtt-py"
    old = read_cues(source)
    try:
        new = read_cues(translated)
    except (srt.SRTParseError, MalformedCaptionError, MalformedFileError) as error:
        return Result(name, tool, [f"{tool}: {short(str(error), 200)}"])
    differences = list(compare(old, new))
    for before, after in zip_longest(frame(source), frame(translated), fillvalue=""):
        if before != after:
            differences.append(f"{short(before)!r} became {short(after)!r}")
            break
    return Result(name, tool, differences, transcript(old), transcript(new))


def check(job: Job) -> list[Result]:
    return [check_file(job, name) for name in job.present]
