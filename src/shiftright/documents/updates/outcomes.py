"""What an update of one file takes and gives, whatever its format is."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shiftright.documents.formats.document import Context
from shiftright.documents.updates.drafts import Draft, Sentence
from shiftright.inputs.languages import Pair


class File(NamedTuple):
    name: str  # of the source, for messages
    format: str
    context: Context

    @property
    def language(self) -> str:
        return self.context.languages.target or "en"

    @property
    def translated(self) -> Context:
        """For reading the translation, whose text is marked as being in the target language."""
        target = self.context.languages.named_target
        return Context(Pair(target, target))


class Earlier(NamedTuple):
    """The translation that is there."""

    content: bytes
    draft: Draft | None  # None if no job wrote it
    is_pure: bool = False  # it is certain to hold no work of a person's
    reusable: Sequence[Sentence] = ()  # those that the model would make again


class Standing(NamedTuple):
    """A translation, as people have left it."""

    sentences: Sequence[Sentence]
    corrections: Mapping[str, str]  # by their source
    is_edited: bool


class Dropped(NamedTuple):
    """A person's edit whose source has changed or gone."""

    source: str
    text: str
    is_correction: bool = True  # False if it is no wording for that source, as an edit to code


class Updated(NamedTuple):
    content: bytes
    draft: Draft
    standing: Standing
    dropped: Sequence[Dropped] = ()
    doubled: Sequence[str] = ()  # what a person has added just where the source has, too


def replacing_a_correction(sentence: Sentence, text: str) -> Sentence:
    """So that whoever reviews the new sentence sees the old correction."""
    warning = f"has changed since its translation was corrected to {text!r}"
    return sentence._replace(warnings=(*sentence.warnings, warning))
