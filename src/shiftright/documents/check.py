"""Finds what is stale or broken in a translation, without a model and without writing."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from shiftright.documents.folder import Globs
from shiftright.documents.folder_files import plan_folder, plan_formats
from shiftright.documents.formats import CATALOGS, checked_format, format_to_read
from shiftright.documents.formats.catalogs import CatalogFile, CatalogMessage
from shiftright.documents.formats.document import FileName, FormatContext
from shiftright.documents.job import glossary_digest
from shiftright.documents.task import FileTask
from shiftright.documents.tree import FileTree
from shiftright.documents.update import catalog_edits
from shiftright.documents.update.checks import note_problems, number_problem, placeholder_problem
from shiftright.documents.update.current import CurrentTranslation, read_current
from shiftright.documents.update.edits import Edits
from shiftright.documents.update.layout import paragraph_at
from shiftright.documents.update.store import SnapshotStore
from shiftright.documents.update.units import FUZZY, Snapshot, SourceFile, UnitState, has_target
from shiftright.files.manifest import Conflict, content_digest, digest_of
from shiftright.files.reading import Input
from shiftright.inputs.languages import Pair
from shiftright.translation.glossary import Glossary
from shiftright.translation.records import excerpt
from shiftright.translation.warning import warn


class Finding(NamedTuple):
    file: str  # the translation
    kind: Literal["missing", "stale", "unknown", "orphan", "broken", "review"]
    problem: str
    source_file: str
    line: int | None = None  # in that
    source: str = ""
    translation: str = ""

    def __str__(self) -> str:
        if not self.source:
            return f"{self.file}: {self.kind}: {self.problem}."
        place = f"{self.source_file}, line {self.line}"
        return f"{self.file}: {self.kind}: {excerpt(self.source)!r} ({place}) {self.problem}."


def check_translation(
    source: FileName,
    destination: FileName,
    source_language: str | None = None,
    target_language: str | None = None,
    glossary: Mapping[str, str] | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    include: Globs = (),
    exclude: Globs = (),
) -> list[Finding]:
    """Return what is stale or broken in the translation of a file or a folder."""
    root, output = Path(source), Path(destination)
    Input(None, root, encoding)  # checks the path and the encoding's name
    formats: Mapping[Path, str | None]
    if root.is_dir():
        names = plan_folder(root, output, warn, exclude)
        formats = plan_formats(root, names, format and checked_format(format), include, warn)
    else:
        formats = {Path(): format_to_read(str(root), format)}
    languages = Pair(source_language, target_language)
    tree = FileTree(root, output, formats, languages, encoding, SnapshotStore(is_read_only=True))
    terms = Glossary(glossary) if glossary else None
    findings = [one for task in tree.tasks for one in _findings(task, tree, terms)]
    for orphan in tree.orphans:
        if orphan.digest and orphan.entry and orphan.entry.format and tree.is_ours(orphan):
            gone = str(tree.source_of(orphan))
            findings.append(Finding(str(orphan.path), "orphan", "its source is gone", gone))
    return findings


def _findings(task: FileTask, tree: FileTree, glossary: Glossary | None) -> Iterator[Finding]:
    output, entry, source = task.output, task.output.entry, task.digest
    finding = Finding(str(output.path), "stale", "", str(task.source))
    rightly_empty = (source, entry.output) if entry else (source,)
    if not output.digest or (output.is_empty and output.digest not in rightly_empty):
        yield finding._replace(kind="missing", problem="it has not been made")
        return
    if task.format is None and output.digest == source:
        return
    if entry is None or (task.format and not entry.format):
        problem = "no record says which source it was made for"
        yield finding._replace(kind="unknown", problem=problem)
    elif not has_target(entry, tree.languages):
        yield finding._replace(problem=f"it was translated into {entry.languages[1]}")
        return
    elif not (task.is_in_place or _has_digest(task.source, entry.source)):
        yield finding._replace(problem="its source has changed")
    elif entry.earlier_version(output.digest):
        yield finding._replace(problem="it is the translation of an earlier source")
    elif glossary and entry.settings and entry.glossary != glossary_digest(glossary):
        yield finding._replace(problem="the glossary has changed")
    if task.format:
        languages = tree.languages.completed_by(Pair(*entry.languages) if entry else Pair())
        try:
            yield from _unit_findings(
                task, tree, task.file(FormatContext(languages)), glossary, finding
            )
        except Conflict as conflict:
            yield finding._replace(kind="broken", problem=conflict.reason)


def _unit_findings(
    task: FileTask, tree: FileTree, file: SourceFile, glossary: Glossary | None, finding: Finding
) -> Iterator[Finding]:
    output, entry = task.output, task.output.entry
    snapshot = tree.store.snapshot(output, file) if entry and entry.format == file.format else None
    if file.format in CATALOGS:
        source = CatalogFile(str(task.read()), file.format, file.name, file.context)
        current = _catalog(task, file, snapshot, source)
        missing = finding._replace(kind="missing", problem="has no translation")
        for message in _untranslated(source, current.catalog):
            yield missing._replace(line=message.entry.line, source=message.text)
    elif snapshot:
        current = read_current(output, file, snapshot)
    else:
        if entry and entry.snapshot and not _has_digest(output.real, entry.output):
            problem = "it has new edits, and its snapshot is not on this machine to check them by"
            yield finding._replace(kind="unknown", problem=problem)
        elif entry and entry.has_peoples_text:
            warn(f"{output.path} has no snapshot on this machine, so its edits were not checked.")
        return
    for text in current.outdated:
        yield finding._replace(problem=f"{excerpt(text)!r} is the translation of an earlier source")
    if current.edits and (fault := _problem_in_mixed(current.snapshot, current.edits, file)):
        yield finding._replace(
            kind="broken", problem=f"a paragraph that was split or joined {fault}"
        )
    note_problems(current.snapshot, file, glossary)
    for block, unit in current.snapshot.units():
        original, wording = unit.texts
        own = finding._replace(line=block.line + unit.line, source=original, translation=wording)
        if unit.state is UnitState.STALE:
            yield from (own._replace(kind="review", problem=one) for one in unit.warnings)
        for problem in unit.problems:
            yield own._replace(kind="review" if problem == FUZZY else "broken", problem=problem)


def _has_digest(path: Path, digest: str) -> bool:
    """Whether a file has this digest with either kind of line end, which a checkout may change."""
    if digest_of(path) == digest:
        return True
    plain = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
    return digest in (content_digest(plain), content_digest(plain.replace(b"\n", b"\r\n")))


def _problem_in_mixed(snapshot: Snapshot, edits: Edits, file: SourceFile) -> str | None:
    """Check as one text the paragraphs that cannot be told apart any more."""
    blocks = (
        snapshot.blocks[n] for n in sorted({snapshot.piece(at).block for at in edits.obscured})
    )
    source = [part for one in blocks for unit in one.units for part in (*unit.source.parts, " ")]
    passages = (paragraph_at(edits.tokens, at).slot.passages[0] for at in edits.mixed)
    text = [part for passage in passages for part in (*passage, " ")]
    return placeholder_problem(source, text, "", False) or number_problem(
        source, text, file.languages
    )


def _untranslated(source: CatalogFile, present: CatalogFile | None) -> Iterator[CatalogMessage]:
    """Yield the messages that are lacking. One without words may rightly be empty."""
    filled, empty = (present.messages, present.constants) if present else ({}, {})
    for key, message in source.messages.items():
        if key not in filled and (key not in empty or any(map(str.isalnum, message.text))):
            yield message


def _catalog(
    task: FileTask, file: SourceFile, snapshot: Snapshot | None, source: CatalogFile
) -> CurrentTranslation:
    """Read a catalog, with a block for each message that no snapshot knows."""
    output = task.output
    current = read_current(output, file, snapshot or Snapshot())
    if snapshot is None and current.catalog and output.entry:
        snapshot = catalog_edits.snapshot_of_digests(output.entry.keys, source, current.catalog)
        current = read_current(output, file, snapshot)
    blocks, plurals = {block.key: block for block in current.snapshot.blocks}, source.plurals
    translated = current.catalog.messages if current.catalog else {}
    for key, found in translated.items():
        if message := source.messages.get(key):
            if key not in blocks:
                current.snapshot.blocks.append(
                    catalog_edits.whole_block(key, message.passage, found)
                )
            block = blocks.get(key) or current.snapshot.blocks[-1]
            block.line, block.plural = message.entry.line, plurals.get(key, "")
    return current
