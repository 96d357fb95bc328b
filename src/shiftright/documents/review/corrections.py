"""Collects the corrections that people have made, for a translation memory or for training."""

from pathlib import Path

from shiftright.documents.formats import CATALOGS
from shiftright.documents.formats.document import FileName, FormatContext
from shiftright.documents.review.tmx_writing import add_to_memory
from shiftright.documents.update.checks import placeholder_problem
from shiftright.documents.update.current import read_current
from shiftright.documents.update.store import SnapshotStore
from shiftright.documents.update.units import SourceFile, has_target
from shiftright.errors import ShiftrightError
from shiftright.files.manifest import Conflict, Manifest, Output
from shiftright.files.outputs import PRIVATE
from shiftright.inputs.languages import Pair
from shiftright.translation.warning import warn


def read_corrections(translations: FileName) -> dict[str, str]:
    """Return each corrected or approved sentence of a translated folder or file, by its source."""
    return _collected(Path(translations), Pair())[0]


def export_corrections(
    translations: FileName, path: FileName, source: str | None = None, target: str | None = None
) -> int:
    """Add the corrections to a TMX file, and return their count. Languages default to the job's."""
    if Path(path).suffix.lower() != ".tmx":
        raise ShiftrightError(f"The translation memory {path} must end in .tmx.")
    pairs, languages = _collected(Path(translations), Pair(source, target))
    # A new memory is private, as the documents that it quotes may be.
    add_to_memory(Path(path), pairs, languages.named_source, languages.named_target, PRIVATE)
    return len(pairs)


def _collected(translations: Path, languages: Pair) -> tuple[dict[str, str], Pair]:
    is_folder, store = translations.is_dir(), SnapshotStore(is_read_only=True)
    manifest = Manifest(folder=translations if is_folder else None)
    outputs = manifest.outputs(translations) if is_folder else [manifest.output(translations)]
    if not any(output.entry for output in outputs):
        raise ShiftrightError(
            f"{translations} has no record of what the model wrote. Name the output of a job, or "
            "first run one with --adopt."
        )
    earlier: dict[str, str] = {}
    shown: dict[str, str] = {}
    for output in outputs:
        if not (output.entry and output.entry.languages):  # a copy or a transcript
            continue
        named = Pair(*output.entry.languages)
        if not has_target(output.entry, languages):
            warn(f"{output.path} was left out: it is in {named.named_target}.")
            continue
        languages = languages.completed_by(named)
        earlier |= {one.source: one.text for one in store.removed(output) if one.is_correction}
        try:
            shown |= _shown(
                output,
                SourceFile(str(output.path), output.entry.format, FormatContext(named)),
                store,
            )
        except Conflict as conflict:
            warn(f"{output.path} was left out, because {conflict.reason}.")
    return earlier | shown, languages


def _shown(output: Output, file: SourceFile, store: SnapshotStore) -> dict[str, str]:
    """Return the pairs that people stand behind in a file, unless their placeholders are broken."""
    if output.is_replaceable:
        return {}
    if (snapshot := store.snapshot(output, file)) is None:
        raise Conflict("there is no snapshot of what the model wrote there")
    return dict(
        unit.texts
        for block, unit in read_current(output, file, snapshot).snapshot.units()
        if (unit.is_correction or (block.given and unit.author == "memory"))
        and unit.author != "nobody"
        and not placeholder_problem(
            unit.source.sentence, unit.translation.sentence, block.plural, file.format in CATALOGS
        )
    )
