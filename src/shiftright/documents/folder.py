"""Translates a tree of documents into another. A single file is a folder of one."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from shiftright.documents.folder_files import (
    is_left_out,
    name_untranslated,
    plan_folder,
    plan_formats,
)
from shiftright.documents.formats import (
    ARCHIVES,
    BILINGUAL,
    CATALOGS,
    checked_format,
    format_to_read,
)
from shiftright.documents.formats.document import Context, FileName
from shiftright.documents.formats.sites import Site, find_site
from shiftright.documents.job import Job, Task, origin_of
from shiftright.documents.resuming import resuming
from shiftright.documents.review.reviewed import ReviewedList
from shiftright.documents.translating import Progress, Stream, read_content
from shiftright.documents.update.current import read_current
from shiftright.documents.update.store import Store
from shiftright.documents.update.units import File, is_into
from shiftright.documents.update.wording import plain, words_of
from shiftright.errors import OutOfDate, ShiftrightError
from shiftright.files import record_format_2
from shiftright.files.journal import JOURNAL_SUFFIX, journal_at, journal_beside
from shiftright.files.listing import listed
from shiftright.files.manifest import Conflict, Manifest, Output, digest_of
from shiftright.files.outputs import make_folder, naming_the_output, open_binary_output
from shiftright.files.reading import Source
from shiftright.files.writing import check_is_no_input, hidden_beside, is_regular_file
from shiftright.inputs.languages import Pair
from shiftright.translation.translator import Translator

Globs = str | Iterable[str]


def translate_folder(
    translator: Translator,
    source: FileName,
    destination: FileName,
    format: str | None = None,
    encoding: str = "utf-8",
    progress: Progress | None = None,
    overwrite: bool = False,
    include: Globs = (),
    exclude: Globs = (),
    adopt: bool = False,
    reviewed: FileName | ReviewedList | None = None,
) -> list[Path]:
    """Translate the documents and copy the other files. Returns those that hold people's edits.

    `include` has globs for the JSON and YAML files that are catalogs. `format` makes those files
    documents in that format, or without `include` every file. A file that fails or has to be kept
    does not stop the others: the error at the end names each.
    """
    translator.check_takes_many()
    root, output = Path(source), Path(destination)
    Source("", None, encoding)  # checks the encoding's name
    formats = plan_formats(
        root,
        plan_folder(root, output, translator.warn, exclude),
        format and checked_format(format),
        include,
        translator.warn,
    )
    with naming_the_output(output), _taking(reviewed, translator.languages) as verdicts:
        make_folder(output, root)
        with journal_at(output / JOURNAL_SUFFIX, output) as journal:
            tree = Tree(root, output, formats, translator.languages, encoding, Store())
            tree.manifest.migrate(output)
            for old, new in tree.follow_moves():
                translator.warn(f"{old} is now {new}, as its source has moved.")
            job = Job(
                resuming(translator, journal),
                tree.context,
                tree.store,
                encoding,
                overwrite,
                adopt,
                verdicts,
                tree.strays,
                is_folder=True,
            )
            job.run(tree.tasks, on_file=progress)
            name_untranslated(job.copied, translator.warn)
            _settle_orphans(tree, job)
            if job.failures:
                summary = (
                    f"{len(job.failures)} of {len(formats)} files failed; the others are done."
                )
                raise ShiftrightError(
                    "\n".join([summary, *map(str, job.failures), *job.stale.values()])
                )
        tree.discard_old_drafts()
        if job.stale:
            raise OutOfDate(job.stale, job.edited)
    return job.edited


def translate_file(
    translator: Translator,
    source: FileName,
    destination: FileName,
    format: str | None = None,
    encoding: str = "utf-8",
    progress: Progress | None = None,
    overwrite: bool = False,
    adopt: bool = False,
    reviewed: FileName | ReviewedList | None = None,
) -> None:
    """Translate one file, or update its translation. After an interruption, the same call resumes."""
    reader, output = Source(None, Path(source), encoding), Path(destination)
    translate_input(
        translator,
        reader,
        output,
        format_to_read(str(source), format),
        progress,
        overwrite,
        adopt,
        reviewed,
    )


def translate_input(
    translator: Translator,
    reader: Source | Stream,
    output: Path | None,
    format: str,
    progress: Progress | None = None,
    overwrite: bool = False,
    adopt: bool = False,
    reviewed: FileName | ReviewedList | None = None,
) -> None:
    """Translate a file, a pipe or an argument. Only from file to file is there a record."""
    stream, source = (reader, reader.source) if isinstance(reader, Stream) else (None, reader)
    path = source.path or Path("-")
    name, is_file = "" if path == Path("-") else str(path), path != Path("-") and path.is_file()
    check_is_apart(output, source, format)
    with journal_beside(output) as journal, _taking(reviewed, translator.languages) as verdicts:
        translator = resuming(translator, journal)
        if not (output and is_regular_file(output) and (is_file or format in CATALOGS)):
            stream = stream or Stream(source, format, name, context_of(path, translator.languages))
            with open_binary_output(output, source.path, overwrite=overwrite) as write:
                for chunk in stream.chunks(translator, progress):
                    write(chunk)
            return
        with naming_the_output(output):
            tree = Tree(
                path, output, {Path(): format}, translator.languages, source.encoding, Store()
            )
            tree.manifest.migrate(output)
            if not is_file:
                tree.tasks[0].content = str(
                    stream.content if stream else read_content(source, format, name)
                )
            job = Job(
                translator,
                tree.context,
                tree.store,
                source.encoding,
                overwrite,
                adopt,
                verdicts,
                tree.strays,
            )
            job.run(tree.tasks, on_line=progress)
            tree.discard_old_drafts()
        if job.failures:
            raise job.failures[0]
    if job.stale:
        raise OutOfDate(job.stale)


def check_is_apart(output: Path | None, source: Source, format: str) -> None:
    """Refuse an output that is the input, unless that is a bilingual file to be filled in place."""
    if not (format in BILINGUAL and is_regular_file(output) and source.is_rereadable):
        check_is_no_input(output, source.path)


def context_of(source: Path, languages: Pair) -> Context:
    return Context(languages, Site() if source == Path("-") else find_site(source.parent))


@dataclass
class Tree:
    """A job's sources and outputs. For a single file, the roots are those two files."""

    root: Path
    output: Path
    formats: Mapping[Path, str | None]  # by each file's path below the roots
    languages: Pair
    encoding: str
    store: Store

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest(folder=self.output if self.root.is_dir() else None)

    @cached_property
    def known(self) -> dict[Path, Output]:
        """The outputs that have an entry."""
        return (
            {one.path: one for one in self.manifest.outputs(self.output)}
            if self.root.is_dir()
            else {}
        )

    @cached_property
    def tasks(self) -> list[Task]:
        paths = (
            (self.root / name, self.output / name, format) for name, format in self.formats.items()
        )
        return [
            Task(source, self.known.get(path) or self.manifest.output(path), own)
            for source, path, own in paths
        ]

    @cached_property
    def orphans(self) -> list[Output]:
        """The outputs whose source is gone."""
        return [
            one
            for one in self.known.values()
            if not os.path.lexists(self.source_of(one))
            or (
                one.path.relative_to(self.output) not in self.formats
                and is_left_out(self.source_of(one))
            )
        ]

    @cached_property
    def context(self) -> Context:
        """A part of a site gets the anchors that it would get with the whole."""
        if "markdown" not in self.formats.values():
            return Context(self.languages)
        root, whole = self.root, self.manifest.job_folder(self.output)
        below = self.output.resolve().relative_to(whole).parts if whole else ()
        if below and root.resolve().parts[-len(below) :] == below:
            root = root.resolve().parents[len(below) - 1]
            known = self.manifest.outputs(whole) if whole else []
            pages = [
                root / one.path.relative_to(str(whole))
                for one in known
                if one.entry and one.entry.format == "markdown"
            ]
        elif root.is_dir():
            pages = []
        else:
            return context_of(root, self.languages)
        pages += [self.root / name for name, format in self.formats.items() if format == "markdown"]
        return Context(self.languages, find_site(root, pages))

    def source_of(self, output: Output) -> Path:
        return self.root / output.path.relative_to(self.output)

    def is_ours(self, output: Output) -> bool:
        """Whether it was made from this folder, and not by another job with the same output."""
        return output.entry is not None and output.entry.origin == origin_of(
            self.source_of(output), output
        )

    def strays(self) -> dict[str, str]:
        """Return the corrections whose sentences have left their file, and may turn up in another."""
        whole = self.manifest.job_folder(self.output)
        outputs = (
            self.known.values()
            if whole == self.output.resolve()
            else self.manifest.outputs(whole)
            if whole
            else [self.tasks[0].output]
        )
        own = (one for one in outputs if one.entry and is_into(one.entry, self.languages))
        strays = {
            r.source: r.text for one in own for r in self.store.removed(one) if r.is_correction
        }
        for output in self.known.values():
            source, entry = self.source_of(output), output.entry
            with suppress(OSError, Conflict, ShiftrightError):  # its own turn comes, with a message
                if (
                    entry
                    and entry.format
                    and entry.source != digest_of(source)
                    and is_into(entry, self.languages)
                    and not output.is_replaceable
                ):
                    file = File(str(source), entry.format, self.context)
                    draft, text = self.store.draft(output, file), " ".join(self._words(source))
                    units = read_current(output, file, draft).draft.units() if draft else ()
                    left = (
                        u
                        for _, u in units
                        if u.is_correction
                        and " ".join(words_of(plain(u.source.sentence))) not in text
                    )
                    strays |= dict(
                        unit.texts
                        for unit in left
                        if not (unit.is_new and source.exists() and entry.format in CATALOGS)
                    )
        return strays

    def follow_moves(self) -> Iterator[tuple[Path, Path]]:
        """Move the work on each source that has been renamed, and yield the files that moved."""
        orphans = [
            one for one in self.orphans if one.entry and (self.is_ours(one) or not one.entry.origin)
        ]
        news = [task for task in self.tasks if task.output.entry is None] if orphans else []
        for task, orphan in self._renamed(news, orphans):
            assert orphan.entry is not None
            if (
                not task.output.is_empty
                and os.path.lexists(orphan.real)
                and task.output.digest != orphan.digest
            ):
                continue
            task.output.record(orphan.entry)
            if task.output.is_empty and orphan.real.is_file():
                make_folder(task.output.real.parent, task.source.parent)
                orphan.real.replace(task.output.real)
                yield orphan.path, task.output.path
            task.output = self.known[task.output.path] = self.manifest.output(task.output.path)
            self.store.draft(task.output, task.file(self.context))  # which fetches it
            self.store.tidy(task.output)

    def discard_old_drafts(self) -> None:
        own = [task.output for task in self.tasks if task.format]
        if all(
            one.entry and one.entry.settings
            for one in [*own, *(o for o in self.known.values() if o.entry and o.entry.draft)]
        ):
            real = self.output.resolve()
            self.store.discard(
                real / record_format_2.NAME
                if self.root.is_dir()
                else hidden_beside(real, record_format_2.NAME)
            )

    def _renamed(
        self, news: Sequence[Task], orphans: list[Output]
    ) -> Iterator[tuple[Task, Output]]:
        """Pair new sources with old outputs: by their content, or else by most of their words."""
        by_digest = {
            (one.entry.format, digest): one
            for one in orphans
            if one.entry
            for digest in (one.entry.source, one.entry.output)
        }
        free, rest = set(orphans), []
        for task in news:
            same = (
                by_digest.get((task.format or "", digest))
                for digest in (digest_of(task.source), task.output.digest)
            )
            if orphan := next((one for one in same if one in free), None):
                free.remove(orphan)
                yield task, orphan
            elif task.format and task.format not in ARCHIVES:
                rest.append(task)
        drafted = {one: self._drafted_phrases(one) for one in orphans if one in free and rest}
        for task in rest if drafted else ():
            phrases = set(pairwise(self._words(task.source)))
            shares = {
                one: len(own & phrases) / len(own)
                for one, own in drafted.items()
                if own and one.entry and one.entry.format == task.format
            }
            if shares and shares[best := max(shares, key=shares.__getitem__)] > 0.5:
                del drafted[best]
                yield task, best

    def _drafted_phrases(self, output: Output) -> set[tuple[str, str]]:
        format = output.entry.format if output.entry else ""
        draft = format and self.store.draft(output, File("", format, self.context))
        texts = (plain(unit.source.sentence) for _, unit in draft.units()) if draft else ()
        return {pair for text in texts for pair in pairwise(words_of(text))}

    def _words(self, source: Path) -> list[str]:
        with suppress(ShiftrightError):
            return words_of(Source(None, source, self.encoding).read_exactly())
        return []


def _settle_orphans(tree: Tree, job: Job) -> None:
    """Name the translations whose source is gone, and forget those that have been deleted."""
    others = []
    for output in tree.orphans:
        if not os.path.lexists(output.real):
            output.forget()
            tree.store.tidy(output)
        elif tree.is_ours(output) and output.entry and output.entry.format:
            job.stale[output.path] = f"{output.path} has no source any more, and can be deleted."
        elif output.entry:
            others.append(output.path)
    if others:
        job.translator.warn(
            f"These have no source in {tree.root} any more, and can be deleted: {listed(others)}."
        )


@contextmanager
def _taking(
    reviewed: FileName | ReviewedList | None, languages: Pair
) -> Iterator[ReviewedList | None]:
    """A caller that has read the list itself also finishes it."""
    if reviewed is None or isinstance(reviewed, ReviewedList):
        yield reviewed
        return
    yield (own := ReviewedList(Path(reviewed)))
    own.finish([languages.named_target])
