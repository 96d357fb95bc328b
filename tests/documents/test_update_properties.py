"""Random edits to a source and to its translation, over several updates."""

import random
import re
import textwrap
from dataclasses import dataclass
from functools import partial
from itertools import count

import pytest
from updating import Project, knowing

from shiftright.documents import read_corrections

pytestmark = pytest.mark.slow  # hundreds of random jobs

COMMON = ["the", "of", "and", "to", "in", "is", "for", "with", "on", "that", "it", "you", "not"]
RARE = [
    a + b + c for a in "bdfgklmprstv" for b in ("a", "e", "o", "ui") for c in ("lk", "mp", "rd")
]
SUFFIXES = ["txt", "md", "wrapped.md", "html", "minified.html", "srt", "vtt"]


@dataclass(eq=False)
class Sentence:
    words: list
    correction: list | None = None

    def source(self):
        return " ".join(self.words).capitalize() + "."


def new_words(chance, stock=RARE):
    return [chance.choice(chance.choice([COMMON, stock])) for _ in range(chance.randint(3, 9))]


def new_block(chance):
    sentences = [Sentence([*new_words(chance), chance.choice(RARE)]) for _ in range(4)]
    return chance.choice(["", "", "", "- ", "## ", "> "]), sentences[: chance.randint(1, 4)]


def spelled(blocks, suffix):
    texts = [(lead, " ".join(one.source() for one in own)) for lead, own in blocks]
    if suffix == "txt":
        return "".join(f"{text}\n" + "\n" * (not lead) for lead, text in texts)
    if suffix.endswith("md"):
        width = 50 if suffix == "wrapped.md" else 999
        indents = {"- ": "  ", "> ": "> ", "": ""}
        paragraphs = (
            textwrap.fill(text, width, initial_indent=lead, subsequent_indent=indents[lead])
            if lead in indents
            else f"{lead}{text} {{#id}}"
            for lead, text in texts
        )
        return "\n\n".join(paragraphs) + "\n"
    if suffix.endswith("html"):
        tags = {"": "p", "- ": "li", "## ": "h2", "> ": "blockquote"}
        end = "\n" * (suffix == "html")
        return "".join(f"<{tags[lead]}>{text}</{tags[lead]}>{end}" for lead, text in texts)
    cues = [cue for _, own in blocks for one in own for cue in textwrap.wrap(one.source(), 30)]
    stamps = [
        f"00:{n // 60:02}:{n % 60:02}{',' if suffix == 'srt' else '.'}000" for n in range(999)
    ]
    numbered = (
        f"{n + 1}\n{stamps[n]} --> {stamps[n + 1]}\n{cue}\n\n" for n, cue in enumerate(cues)
    )
    return "WEBVTT\n\n" * (suffix == "vtt") + "".join(numbered)


def words_in(text):
    """With their places, and without markup."""
    pattern = r"<[^<>]*>|\{#id\}|WEBVTT|([A-Za-z]+)"
    return [match for match in re.finditer(pattern, text) if match[1]]


def sentences_of(blocks):
    return [one for _, own in blocks for one in own]


def change_source(chance, blocks):
    index = chance.randrange(len(blocks))
    own = blocks[index][1]
    at = chance.randrange(len(own))
    match chance.choice(["word", "word", "add", "delete", "new block", "delete block", "move"]):
        case "word":
            own[at] = Sentence([chance.choice(RARE), *own[at].words])
        case "add":
            own.insert(chance.randint(0, len(own)), new_block(chance)[1][0])
        case "delete" if len(own) > 1:
            del own[at]
        case "new block":
            blocks.insert(chance.randint(0, len(blocks)), new_block(chance))
        case "delete block" if len(blocks) > 2:
            del blocks[index]
        case "move":
            blocks.insert(chance.randrange(len(blocks)), blocks.pop(index))


def correct(chance, text, blocks, share, own_words):
    """Replaces a word of some sentences, or all their words."""
    places, edits = iter(words_in(text)), []
    for sentence in sentences_of(blocks):
        own = [next(places) for _ in sentence.words]
        if chance.random() < share:
            words = [place[0] for place in own]
            for index in chance.choice([range(len(own)), [chance.randrange(len(own))]]):
                words[index] = next(own_words)
                edits.append((own[index], words[index]))
            sentence.correction = words
    for place, word in reversed(edits):
        text = text[: place.start()] + word + text[place.end() :]
    return text


def new_marks():
    """Words that only a person writes."""
    return ("Mine" + "".join(chr(97 + int(digit)) for digit in str(n)) for n in count())


def run(folder, judge=lambda source, text: 0.0):
    """What the model read, and the warnings with the files that were kept."""
    project = Project(folder).run(judge=judge)
    return project.read, "\n".join([*project.warnings, *project.stale])


def start(tmp_path, seed, suffix):
    chance = random.Random(seed)
    blocks = [new_block(chance) for _ in range(chance.randint(2, 9))]
    (tmp_path / "en").mkdir()
    source, output = tmp_path / "en" / f"a.{suffix}", tmp_path / "de" / f"a.{suffix}"
    source.write_text(spelled(blocks, suffix))
    run(tmp_path)
    return chance, blocks, source, output


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("seed", range(12))
def test_every_correction_stays_with_its_sentence(tmp_path, seed, suffix):
    chance, blocks, source, output = start(tmp_path, seed, suffix)
    own_words = new_marks()
    for _ in range(5):
        share = chance.choice([0.1, 0.4, 1])
        output.write_text(correct(chance, output.read_text(), blocks, share, own_words))
        before = sentences_of(blocks)
        for _ in range(chance.randint(1, 3)):
            change_source(chance, blocks)
        source.write_text(spelled(blocks, suffix))
        known = {" ".join(one.correction) + ".": one.source() for one in before if one.correction}
        read, warnings = run(tmp_path, knowing(known))

        now = sentences_of(blocks)
        assert "was kept" not in warnings
        assert sorted(read) == sorted(one.source() for one in now if one not in before)
        expected = [w for one in now for w in one.correction or map(str.upper, one.words)]
        assert [word[0] for word in words_in(output.read_text())] == expected
        exported = read_corrections(tmp_path / "de")
        for one in (one for one in before if one.correction):
            wording = " ".join(one.correction) + "."
            assert exported[one.source()] == wording
            assert (wording in warnings) == (one not in now)


def for_an_old_source(new_sources, source, text):
    """The person here edits the translation before the source changes, and the model sees that."""
    return -10.0 if source == "." or any(one in source for one in new_sources) else -1.0


def tangle(chance, text, own_words, suffix):
    """An edit that pays no heed to sentences."""
    parts = re.split(r"(?<=</p>)" if suffix == "minified.html" else r"(?<=\n)", text)
    if suffix in ("srt", "vtt"):
        parts = re.split(r"(?<=\n\n)", text)
    first = suffix == "vtt"
    index, words = chance.randrange(first, len(parts)), words_in(text)
    note = f"{next(own_words)} {next(own_words)}."
    match chance.choice(["note", "word", "word", "delete", "swap", "join", "cut"]):
        case "note" if suffix not in ("srt", "vtt"):
            parts.insert(index, f"<p>{note}</p>" if suffix.endswith("html") else f"{note}\n\n")
        case "delete" if "Mine" not in parts[index] and len(parts) > 3:
            del parts[index]
        case "swap" if parts[-1] == "" and index < len(parts) - 1:
            parts.insert(chance.randrange(first, len(parts) - 1), parts.pop(index))
        case "join":
            parts[index] = parts[index].replace(". ", f", {next(own_words)} ", 1)
        case kind if words:
            at = chance.choice(words).end()
            return text[:at] + (". " if kind == "cut" else " ") + next(own_words) + text[at:]
    return "".join(parts)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("seed", range(20))
def test_whatever_a_person_does_nothing_vanishes_without_a_word(tmp_path, seed, suffix):
    chance, blocks, source, output = start(tmp_path, seed, suffix)
    own_words, known = new_marks(), sentences_of(blocks)
    for _ in range(4):
        text = output.read_text()
        for _ in range(chance.randint(1, 3)):
            text = tangle(chance, text, own_words, suffix)
        output.write_text(text)
        change_source(chance, blocks)
        source.write_text(spelled(blocks, suffix))
        new = [one.source() for one in sentences_of(blocks) if one not in known]
        _, warnings = run(tmp_path, partial(for_an_old_source, new))

        if f"{output} was kept" in warnings:
            assert output.read_text() == text
            continue
        words = [word[0] for word in words_in(output.read_text())]
        farewells = "\n".join(line for line in warnings.splitlines() if "was dropped" in line)
        for own in re.findall(r"Mine[a-j]+", text):
            assert words.count(own) + bool(re.search(rf"{own}\b", farewells)) == 1
        for one in (one for one in sentences_of(blocks) if one not in known):
            assert " ".join(one.words).upper() in " ".join(words)
        known = sentences_of(blocks)
