"""What version 0.2.0 wrote with t5-small and whisper-tiny, and a person then corrected."""

import os
import shutil
from pathlib import Path

import pytest
from fake_translation import TO_GERMAN, shifted
from office_files import members, zipped
from updating import Project

from shiftright import OutOfDate
from shiftright.documents import read_corrections, translate_file
from shiftright.files.manifest import ManifestEntry, content_digest, state_folder
from shiftright.speech.folder import FolderJob, write_transcript

CORRECTIONS = {
    "The shop is closed.": "Wir haben zu.",
    "Sign out": "Abmelden",
    "Open the door": "Tür auf",
    "I did not take the money.": "Ich habe das Geld nie genommen.",
    "Backups": "Sicherungen",
    "Bread needs **much** time.": "Brot benötigt **viel** Zeit.",
    "A black cat": "Ein schwarzer Kater",
    "The night is dark.": "Die Nacht ist finster.",
    "The house is wonderful.": "Das Haus ist herrlich.",
    "The water is <b1>cold</b1>.": "Das Wasser ist <b1>eisig</b1>.",
}


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(Path(__file__).with_name("release_0_2_0"), tmp_path / "copy"))


def translations(project):
    return {path.name: path.read_bytes() for path in project.de.glob("[!.]*")}


def test_its_corrections_are_read_and_checked_without_a_change(folder):
    before = sorted(folder.rglob("*"))
    assert read_corrections(folder / "de") == CORRECTIONS
    assert Project(folder).findings(include="app.json") == [("review", "Open the door")]
    assert sorted(folder.rglob("*")) == before


def test_an_unchanged_folder_stays_as_it_is(folder):
    project = Project(folder)
    before = translations(project)
    for _ in range(2):
        project.run(shifted, TO_GERMAN, include="app.json")
        assert (project.read, project.warnings, project.stale) == ([], [], [])
        assert (translations(project), read_corrections(project.de)) == (before, CORRECTIONS)
        assert len(project.records) == 31
    assert not list(folder.glob("de/*.jsonl"))
    assert not (folder / ".shiftright" / "2c961a4b75afac58").exists()


@pytest.mark.parametrize("is_migrated_first", [False, True])
def test_an_update_translates_only_what_is_new(folder, is_migrated_first):
    project = Project(folder)
    before = translations(project)
    if is_migrated_first:
        project.run(shifted, TO_GERMAN, include="app.json")
    changes = {
        "guide.md": ("The oven is hot.", "Der Ofen ist heiß."),
        "page.html": ("Good <b>morning</b>.", "Guten <b>Morgen</b>."),
        "film.srt": ("Thank you.", "Vielen Dank."),
        "app.json": ("Keep the file", "Halten Sie die Datei"),
        "report.docx": ("We will come tomorrow.", "Wir werden morgen kommen."),
        "novel.epub": ("The road is long.", "Der Weg ist lang."),
    }

    def texts(name, content, old, new):
        parts = members(content) if name.endswith(("docx", "epub")) else {"": content}
        return {key: data.replace(old.encode(), new.encode()) for key, data in parts.items()}

    for name, (source, _) in changes.items():
        parts = texts(name, (project.en / name).read_bytes(), source, "All is new.")
        project.source(name, parts.get("") or zipped(parts))
    project.run(shifted, TO_GERMAN, include="app.json")
    assert (set(project.read), project.warnings, project.stale) == ({"All is new."}, [], [])
    for name, (_, old) in changes.items():
        expected = texts(name, before[name], old, shifted("All is new."))
        found = texts(name, (project.de / name).read_bytes(), "", "")
        assert {k: v.split() for k, v in found.items()} == {
            k: v.split() for k, v in expected.items()
        }
    assert len(read_corrections(project.de)) == len(CORRECTIONS)


@pytest.mark.parametrize("has_snapshots", [True, False])
def test_a_catalog_is_updated_by_key(folder, has_snapshots):
    source, output = folder / "catalog" / "en.json", folder / "catalog" / "de.json"
    expected = output.read_text().replace("Halten Sie die Datei", shifted("Wipe the file"))
    if not has_snapshots:
        shutil.rmtree(folder / ".shiftright")
    source.write_text(source.read_text().replace("Keep", "Wipe"))
    translate_file((project := Project(folder)).translator(shifted, TO_GERMAN), source, output)
    assert (output.read_text(), project.read) == (expected, ["Wipe the file"])


@pytest.mark.parametrize("is_corrected", [False, True])
def test_a_single_file_is_known_by_its_note(folder, is_corrected):
    source, output = folder / "single" / "a.md", folder / "single" / "a.de.md"
    note = state_folder() / "outputs" / content_digest(os.fsencode(output.resolve()))
    note.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(folder / "single" / "a.de.md.note", note)
    translator = Project(folder).translator(shifted, TO_GERMAN)
    if not is_corrected:
        translate_file(translator, source, output)
        assert output.read_text() == shifted(source.read_text())
        return
    output.write_text(corrected := "Moin. Das Haus ist wunderbar.\n")
    with pytest.raises(OutOfDate, match="--adopt"):
        translate_file(translator, source, output)
    translate_file(translator, source, output, adopt=True)
    assert (output.read_text(), translator.request.submitted) == (corrected, [])


def test_transcripts_are_known_as_the_models(folder):
    talks, single = folder / "talks", folder / "single" / "talk.json"
    outcome = FolderJob(pytest.fail, "any", "json", False, pytest.fail).run(
        talks, talks, lambda *_: 0
    )
    assert outcome.current == [talks / "talk.json"]
    write_transcript(
        single, talks / "talk.wav", ["new"], lambda: ManifestEntry(format="json"), False
    )
    assert single.read_bytes() == b"new"
