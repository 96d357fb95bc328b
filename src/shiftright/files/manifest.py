"""Knows whose each output is: a job's, from which source and settings, or a person's.

A translation or transcript has an entry in a hidden folder beside or above it, which is published
with it and so holds only digests. Each entry is a file of its own, so that branches merge. Any
other output has a note of its digest in the user's state folder.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from shiftright.errors import OutOfDate, ShiftrightError
from shiftright.files import manifest_format_2
from shiftright.files.manifest_format_2 import Contents
from shiftright.files.writing import make_folder, replacing

MANIFEST_NAME = ".shiftright-record"

_FORMAT = 3
_NOTE_FORMAT = 1
_SUFFIX = ".record"  # formatters would rewrite a .json file
_MAX_VERSIONS = 10  # of one output that are remembered
_LONGEST_NAME = 240  # bytes
_STORED_NAMES = {"snapshot": "draft"}  # the fields whose key on disk differs


class ManifestEntry(NamedTuple):
    """What is known of one output. Its texts are digests, apart from the format and languages."""

    output: str = ""  # as a job last wrote or read it
    source: str = ""
    origin: str = ""  # where the source lies
    settings: str = ""  # the weights and the options; empty if they are not known
    glossary: str = ""
    memory: str = ""
    parsing: str = ""  # what else bears on how the source is read
    format: str = ""  # empty for a copy
    languages: Sequence[str | None] = ()
    has_peoples_text: bool = False
    snapshot: str = ""
    removed: Sequence[str] = ()  # the saved texts that updates took out of the file
    keys: Mapping[str, str] = {}  # of a catalog, for a machine that lacks the snapshot
    earlier: Sequence[Sequence[Any]] = ()  # output, source and has_peoples_text of old versions

    def following(self, old: "ManifestEntry | None") -> "ManifestEntry":
        """Return this entry with the history of the one that it replaces."""
        if old is None:
            return self
        earlier = old.earlier
        if old.source != self.source:
            earlier = (*earlier, [old.output, old.source, old.has_peoples_text])[-_MAX_VERSIONS:]
        return self._replace(memory=self.memory or old.memory, earlier=earlier)

    def earlier_version(self, digest: str) -> "ManifestEntry | None":
        """Return what is known of an output that was made for another source, and has come back."""
        for output, source, has_peoples_text in reversed(self.earlier):
            if output == digest != self.output and source != self.source:
                return ManifestEntry(output, source, has_peoples_text=has_peoples_text)
        return None


class Conflict(Exception):
    """An output has to stay as it is."""

    def __init__(self, reason: str, advice: str = "") -> None:
        self.reason = reason
        self.advice = advice or "To replace it, delete it or give --overwrite."

    def message(self, path: Path) -> str:
        return f"{path} was kept, because {self.reason}. {self.advice}"


class Manifest:
    """Finds outputs' entries. `folder` is the output of a job on a folder."""

    def __init__(self, contents: Contents = "translations", folder: Path | None = None) -> None:
        self._contents, self._folder = contents, folder and folder.resolve()
        self._roots_above = cache(self._find_roots)
        self._resolved = cache(Path.resolve)
        self._old_manifests = cache(manifest_format_2.read)

    def output(self, path: Path) -> "Output":
        """Look a file up. In a folder job a link is an output itself, and else its target is."""
        real = self._resolved(path.parent) / path.name if self._folder else path.resolve()
        for root in self._roots_above(real.parent):
            if (place := _entry_path(root, real)).is_file():
                return Output(path, real, root, place)
        root = self._root(real.parent)
        is_marked = root == self._folder
        output = Output(
            path, real, root, _entry_path(root, real), self._contents if is_marked else None
        )
        for record in manifest_format_2.records_of(real):
            if versions := self._old_manifests(record).get(real):
                output.choose_version(versions)
                break
        return output

    def outputs(self, folder: Path) -> list["Output"]:
        """Return all outputs within a folder that have an entry, even if they have been deleted."""
        real, found = folder.resolve(), set[Path]()
        for root in {*self._roots_above(real), *(p.parent for p in real.rglob(MANIFEST_NAME))}:
            places = (
                (root / MANIFEST_NAME / real.relative_to(root)) if root in real.parents else None
            )
            for place in (places or root / MANIFEST_NAME).rglob(f"*{_SUFFIX}"):
                found.add(root / place.relative_to(root / MANIFEST_NAME).with_suffix(""))
        for record in manifest_format_2.records_of(real / "any"):
            found.update(path for path in self._old_manifests(record) if real in path.parents)
        return [self.output(folder / path.relative_to(real)) for path in sorted(found)]

    def migrate(self, path: Path) -> None:
        """Turn the records in format 2 that cover this file or folder into entries."""
        real = path.resolve()
        for record in manifest_format_2.records_of(real / "any" if real.is_dir() else real):
            if record.is_file():
                contents = manifest_format_2.FOLDER_RECORDS.get(record.name)
                manifest = Manifest(contents or self._contents, record.parent if contents else None)
                for output in map(manifest.output, manifest_format_2.read(record)):
                    if output.entry:
                        output.save_entry(output.entry)
                record.unlink()
        self._roots_above.cache_clear()
        self._old_manifests.cache_clear()

    def job_folder(self, folder: Path) -> Path | None:
        """Return the output of the folder job that this folder is, or lies in."""
        roots = self._roots_above(folder.resolve())
        return next((root for root in roots if holds(root, self._contents)), None)

    def _root(self, folder: Path) -> Path:
        if self._folder and folder.is_relative_to(self._folder):  # or a link leads out of it
            return self.job_folder(folder) or self._folder
        return self.job_folder(folder) or folder

    def _find_roots(self, folder: Path) -> list[Path]:
        """Return the folders that hold a manifest, from this one upwards."""
        above = [] if folder.parent == folder else self._roots_above(folder.parent)
        return [folder, *above] if os.path.isdir(folder / MANIFEST_NAME) else above


class Output:
    """A file that a command writes, with its entry and its digest as they were found."""

    def __init__(
        self, path: Path, real: Path, root: Path, place: Path, marker: Contents | None = None
    ) -> None:
        self.path, self.real, self.root = path, real, root
        self._entry_path, self._marker = place, marker
        self.entry: ManifestEntry | None = None
        self._saved: ManifestEntry | None = None  # if the record holds just this
        self.has_damaged_entry = False
        self._read_entry()

    @cached_property
    def digest(self) -> str:
        return digest_of(self.real)

    @property
    def is_empty(self) -> bool:
        return self.digest in ("", _EMPTY)

    @property
    def is_replaceable(self) -> bool:
        """Whether it is certain to hold nothing that a person wrote."""
        if self.is_empty:
            return True
        if self.entry and self.digest == self.entry.output:
            return not self.entry.has_peoples_text
        with suppress(OSError):
            return self._note.read_text("latin-1") == f"{_NOTE_FORMAT} {self.digest}"
        return False

    def check_is_replaceable(self, overwrite: bool) -> None:
        if not (self.is_replaceable or overwrite):
            raise Conflict("shiftright did not write it, or it has changed since")

    def choose_version(self, versions: Sequence[tuple[Mapping[str, Any], str | None]]) -> None:
        """Take the entry that fits the file. A version is its fields and the digest it replaces."""
        if len(versions) == 1 and versions[0][1] is None:
            self.entry = _entry(versions[0][0])
            return
        same = [fields for fields, _ in versions if fields.get("output", "") == self.digest]
        possible = [one for one in versions if one[1] != self.digest]
        if same or (len(possible) == 1 and possible[0][1] is None):
            self.entry = _entry(same[-1] if same else possible[0][0])
        self.has_damaged_entry = self.entry is None and bool(possible)

    @contextmanager
    def replacing(
        self, entry: ManifestEntry | None, mode: int, limit: int = 0o777
    ) -> Iterator[BinaryIO]:
        """Write the file and its entry, or without one a note, so that a kill loses nothing."""
        found = self.digest
        with replacing(self.real, mode, limit) as file:
            yield file
            file.flush()
            if digest_of(self.real) not in (found, _EMPTY):
                raise Conflict("someone saved it in the meantime", "Run the command again.")
            digest = digest_of(Path(file.name))
            entry = entry and entry._replace(output=digest)
            if entry and self.digest:  # until the file is replaced, both entries may be true
                before = [_fields(self.entry)] if self.entry else []
                self._save([*before, _fields(entry) | {"replaces": self.digest}], is_durable=True)
            elif entry:
                self._save([_fields(entry)], is_durable=bool(entry.snapshot))
        was_there, self.digest = bool(self.digest), digest
        if entry is None:
            self.forget()
            self.note()
        elif was_there:
            self.save_entry(entry)
        self.entry = entry

    def save_entry(self, entry: ManifestEntry) -> None:
        """Save the entry of a file that stays as it is."""
        if entry != self._saved:
            self._save([_fields(entry)], is_durable=False)
        self.entry = self._saved = entry

    def note(self) -> None:
        """Remember on this machine that the file holds nothing that could be lost."""
        with suppress(OSError):  # without a state folder, the next run asks before it replaces it
            self._note.parent.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(self._note, 0o600, is_durable=False) as file:
                file.write(f"{_NOTE_FORMAT} {self.digest}".encode())

    def forget(self) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            self._entry_path.unlink()
        self.entry = self._saved = None

    @property
    def _note(self) -> Path:
        return state_folder() / "outputs" / content_digest(os.fsencode(self.real))

    def _read_entry(self) -> None:
        try:
            saved = json.loads(self._entry_path.read_bytes())
            if saved["format"] > _FORMAT:
                raise ShiftrightError(
                    f"{self._entry_path} is from a later shiftright. Upgrade to use it."
                )
            self.choose_version([(one, one.get("replaces")) for one in saved["versions"]])
            self._saved = None if saved["versions"][1:] else self.entry
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError, LookupError, TypeError, AttributeError):  # or a conflict
            self.has_damaged_entry = True

    def _save(self, versions: list[dict[str, Any]], is_durable: bool) -> None:
        self._saved = None
        make_folder(self._entry_path.parent, self.real.parent)  # its names are the output's
        if self._marker and not holds(self.root, self._marker):
            (self.root / MANIFEST_NAME / self._marker).write_bytes(b'{"format": %d}\n' % _FORMAT)
        with replacing(self._entry_path, is_durable=is_durable) as file:
            file.write(f"{json.dumps({'format': _FORMAT, 'versions': versions})}\n".encode())


def holds(folder: Path, contents: Contents) -> bool:
    """Whether the folder is the output of a job on a folder."""
    return os.path.isfile(folder / MANIFEST_NAME / contents) or any(
        kind == contents and os.path.isfile(folder / name)
        for name, kind in manifest_format_2.FOLDER_RECORDS.items()
    )


@contextmanager
def raising_out_of_date(path: Path) -> Iterator[None]:
    """Turn a conflict into the error of a command that has this one output."""
    try:
        yield
    except Conflict as conflict:
        raise OutOfDate({path: conflict.message(path)}) from None


def state_folder() -> Path:
    from platformdirs import PlatformDirs
    from platformdirs.unix import Unix

    if os.path.isabs(home := os.environ.get("XDG_STATE_HOME", "")):  # on any system
        return Path(home, "shiftright")
    folders = Unix if os.name == "posix" else PlatformDirs  # ~/.local/state on a Mac too
    return folders("shiftright", appauthor=False).user_state_path


def content_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def digest_of(path: Path) -> str:
    """Return a file's digest, which is empty if nothing is there."""
    if not os.path.isfile(path):
        return "no file" if os.path.lexists(path) else ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


_EMPTY = content_digest(b"")


def _entry_path(root: Path, output: Path) -> Path:
    name = os.fsencode(output.name)
    stem = output.name if len(name) <= _LONGEST_NAME else content_digest(name)
    return root.joinpath(MANIFEST_NAME, *output.parts[len(root.parts) : -1], f"{stem}{_SUFFIX}")


def _fields(entry: ManifestEntry) -> dict[str, Any]:
    return {_STORED_NAMES.get(name, name): v for name, v in entry._asdict().items() if v}


def _entry(fields: Mapping[str, Any]) -> ManifestEntry:
    values: dict[str, Any] = {}
    for name, default in ManifestEntry._field_defaults.items():
        value = fields.get(_STORED_NAMES.get(name, name), default)
        values[name] = tuple(value) if isinstance(value, list) else value
        if type(values[name]) is not type(default):
            raise TypeError(name)
    return ManifestEntry(**values)
