"""A job's sources and outputs, and the work that moves between its files."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from shiftright.documents.folder_files import is_left_out
from shiftright.documents.formats import ARCHIVES, CATALOGS
from shiftright.documents.formats.document import FormatContext
from shiftright.documents.formats.sites import Site, find_site
from shiftright.documents.task import FileTask, origin_of
from shiftright.documents.update.current import read_current
from shiftright.documents.update.store import SnapshotStore
from shiftright.documents.update.units import SourceFile, has_target
from shiftright.documents.update.wording import plain, words_of
from shiftright.errors import ShiftrightError
from shiftright.files import manifest_format_2
from shiftright.files.manifest import Conflict, Manifest, ManifestEntry, Output, digest_of
from shiftright.files.reading import Input
from shiftright.files.writing import hidden_beside, make_folder
from shiftright.inputs.languages import Pair

_MAX_UNRELATED_OVERLAP = 0.5  # of its phrases, with a text that is no version of it

Orphans = dict[Output, ManifestEntry]


@dataclass
class FileTree:
    """The files below two roots. For a single file, the roots are that file and its output."""

    root: Path
    output: Path
    formats: Mapping[Path, str | None]  # by each file's path below the roots
    languages: Pair
    encoding: str
    store: SnapshotStore

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(folder=self.output if self.root.is_dir() else None)

    @cached_property
    def known(self) -> dict[Path, Output]:
        """The outputs of a folder that have an entry in the manifest."""
        outputs = self.manifest.outputs(self.output) if self.root.is_dir() else []
        return {one.path: one for one in outputs}

    @cached_property
    def tasks(self) -> list[FileTask]:
        tasks = []
        for name, format in self.formats.items():
            output = self.known.get(path := self.output / name) or self.manifest.output(path)
            tasks.append(FileTask(self.root / name, output, format, self.encoding))
        return tasks

    @cached_property
    def orphans(self) -> list[Output]:
        """The outputs whose source is gone, or is of a kind that is left out."""
        wanted = {task.output for task in self.tasks}
        others = {one: self.source_of(one) for one in self.known.values() if one not in wanted}
        return [
            one for one, path in others.items() if not os.path.lexists(path) or is_left_out(path)
        ]

    @cached_property
    def context(self) -> FormatContext:
        """The languages and the site. A part of a site gets the anchors of the whole."""
        pages = [self.root / name for name, format in self.formats.items() if format == "markdown"]
        if not pages:
            return FormatContext(self.languages)
        root, whole = self.root, self.manifest.job_folder(self.output)
        below = self.output.resolve().relative_to(whole).parts if whole else ()
        if whole and below and root.resolve().parts[-len(below) :] == below:
            root = root.resolve().parents[len(below) - 1]
            for one in self.manifest.outputs(whole):
                if one.entry and one.entry.format == "markdown":
                    pages.append(root / one.path.relative_to(whole))
        elif not root.is_dir():
            return context_of(root, self.languages)
        return FormatContext(self.languages, find_site(root, pages))

    def source_of(self, output: Output) -> Path:
        return self.root / output.path.relative_to(self.output)

    def is_ours(self, output: Output) -> bool:
        """Whether it was made from this folder, and not by another job with the same output."""
        origin = origin_of(self.source_of(output), output)
        return output.entry is not None and output.entry.origin in (origin, "")

    def displaced_corrections(self) -> dict[str, str]:
        """Return the corrections whose sentences have left their file, and may be in another."""
        whole = self.manifest.job_folder(self.output)
        if whole == self.output.resolve():
            outputs = list(self.known.values())
        else:
            outputs = self.manifest.outputs(whole) if whole else [self.tasks[0].output]
        corrections = {
            removed.source: removed.text
            for output in outputs
            if output.entry and has_target(output.entry, self.languages)
            for removed in self.store.removed(output)
            if removed.is_correction
        }
        unchanged = {task.output for task in self.tasks if _is_recorded(task)}
        for output in (one for one in self.known.values() if one not in unchanged):
            with suppress(OSError, Conflict, ShiftrightError):  # its own turn comes, with a message
                corrections |= self._orphaned_corrections(output)
        return corrections

    def follow_moves(self) -> Iterator[tuple[Path, Path]]:
        """Move the work on each source that has been renamed, and yield the files that moved."""
        if not self.known:
            return
        yield from self._follow_renumbering()
        orphans = {one: one.entry for one in self.orphans if one.entry and self.is_ours(one)}
        news = [task for task in self.tasks if task.output.entry is None and orphans]
        for task, orphan in self._renamed(news, dict(orphans)):
            # Of two translations, neither may replace the other.
            if task.output.is_empty or orphan.digest in ("", task.output.digest):
                yield from self._move(orphan, orphans[orphan], task)

    def _follow_renumbering(self) -> Iterator[tuple[Path, Path]]:
        """Follow sources that have taken each other's names, as when a chapter is put in."""
        changed = [t for t in self.tasks if t.format and not _is_recorded(t)]
        entries = {t.output: t.output.entry for t in changed if t.output.entry}
        entries |= {one: one.entry for one in self.orphans if one.entry and self.is_ours(one)}
        by_source = {entry.source: output for output, entry in entries.items()}
        moves = {
            old: task
            for task in changed
            if (old := by_source.get(task.digest))
            if old not in self.orphans or task.output.entry
            if self._overlap(old, entries[old], self.source_of(old)) <= _MAX_UNRELATED_OVERLAP
        }
        have_moved = any(
            task.output.digest == entries[old].output
            or not (task.output.entry or task.output.is_empty)
            for old, task in moves.items()
        )
        while ready := [old for old, task in moves.items() if task.output.is_empty or have_moved]:
            for old in ready:
                task = moves.pop(old)
                if have_moved:  # the translations, with their sources
                    task.output.save_entry(entries[old])
                else:
                    yield from self._move(old, entries[old], task)

    def _move(
        self, old: Output, entry: ManifestEntry, task: FileTask
    ) -> Iterator[tuple[Path, Path]]:
        new = task.output
        make_folder(new.real.parent, task.source.parent)
        new.save_entry(entry)
        if new.is_empty and old.real.is_file():
            old.real.replace(new.real)
            new.digest, old.digest = digest_of(new.real), ""
            yield old.path, new.path
        self.known[new.path] = new
        self.store.snapshot(new, task.file(self.context))  # which fetches it
        self.store.tidy(new)
        if not old.digest:
            old.forget()

    def discard_old_snapshots(self) -> None:
        """Delete the snapshots in format 1, once every file has one in the present format."""
        outputs = [task.output for task in self.tasks if task.format]
        outputs += (one for one in self.known.values() if one.entry and one.entry.snapshot)
        if all(one.entry and one.entry.settings for one in outputs):
            real, name = self.output.resolve(), manifest_format_2.NAME
            self.store.discard(real / name if self.root.is_dir() else hidden_beside(real, name))

    def _orphaned_corrections(self, output: Output) -> dict[str, str]:
        """Return an output's corrections whose sentences are no longer in its source."""
        source, entry = self.source_of(output), output.entry
        if not (entry and entry.format and has_target(entry, self.languages)):
            return {}
        if entry.source == digest_of(source) or output.is_replaceable:
            return {}
        file = SourceFile(str(source), entry.format, self.context)
        if (snapshot := self.store.snapshot(output, file)) is None:
            return {}
        text = " ".join(self._words(source))
        may_be_for_new_source = entry.format in CATALOGS and source.exists()
        return dict(
            unit.texts
            for _, unit in read_current(output, file, snapshot).snapshot.units()
            if unit.is_correction and not (unit.is_new and may_be_for_new_source)
            if " ".join(words_of(plain(unit.source.sentence))) not in text
        )

    def _renamed(
        self, news: Sequence[FileTask], free: Orphans
    ) -> Iterator[tuple[FileTask, Output]]:
        """Pair new sources with old outputs: by their content, or else by most of their words."""
        by_digest = {
            (entry.format, digest): orphan
            for orphan, entry in free.items()
            for digest in (entry.source, entry.output)
        }
        rest = []
        for task in news:
            digests = task.digest, task.output.digest
            same = (by_digest.get((task.format or "", digest)) for digest in digests)
            if orphan := next((one for one in same if one in free), None):
                del free[orphan]
                yield task, orphan
            elif task.format and task.format not in ARCHIVES:
                rest.append(task)
        if not (rest and free):
            return
        old_phrases = {
            one: self._snapshot_phrases(one, entry.format) for one, entry in free.items()
        }
        for task in rest:
            phrases = set(pairwise(self._words(task.source)))
            shares = {
                orphan: len(own & phrases) / len(own)
                for orphan, own in old_phrases.items()
                if own and free[orphan].format == task.format
            }
            if (
                shares
                and shares[best := max(shares, key=shares.__getitem__)] > _MAX_UNRELATED_OVERLAP
            ):
                del old_phrases[best]
                yield task, best

    def _overlap(self, output: Output, entry: ManifestEntry, source: Path) -> float:
        """Return the share of an output's old source phrases that this source still has."""
        own = self._snapshot_phrases(output, entry.format)
        return len(own.intersection(pairwise(self._words(source)))) / len(own) if own else 1

    def _snapshot_phrases(self, output: Output, format: str) -> set[tuple[str, str]]:
        snapshot = format and self.store.snapshot(output, SourceFile("", format, self.context))
        texts = (plain(unit.source.sentence) for _, unit in snapshot.units()) if snapshot else ()
        return {pair for text in texts for pair in pairwise(words_of(text))}

    def _words(self, source: Path) -> list[str]:
        with suppress(ShiftrightError):
            return words_of(Input(None, source, self.encoding).read_exactly())
        return []


def _is_recorded(task: FileTask) -> bool:
    with suppress(OSError):  # its own turn comes, with a message
        return task.digest == (task.output.entry and task.output.entry.source)
    return True


def context_of(source: Path, languages: Pair) -> FormatContext:
    return FormatContext(languages, Site() if source == Path("-") else find_site(source.parent))
