"""Collects the corrections that people have made, for a translation memory or for training."""

from pathlib import Path

from shiftright.documents.folder_record import RECORD_NAME, reading_record, record_beside
from shiftright.documents.formats.document import FileName
from shiftright.documents.review.tmx_writing import add_to_memory
from shiftright.documents.updates.merging import Uncertain
from shiftright.documents.updates.reading import is_into, shown_in
from shiftright.errors import ShiftrightError
from shiftright.inputs.languages import Pair
from shiftright.translation.warning import warn


def read_corrections(translations: FileName) -> dict[str, str]:
    """Each corrected sentence of a translated folder or catalog, by its source."""
    return _collected(Path(translations), Pair())[0]


def export_corrections(
    translations: FileName, path: FileName, source: str | None = None, target: str | None = None
) -> int:
    """Adds them to a TMX file, and returns how many. By default, the languages are the job's."""
    if Path(path).suffix.lower() != ".tmx":
        raise ShiftrightError(f"The translation memory {path} must end in .tmx.")
    pairs, languages = _collected(Path(translations), Pair(source, target))
    # A new memory is private, as the documents that it quotes may be.
    add_to_memory(Path(path), pairs, languages.named_source, languages.named_target, 0o600)
    return len(pairs)


def _collected(translations: Path, languages: Pair) -> tuple[dict[str, str], Pair]:
    path = translations / RECORD_NAME if translations.is_dir() else record_beside(translations)
    if not path.is_file():
        raise ShiftrightError(
            f"{translations} has no record of what the model wrote. Name the output of a job on "
            "a folder or a catalog."
        )
    earlier: dict[str, str] = {}
    shown: dict[str, str] = {}
    with reading_record(path) as record:
        for name in record.files():
            written = record.versions(name)[-1]
            if not is_into(written, languages):
                warn(f"{path.parent / name} was left out: it is in {written.languages[1]}.")
                continue
            named = Pair(*written.languages)
            languages = Pair(
                languages.named_source or named.named_source,
                languages.named_target or named.named_target,
            )
            earlier |= record.corrections(written)
            try:
                shown |= shown_in(record, name)
            except Uncertain as uncertain:
                warn(f"{path.parent / name} was left out, because {uncertain}.")
            except OSError as error:
                raise ShiftrightError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return earlier | shown, languages
