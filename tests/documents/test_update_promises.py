"""The five promises of docs/localisation.md, in every format, under random changes."""

import html
import json
import random
import re
from dataclasses import dataclass, replace
from itertools import count

import pytest
from fake_translation import TO_GERMAN, shifted
from office_files import book, members, run, zipped
from updating import Project

from shiftright import OutOfDate
from shiftright.documents import read_corrections, translate_file, translate_folder

pytestmark = pytest.mark.slow  # hundreds of random jobs

WORDS = [a + b + c for a in "bdfgklmp" for b in ("a", "o", "ui") for c in ("lk", "mp", "rd")]
DOCUMENTS = ["txt", "md", "html", "srt", "vtt", "docx", "epub"]
CATALOGS = ["json", "arb", "yml", "xml", "po", "xlf"]
WORD_XML = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
RELATIONSHIP = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"
every_case = pytest.mark.parametrize(
    ("suffix", "seed"), [(suffix, seed) for suffix in DOCUMENTS + CATALOGS for seed in range(6)]
)


@dataclass(frozen=True)
class Sentence:
    """Its first word is its own, unless it is a copy of another sentence."""

    name: str
    words: tuple
    number: int | None = None
    has_bold: bool = False

    def spelled(self, bold):
        words = [bold.format(self.words[0]) if self.has_bold else self.words[0], *self.words[1:]]
        return " ".join(
            [f"The {self.name}", *words, *filter(None, [str(self.number or "")]), "go."]
        )


class Site(Project):
    """One file, whose messages are lists of sentences. Each run takes a random entry point."""

    def __init__(self, folder, suffix, seed):
        super().__init__(folder)
        self.chance, self.suffix, self.name = random.Random(seed), suffix, f"sub/a.{suffix}"
        self.names = (f"n{''.join(chr(97 + int(digit)) for digit in str(n))}q" for n in count(10))
        self.keys, self.bold = count(), "**"
        self.messages = {}
        for _ in range(self.chance.randint(3, 6)):
            self.add_message()
        self.save().update(entry="folder")

    def sentence(self):
        known = self.sentences()
        if known and self.chance.random() < 0.15:
            return self.chance.choice(known)
        words = tuple(self.chance.choices(WORDS, k=self.chance.randint(2, 9)))
        number = self.chance.choice([None, self.chance.randint(100, 999)])
        return Sentence(next(self.names), words, number, self.chance.random() < 0.4)

    def sentences(self):
        return [one for own in self.messages.values() for one in own]

    def singles(self):
        return [one for one in self.sentences() if self.sentences().count(one) == 1]

    def add_message(self):
        own = [self.sentence() for _ in range(self.chance.randint(1, 3))]
        items = list(self.messages.items())
        items.insert(self.chance.randint(0, len(items)), (f"k{next(self.keys)}", own))
        self.messages = dict(items)

    def change(self):
        own = self.messages[key := self.chance.choice(list(self.messages))]
        at = self.chance.randrange(len(own))
        match self.chance.choice(["word", "number", "add", "delete", "new", "remove", "move"]):
            case "word":
                own[at] = replace(own[at], name=next(self.names))
            case "number":
                own[at] = replace(
                    own[at], name=next(self.names), number=self.chance.randint(100, 999)
                )
            case "add":
                own.insert(at, self.sentence())
            case "delete" if len(own) > 1:
                del own[at]
            case "new":
                self.add_message()
            case "remove" if len(self.messages) > 2:
                del self.messages[key]
            case "move":
                self.messages[key] = self.messages.pop(key)
        return self

    def save(self):
        return self.source(self.name, spelled(self.messages, self.suffix, self.bold))

    def update(self, function=shifted, entry=None, **keywords):
        translator, self.stale = self.translator(function, TO_GERMAN), []
        try:
            match entry or self.chance.choice(["folder", "subfolder", "file"]):
                case "file":
                    translate_file(translator, self.en / self.name, self.de / self.name, **keywords)
                case own:
                    below = "sub" * (own == "subfolder")
                    paths = self.en / below, self.de / below
                    translate_folder(translator, *paths, include="a.*", **keywords)
        except OutOfDate as error:
            self.stale = list(error.reasons.values())
        return self

    def content(self):
        return (self.de / self.name).read_bytes()

    def shown(self):
        if self.suffix not in ("docx", "epub"):
            return self.content().decode()
        return b"".join(members(self.content()).values()).decode("latin-1")

    def write_into(self, sentence):
        """A person adds a word to a sentence's translation, which is returned."""
        old, own = shifted(sentence.name), f"Mine{next(self.names)}"
        if self.shown().count(old) != 1:
            return None

        def edit(data):
            return data.replace(old.encode(), f"{old} {own}".encode())

        is_archive = self.suffix in ("docx", "epub")
        parts = members(self.content()) if is_archive else None
        content = zipped({k: edit(v) for k, v in parts.items()}) if parts else edit(self.content())
        (self.de / self.name).write_bytes(content)
        return own

    def fresh(self):
        other = self.de.with_name(f"fresh{next(self.names)}")
        translate_folder(self.translator(shifted, TO_GERMAN), self.en, other, include="a.*")
        return (other / self.name).read_bytes()


def spelled(messages, suffix, bold):
    tag = {"md": f"{bold}{{}}{bold}", "docx": "|{}|", "xlf": '<g id="1">{}</g>'}.get(
        suffix, "<b>{}</b>"
    )
    tag = tag.replace("b>", "strong>") if bold != "**" and suffix in ("html", "epub") else tag
    gap = {"md": "  \n", "html": "<br>", "epub": "<br/>", "xml": "\\n", "docx": " "}.get(
        suffix, "\n"
    )
    texts = {
        key: (gap if int(key[1:]) % 2 else " ").join(one.spelled(tag) for one in own)
        for key, own in messages.items()
    }
    match suffix:
        case "txt" | "md":
            return "\n\n".join(texts.values()) + "\n"
        case "html" | "epub":
            body = "".join(f"<p>{text}</p>\n" for text in texts.values())
            return book(body) if suffix == "epub" else body
        case "srt" | "vtt":
            cues = [
                cue for text in texts.values() for cue in re.findall(r"(?s)\S+(?:\s\S+){0,5}", text)
            ]
            time = f"00:{{:02}}:{{:02}}{',' if suffix == 'srt' else '.'}000".format
            lines = (
                f"{n + 1}\n{time(*divmod(n, 60))} --> {time(*divmod(n + 1, 60))}\n{cue}\n\n"
                for n, cue in enumerate(cues)
            )
            return "WEBVTT\n\n" * (suffix == "vtt") + "".join(lines)
        case "docx":
            return word_file(texts.values())
        case "json" | "arb":
            return json.dumps(texts, indent=2)
        case "yml":
            return "en:\n" + "".join(
                f"  {key}: {json.dumps(text)}\n" for key, text in texts.items()
            )
        case "xml":
            strings = (f'  <string name="{key}">{text}</string>\n' for key, text in texts.items())
            return f"<resources>\n{''.join(strings)}</resources>\n"
        case "po":
            return "\n".join(
                f'msgctxt "{k}"\nmsgid {json.dumps(t)}\nmsgstr ""\n' for k, t in texts.items()
            )
    units = (
        f'<trans-unit id="{k}"><source>{text}</source></trans-unit>\n' for k, text in texts.items()
    )
    body = f"<body>\n{''.join(units)}</body>"
    return f'<xliff version="1.2"><file source-language="en">{body}</file></xliff>'


def word_file(texts):
    def paragraph(text):
        pieces = enumerate(text.split("|"))
        return f"<w:p>{''.join(run(html.escape(t), '<w:b/>' * (i % 2)) for i, t in pieces)}</w:p>"

    body = "".join(map(paragraph, texts))
    link = f'<Relationship Id="a" Type="{RELATIONSHIP}" Target="d.xml"/>'
    listing = f"<Relationships>{link}</Relationships>"
    return zipped(
        {
            "_rels/.rels": listing,
            "d.xml": f"<w:document {WORD_XML}><w:body>{body}</w:body></w:document>",
        }
    )


def corrected(site):
    """A word of a person's for each of a few sentences."""
    chosen = (one for one in site.singles() if site.chance.random() < 0.4)
    return {own: one for one in chosen if (own := site.write_into(one))}


def saved_text(warnings):
    places = re.findall(r"It is saved in (\S+)\.$", "\n".join(warnings), re.MULTILINE)
    return "".join(open(place, encoding="utf-8").read() for place in places)


@every_case
def test_what_a_person_wrote_stays_or_is_saved_and_named(tmp_path, suffix, seed):
    site, own_words = Site(tmp_path, suffix, seed), set()
    for _ in range(4):
        own_words = {own for own in own_words | set(corrected(site)) if own in site.shown()}
        if site.chance.random() < 0.5:
            site.update()
        site.change().change().save().update()
        for own in (own for own in own_words if own not in site.shown()):
            assert own in "".join(site.warnings)
            assert own in saved_text(site.warnings)


@every_case
def test_a_translation_is_never_used_for_another_source(tmp_path, suffix, seed):
    site, written_for = Site(tmp_path, suffix, seed), {}
    for _ in range(4):
        written_for |= corrected(site)
        site.update().change().change().save()
        if site.update().stale:
            return
        for record in (record for record in site.records if not record.warnings):
            assert re.findall(r"\d{3}", record.source) == re.findall(r"\d{3}", record.translation)
            for own in re.findall(r"Mine[a-z]+", record.translation):
                assert written_for[own].name in record.source
        for source, translation in read_corrections(site.de).items():
            assert [shifted(name) for name in re.findall(r"n[a-j]+q", source)] == re.findall(
                r"\bo[b-k]+r\b", translation
            )


@every_case
def test_if_both_have_changed_the_text_stays_and_is_flagged(tmp_path, suffix, seed):
    site = Site(tmp_path, suffix, seed)
    sentence = site.chance.choice(site.singles())
    own, new = site.write_into(sentence), replace(sentence, words=("changed", *sentence.words[1:]))
    site.messages = {
        k: [new if one == sentence else one for one in v] for k, v in site.messages.items()
    }
    for _ in range(2):
        assert site.save().update().shown().count(own) == 1
        (record,) = (record for record in site.records if own in record.translation)
        assert ("changed" in record.source, bool(record.warnings)) == (True, True)
        assert ("review", record.source) in site.findings(include="a.*")
        assert read_corrections(site.de) == {}


@every_case
def test_an_update_of_an_unedited_file_gives_a_fresh_translation(tmp_path, suffix, seed):
    site = Site(tmp_path, suffix, seed)
    for _ in range(4):
        site.bold = site.chance.choice(["**", "__"])
        assert site.change().change().save().update().content() == site.fresh()


@every_case
def test_only_a_changed_source_changes_a_unit(tmp_path, suffix, seed):
    def elsewhere(text):
        """Another processor words everything otherwise."""
        return shifted(text).replace("hp.", "xx.")

    site = Site(tmp_path, suffix, seed)
    own_words, before = corrected(site), set(site.sentences())
    site.bold = "__"
    site.save().update(elsewhere)
    assert (site.read, "xx" in site.shown()) == ([], False)
    assert all(own in site.shown() for own in own_words)
    key, own = site.chance.choice(list(site.messages.items()))
    own.append(Sentence("new", ("fresh", "words")))
    site.save().update(elsewhere)
    names = {name for text in site.read for name in re.findall(r"n[a-j]+q", text)}
    is_whole = suffix in CATALOGS and any(one in own for one in own_words.values())
    assert names <= ({one.name for one in own} if is_whole else set())
    assert all(
        word in site.shown() for word, one in own_words.items() if one not in own or not is_whole
    )
    assert before <= set(site.sentences()), key


@every_case
def test_a_job_ends_well_only_if_the_output_is_up_to_date(tmp_path, suffix, seed):
    site = Site(tmp_path, suffix, seed)
    for _ in range(4):
        corrected(site)
        site.update()
        before = (site.en / site.name).read_bytes()
        site.change().save()
        has_changed = (site.en / site.name).read_bytes() != before
        assert (("stale", "") in site.findings(include="a.*")) == has_changed
        if site.chance.random() < 0.3:  # someone saves it in another encoding, or damages it
            (site.de / site.name).write_bytes(b"\xff" + site.content())
        site.update()
        kinds = {kind for kind, _ in site.findings(include="a.*")}
        if site.stale:
            assert kinds & {"stale", "broken"}
            return
        assert "stale" not in kinds
        if "broken" not in kinds:
            flagged = " ".join(record.source for record in site.records if record.warnings)
            assert all(
                shifted(one.name) in site.shown() or one.name in flagged for one in site.sentences()
            )
