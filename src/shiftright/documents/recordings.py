"""Transcribes a tree of recordings into another, and keeps what people have corrected there."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from shiftright.documents.draft_store import content_digest
from shiftright.documents.folder_record import Record, Written, file_digest, keeping_record
from shiftright.documents.transcript_file import Unwritable, transcript_digest, transcript_mode
from shiftright.errors import ShiftrightError
from shiftright.files.journal import JOURNAL_SUFFIX, journal_at
from shiftright.files.listing import listed
from shiftright.files.writing import open_binary_output
from shiftright.speech.audio import Recording, open_recording
from shiftright.speech.containers import UnreadableRecording
from shiftright.speech.formats import SUFFIXES, render
from shiftright.speech.transcriber import Progress
from shiftright.speech.transcript import Transcript

# Not the name of a translation's record, since `translate` skips the folders that have that.
RECORD_NAME = ".shiftright-transcripts.jsonl"
_RECORDINGS = (
    ".3g2 .3ga .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .asf .au .avi .caf .dss .eac3 .flac .flv "
    ".m2ts .m4a .m4b .m4v .mka .mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg .mpga .mts .mxf .oga .ogg .ogv "
    ".opus .sph .spx .ts .vob .w64 .wav .weba .webm .wma .wmv .wv"
)


@dataclass
class Outcome:
    written: list[Path] = field(default_factory=list)
    current: list[Path] = field(default_factory=list)  # finished by an earlier run
    kept: list[Path] = field(default_factory=list)  # they hold a person's work
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FolderJob:
    transcribe: Callable[[Recording, Progress], Transcript]
    settings: str  # a digest of all that bears on a transcript, but for its recording
    format: str
    overwrite: bool
    warn: Callable[[str], None]

    def run(self, root: Path, output: Path, progress: Progress) -> Outcome:
        """`progress` counts files, with fractions. The output may be the root itself."""
        if output.exists() and not output.is_dir():
            raise ShiftrightError(
                f"{root} is a directory, so the output must be one, not {output}."
            )
        names, outcome = self._find_recordings(root), Outcome()
        try:
            output.mkdir(parents=True, exist_ok=True)
            lock = journal_at(output / JOURNAL_SUFFIX, output)
            with lock, keeping_record(output / RECORD_NAME) as record:
                targets = _name_transcripts(names, SUFFIXES[self.format], record)
                for index, name in enumerate(names):

                    def advance(done: float, total: float | None, before: int = index) -> None:
                        progress(before + (min(done / total, 0.99) if total else 0), len(names))

                    try:
                        self._update(root, name, targets[name], record, advance, outcome)
                    except (UnreadableRecording, Unwritable) as error:
                        outcome.failures.append(str(error))
                    progress(index + 1, len(names))
        except OSError as error:
            raise ShiftrightError(f"Cannot write {output}: {error.strerror}.") from None
        return outcome

    def _update(
        self, root: Path, name: Path, file: str, record: Record, advance: Progress, outcome: Outcome
    ) -> None:
        source, target = root / name, record.path.parent / file
        try:
            origin = f"{file_digest(source)} {name.as_posix()}"
        except OSError as error:
            raise UnreadableRecording(f"Cannot read {source}: {error.strerror}.") from None
        before = transcript_digest(target)
        if before and not self.overwrite:
            known = record.versions(file)
            own = next((written for written in reversed(known) if written.output == before), None)
            if own is None:
                if known and all(written.source != origin for written in known):
                    self.warn(f"{source} has changed since {target} was made, which has edits.")
                outcome.kept.append(target)
                return
            if (own.source, own.settings) == (origin, self.settings):
                outcome.current.append(target)
                return

        with open_recording(source) as recording:
            content = render(self.transcribe(recording, advance), self.format).encode()
        if transcript_digest(target) != before:  # someone has saved it in the meantime
            outcome.kept.append(target)
            return
        written = Written(file, origin, self.settings, content_digest(content), format=self.format)
        version = record.announce(written, before)
        _write(target, content, source)
        record.confirm(version)
        outcome.written.append(target)

    def _find_recordings(self, root: Path) -> list[Path]:
        """Relative to the root."""
        paths, suffixes = list(self._walk(root)), _RECORDINGS.split()
        if not (names := [p.relative_to(root) for p in paths if p.suffix.lower() in suffixes]):
            raise ShiftrightError(f"{root} holds no recordings, such as .mp3, .wav or .mp4 files.")
        expected = {*suffixes, *SUFFIXES.values()}
        if others := [path for path in paths if path.suffix.lower() not in expected]:
            self.warn(f"These were left out, as their names are no recording's: {listed(others)}.")
        return names

    def _walk(self, root: Path) -> Iterator[Path]:
        def note(error: OSError) -> None:
            self.warn(f"{error.filename} was left out: {error.strerror}.")

        for folder, folders, files in os.walk(root, onerror=note):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in (Path(folder, n) for n in sorted(files + folders) if n[0] != "."):
                if path.is_file():
                    yield path
                elif path.is_symlink() or not path.is_dir():
                    self.warn(f"{path} was left out: it is neither a file nor a link to one.")


def _name_transcripts(names: list[Path], suffix: str, record: Record) -> dict[Path, str]:
    """talk.srt, or talk.mp3.srt beside talk.wav.srt. A name that was given once stays."""
    owners = {
        file: record.versions(file)[-1].source.partition(" ")[2]
        for file in record.files()
        if file.endswith(suffix)
    }
    earlier = {owner: file for file, owner in owners.items()}
    taken = set(map(_folded, owners))
    stems = Counter(_folded(name.with_suffix("").as_posix()) for name in names)
    targets = {}
    for name in names:
        if not (file := earlier.get(name.as_posix())):
            stem = name.with_suffix("").as_posix()
            file = f"{stem if stems[_folded(stem)] == 1 else name.as_posix()}{suffix}"
            while _folded(file) in taken:
                file = f"{file.removesuffix(suffix)}{name.suffix}{suffix}"
            taken.add(_folded(file))
        targets[name] = file
    return targets


def _folded(name: str) -> str:
    """As a Mac's or Windows' disk compares names."""
    return unicodedata.normalize("NFC", name).casefold()


def _write(target: Path, content: bytes, source: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open_binary_output(target, source, mode=transcript_mode(source)) as write:
            write(content)
    except OSError as error:
        raise Unwritable(f"Cannot write {target}: {error.strerror}.") from None
    except ShiftrightError as error:
        raise Unwritable(str(error)) from None
