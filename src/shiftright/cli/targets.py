"""The languages that one translate command writes, each with its output, terms and memory."""

import glob
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from shiftright import documents
from shiftright.cli.flags import FileFlags
from shiftright.errors import OtherLanguages, ShiftrightError
from shiftright.files.writing import check_is_no_input, is_regular_file
from shiftright.translation.translator import Translator

LANGUAGE = "{lang}"
Pairs = dict[str, str]


@dataclass(frozen=True)
class Target:
    source: str | None
    language: str | None
    output: Path | None
    terms: Pairs | None
    memories: dict[Path, Pairs]

    def remembered(self, translator: Translator) -> Translator:
        named = translator.languages.named_source, translator.languages.named_target
        for path, pairs in self.memories.items():
            is_same = named == (self.source, self.language)  # or else the model has named them
            translator = translator.remembering(
                pairs if is_same else documents.read_memory(path, *named)
            )
        return translator

    def others_within(self, root: Path, targets: list["Target"]) -> Iterator[str]:
        """Yield globs for the other languages' folders that lie within the input."""
        for output in (one.output.resolve() for one in targets if one is not self and one.output):
            if root.resolve() in output.parents:
                yield f"./{glob.escape(output.relative_to(root.resolve()).as_posix())}"


def plan_targets(
    source: str | None,
    languages: list[str],
    files: FileFlags,
    glossaries: list[Path],
    memories: list[Path],
) -> list[Target]:
    """Read the glossaries and memories, so that their faults show before a model is loaded."""
    own: list[str | None] = [*dict.fromkeys(languages)] or [None]
    is_one_place = files.output and (files.output.is_dir() or is_regular_file(files.output))
    if len(own) > 1 and is_one_place and LANGUAGE not in str(files.output):
        raise ShiftrightError(
            f"For several languages, put {LANGUAGE} into the output's name, as in "
            f"-o 'docs/{LANGUAGE}'."
        )
    terms = _read_for_each(
        glossaries, own, lambda path, to: documents.read_glossary(path, source, to, files.encoding)
    )
    pairs = _read_for_each(memories, own, lambda path, to: documents.read_memory(path, source, to))
    for path in glossaries:
        first, *others = (by_path.get(path, {}) for by_path in terms)
        translates = any(term != text for term, text in first.items())
        if translates and others and all(other == first for other in others):
            raise ShiftrightError(
                f"The glossary {path} does not say which language it is for. Head its columns "
                f"with their languages, or put {LANGUAGE} into its name."
            )
    targets = []
    for language, own_terms, own_pairs in zip(own, terms, pairs, strict=True):
        output = files.output and _named_for(files.output, language)
        check_is_no_input(output, *own_terms, *own_pairs)
        merged = {term: text for one in own_terms.values() for term, text in one.items()}
        targets.append(Target(source, language, output, merged or None, own_pairs))
    return targets


def _read_for_each(
    paths: list[Path], languages: list[str | None], read: Callable[[Path, str | None], Pairs]
) -> list[dict[Path, Pairs]]:
    """Return what each file has for each language. A file must suit at least one."""
    found: list[dict[Path, Pairs]] = [{} for _ in languages]
    for path in paths:
        errors = []
        for language, own in zip(languages, found, strict=True):
            try:
                own[_named_for(path, language)] = read(_named_for(path, language), language)
            except OtherLanguages as error:
                errors.append(error)
        if errors and (len(errors) == len(languages) or LANGUAGE in str(path)):
            raise errors[0]
    return found


def _named_for(path: Path, language: str | None) -> Path:
    if LANGUAGE not in str(path):
        return path
    if not language or not language.replace("-", "").replace("_", "").isalnum():
        raise ShiftrightError(f"{path} needs a language's code for {LANGUAGE}. Give it with --to.")
    return Path(str(path).replace(LANGUAGE, language))
