"""The special tokens with which a speech model is asked for a transcript, and times its words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from shiftright.inputs.languages import english_name, parse

SECONDS_PER_POSITION = 0.02  # of the encoder, and from one timestamp token to the next

# Whisper's names for languages where they are not CLDR's, and the further ones that it takes.
_NAMES = {"zh": "chinese", "mi": "maori", "bn": "bengali", "nn": "nynorsk", "my": "myanmar"}
_NAMES |= {"tl": "tagalog"}
_SYNONYMS = {"mandarin": "zh", "castilian": "es", "valencian": "ca", "flemish": "nl"}
_SYNONYMS |= {"haitian": "ht", "letzeburgesch": "lb", "pushto": "ps", "panjabi": "pa"}
_SYNONYMS |= {"moldavian": "ro", "moldovan": "ro", "sinhalese": "si"}


@dataclass(frozen=True)
class SpeechTokens:
    start: int
    previous: int  # opens the text that came before, or a prompt
    no_speech: int  # as likely after `start` as it is that nobody speaks
    no_timestamps: int
    end: int  # text tokens lie below it
    languages: Mapping[str, int]  # empty if the model knows only one
    tasks: Mapping[str, int]
    latest_first_timestamp: int | None  # counted from the first timestamp token
    language: str | None  # the one that the checkpoint is set to
    task: str  # likewise
    can_translate: bool
    alignment_heads: tuple[tuple[int, int], ...]  # layer and head; these follow the speech in time

    @property
    def first_timestamp(self) -> int:
        """The id of the first timestamp token. All higher ids are timestamps too."""
        return self.no_timestamps + 1


def language_name(code: str) -> str:
    """Return Whisper's name for a language, such as "chinese"."""
    return _NAMES.get(code) or (english_name(code) or code).lower()


def find_language(given: str, codes: Collection[str]) -> str | None:
    """Return the code for a name, a token or any tag of a language. Speech has no script."""
    name = given.strip("<|> ").lower()
    if (name := _SYNONYMS.get(name, name)) in codes:
        return name
    for code in codes:
        if name in (language_name(code), (english_name(code) or "").lower()):
            return code
    return next((code for code in codes if parse(code).code == parse(name).code), None)
