"""One transcript's file: a person's work in it is never replaced unasked."""

from pathlib import Path

import pytest

from shiftright import ShiftrightError
from shiftright.files.manifest import ManifestEntry
from shiftright.speech.folder import write_transcript


@pytest.fixture
def target(tmp_path):
    return tmp_path / "talk.srt"


def write(target, content, overwrite=False):
    write_transcript(target, Path("talk.mp3"), [content.decode()], ManifestEntry, overwrite)
    return target.read_bytes()


def test_the_models_own_transcript_and_an_empty_file_are_replaced(target):
    target.touch()
    assert write(target, b"first") == b"first"
    assert write(target, b"second") == b"second"
    assert not any(b"second" in p.read_bytes() for p in target.parent.rglob("*.record"))


@pytest.mark.parametrize("is_corrected", [True, False], ids=["corrected", "written"])
def test_a_persons_transcript_is_refused_before_any_work(target, is_corrected):
    if is_corrected:
        write(target, b"first")
    target.write_bytes(b"mine")
    with pytest.raises(ShiftrightError, match="--overwrite"):
        write_transcript(
            target, Path("talk.mp3"), map(pytest.fail, ["It began."]), ManifestEntry, False
        )
    assert target.read_bytes() == b"mine"
    assert write(target, b"second", overwrite=True) == b"second"
    assert write(target, b"third") == b"third"


@pytest.mark.parametrize("overwrite", [True, False])
def test_a_correction_saved_during_the_work_is_kept(target, overwrite):
    def transcribe():
        target.write_bytes(b"mine")
        yield "second"

    write(target, b"first")
    with pytest.raises(ShiftrightError, match="in the meantime"):
        write_transcript(target, Path("talk.mp3"), transcribe(), ManifestEntry, overwrite)
    assert target.read_bytes() == b"mine"


@pytest.mark.posix
def test_a_link_protects_the_file_that_it_leads_to(target):
    (link := target.with_name("link.srt")).symlink_to(target)
    write(target, b"first")
    assert write(link, b"second") == target.read_bytes() == b"second"
    target.write_bytes(b"mine")
    with pytest.raises(ShiftrightError, match="--overwrite"):
        write(link, b"third")
