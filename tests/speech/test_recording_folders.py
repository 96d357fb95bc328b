"""A folder of recordings. The recogniser here only says how long each is."""

import json
from pathlib import Path

import pytest
from sound_files import encoded, read, tone

from shiftright import ShiftrightError
from shiftright.documents.folder_files import plan_folder
from shiftright.files.manifest import MANIFEST_NAME
from shiftright.speech.folder import FolderJob

IN, OUT = Path("in"), Path("out")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(name, seconds):
    (IN / name).parent.mkdir(parents=True, exist_ok=True)
    (IN / name).write_bytes(encoded(tone(seconds)))


def measure(recording, progress):
    seconds = len(read(recording)[0]) // 16_000
    progress(seconds, seconds)
    return [f"{seconds} s\n"]


def run(transcribe=measure, settings="a", format="text", overwrite=False, output=OUT, warn=print):
    return FolderJob(transcribe, settings, format, overwrite, warn).run(IN, output, lambda *_: None)


def texts(folder=OUT):
    return {str(p.relative_to(folder)): p.read_text().strip() for p in folder.rglob("*.txt")}


def test_a_bad_file_does_not_stop_the_others():
    record("b/c.MP3", 2)
    record("z.wav", 3)
    record("blocked.wav", 1)
    record(".hidden.wav", 1)
    (IN / "a.m4a").write_text("not sound")
    (IN / "slides.pdf").write_text("not sound")
    (OUT / "blocked.srt").mkdir(parents=True)
    warnings = []
    outcome = run(format="srt", warn=warnings.append)
    assert outcome.written == [OUT / "z.srt", OUT / "b/c.srt"]
    assert [failure.split(":")[0] for failure in outcome.failures] == [
        "Cannot read in/a.m4a",
        "Cannot write out/blocked.srt",
    ]
    assert ["slides.pdf" in warning for warning in warnings] == [True]
    assert len(plan_folder(OUT, Path("de"), warnings.append)) == 2  # as `translate` sees it


def test_a_fault_of_the_options_stops_at_once():
    def refuse(*_):
        raise ShiftrightError("No such language.")

    record("a.wav", 1)
    with pytest.raises(ShiftrightError, match="No such language"):
        run(refuse)


@pytest.mark.parametrize("output", [OUT, IN, IN / "texts"])
def test_a_second_run_does_only_what_has_changed(output):
    record("a.wav", 1)
    record("b.wav", 2)
    assert len(run(output=output).written) == 2
    assert len(run(None, output=output).current) == 2
    record("b.wav", 3)
    assert run(output=output).written == [output / "b.txt"]
    assert len(run(output=output, format="srt").written) == 2
    assert len(run(output=output, settings="other").written) == 2
    assert texts(output) == {"a.txt": "1 s", "b.txt": "3 s"}


def test_a_persons_transcript_stays_until_overwrite():
    record("a.wav", 1)
    run()
    record("a.wav", 2)
    record("b.wav", 3)
    (OUT / "a.txt").write_text("corrected")
    (OUT / "b.txt").write_text("typed")
    outcome = run(settings="other")
    assert outcome.kept == [OUT / "b.txt"]
    assert "it has edits, and in/a.wav has changed" in outcome.stale[OUT / "a.txt"]
    assert texts() == {"a.txt": "corrected", "b.txt": "typed"}
    run(overwrite=True)
    assert texts() == {"a.txt": "2 s", "b.txt": "3 s"}


def test_an_edit_during_the_run_stays():
    def edit(*arguments):
        (OUT / "a.txt").write_text("corrected")
        return measure(*arguments)

    record("a.wav", 1)
    run()
    assert list(run(edit, settings="other").stale) == [OUT / "a.txt"]
    assert texts() == {"a.txt": "corrected"}


def test_names_do_not_collide_and_do_not_move():
    record("talk.mp3", 1)
    record("Talk.wav", 2)
    record("talk.mp3.flac", 3)
    record("solo.wav", 4)
    run()
    first = texts()
    assert sorted(first.values()) == ["1 s", "2 s", "3 s", "4 s"]
    assert (first["talk.mp3.txt"], first["Talk.wav.txt"]) == ("1 s", "2 s")
    (IN / "talk.mp3").unlink()
    record("solo.mp3", 5)
    assert len(run().written) == 1
    assert texts() == first | {"solo.mp3.txt": "5 s"}


def test_an_interrupted_write_leaves_a_transcript_that_is_still_the_models(monkeypatch):
    def interrupt(path, target, replace=Path.replace):
        if target.name == "a.txt":
            raise KeyboardInterrupt
        return replace(path, target)

    record("a.wav", 1)
    run()
    record("a.wav", 2)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupt)
        with pytest.raises(KeyboardInterrupt):
            run()
    assert run().written == [OUT / "a.txt"]
    assert {path.name for path in OUT.iterdir()} == {"a.txt", MANIFEST_NAME}
    assert "format" in json.loads((OUT / MANIFEST_NAME / "a.txt.record").read_text())


@pytest.mark.posix
def test_a_private_recording_has_a_private_transcript():
    record("a.wav", 1)
    (IN / "a.wav").chmod(0o600)
    run()
    assert (OUT / "a.txt").stat().st_mode & 0o077 == 0
