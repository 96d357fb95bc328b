"""Writes the transcripts of one recording or of a tree, and keeps what people have corrected."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from shiftright.errors import ShiftrightError
from shiftright.files.journal import JOURNAL_SUFFIX, journal_at, journal_beside
from shiftright.files.listing import listed
from shiftright.files.manifest import (
    Conflict,
    Manifest,
    ManifestEntry,
    Output,
    content_digest,
    digest_of,
    raising_out_of_date,
)
from shiftright.files.outputs import naming_the_output, open_binary_output, writing
from shiftright.files.writing import check_is_no_input, is_regular_file, make_folder
from shiftright.speech.audio import open_recording
from shiftright.speech.formats import SUFFIXES
from shiftright.speech.recording import Recording, UnreadableRecording
from shiftright.speech.transcriber import Progress

_RECORDINGS = (
    ".3g2 .3ga .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .asf .au .avi .caf .dss .eac3 .flac .flv "
    ".m2ts .m4a .m4b .m4v .mka .mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg .mpga .mts .mxf .oga .ogg .ogv "
    ".opus .sph .spx .ts .vob .w64 .wav .weba .webm .wma .wmv .wv"
)


def write_transcript(
    target: Path | None,
    recording: Path,
    pieces: Iterable[str],
    describe: Callable[[], ManifestEntry],
    overwrite: bool,
) -> None:
    """Write a transcript as its pieces come. A person's is refused before any is asked for."""
    check_is_no_input(target, recording)
    if target is None or not is_regular_file(target):
        with open_binary_output(target, recording) as write:
            for piece in pieces:
                write(piece.encode())
        return
    with journal_beside(target), naming_the_output(target), raising_out_of_date(target):
        (manifest := Manifest("transcripts")).migrate(target)
        output = manifest.output(target)
        output.check_is_replaceable(overwrite)
        content = "".join(pieces).encode()
        entry = describe()._replace(source=digest_of(recording), origin=_origin(recording))
        with writing(output, entry, recording) as write:
            write(content)


@dataclass
class FolderSummary:
    written: list[Path] = field(default_factory=list)
    current: list[Path] = field(default_factory=list)  # finished by an earlier run
    kept: list[Path] = field(default_factory=list)  # they hold a person's work
    stale: dict[Path, str] = field(default_factory=dict)  # so do these, of another recording
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FolderJob:
    transcribe: Callable[[Recording, Progress], Iterable[str]]
    settings: str  # a digest of all that bears on a transcript, but for its recording
    format: str
    overwrite: bool
    warn: Callable[[str], None]

    def run(self, root: Path, output: Path, progress: Progress) -> FolderSummary:
        """Transcribe a tree into `output`, which may be its root. `progress` counts files."""
        if output.exists() and not output.is_dir():
            raise ShiftrightError(
                f"{root} is a directory, so the output must be one, not {output}."
            )
        names, summary = self._find_recordings(root), FolderSummary()
        with naming_the_output(output):
            make_folder(output, root)
            with journal_at(output / JOURNAL_SUFFIX, output):
                (manifest := Manifest("transcripts", output)).migrate(output)
                entries = ((one.path, one.entry) for one in manifest.outputs(output))
                known = {path.relative_to(output): own.origin for path, own in entries if own}
                targets = _name_transcripts(names, SUFFIXES[self.format], known)
                for index, name in enumerate(names):

                    def advance(done: float, total: float | None, before: int = index) -> None:
                        progress(before + (min(done / total, 0.99) if total else 0), len(names))

                    target = output / targets[name]
                    try:
                        self._update(root / name, manifest.output(target), advance, summary)
                    except Conflict as conflict:
                        summary.stale[target] = conflict.message(target)
                    except UnreadableRecording as error:
                        summary.failures.append(str(error))
                    except OSError as error:
                        summary.failures.append(f"Cannot write {target}: {error.strerror}.")
                    progress(index + 1, len(names))
        return summary

    def _update(
        self, source: Path, output: Output, advance: Progress, summary: FolderSummary
    ) -> None:
        try:
            digest, known = digest_of(source), output.entry
        except OSError as error:
            raise UnreadableRecording(f"Cannot read {source}: {error.strerror}.") from None
        if output.real.is_dir():
            raise IsADirectoryError(0, "Is a directory")
        if not (output.is_replaceable or self.overwrite):
            if known and known.source != digest:
                raise Conflict(f"it has edits, and {source} has changed")
            summary.kept.append(output.path)
            return
        if known and not self.overwrite and (known.output, known.source) == (output.digest, digest):
            if not known.settings:  # version 0.2.0 knew a model only by its name
                output.save_entry(known := known._replace(settings=self.settings))
            if known.settings == self.settings:
                summary.current.append(output.path)
                return
        with open_recording(source) as recording:
            content = "".join(self.transcribe(recording, advance)).encode()
        origin = _origin(source)
        entry = ManifestEntry(
            source=digest, origin=origin, settings=self.settings, format=self.format
        )
        make_folder(output.real.parent, source.parent)
        with writing(output, entry, source) as write:
            write(content)
        summary.written.append(output.path)

    def _find_recordings(self, root: Path) -> list[Path]:
        """Return the recordings' paths below the root, and warn of other files."""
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


def _origin(recording: Path) -> str:
    return content_digest(os.fsencode(recording.name))


def _name_transcripts(names: list[Path], suffix: str, known: Mapping[Path, str]) -> dict[Path, str]:
    """Name each recording's transcript: talk.srt, or talk.mp3.srt beside talk.wav.srt.

    A name that was given once stays. `known` has the origin of each earlier transcript.
    """
    owned = {path: origin for path, origin in known.items() if path.suffix == suffix}
    earlier = {(path.parent, origin): path.as_posix() for path, origin in owned.items()}
    taken = {_folded(path.as_posix()) for path in owned}
    stems = Counter(_folded(name.with_suffix("").as_posix()) for name in names)
    targets = {}
    for name in names:
        if not (file := earlier.get((name.parent, _origin(name)))):
            stem = name.with_suffix("").as_posix()
            file = f"{stem if stems[_folded(stem)] == 1 else name.as_posix()}{suffix}"
            while _folded(file) in taken:
                file = f"{file.removesuffix(suffix)}{name.suffix}{suffix}"
            taken.add(_folded(file))
        targets[name] = file
    return targets


def _folded(name: str) -> str:
    """Fold a name's case and accents' form, as a Mac's or Windows' disk does."""
    return unicodedata.normalize("NFC", name).casefold()
