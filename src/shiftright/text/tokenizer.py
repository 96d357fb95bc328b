"""Text to token ids and back, as transformers does it."""

import copy
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.folder import read_json
from shiftright.errors import ShiftrightError
from shiftright.text import language_tokens, pieces
from shiftright.text.chat import ChatTemplate
from shiftright.text.pipelines import Pipeline
from shiftright.text.vocabulary import Vocabulary

_KIND_OF_FAMILY = {
    "bart": "Bart",
    "gpt2": "GPT2",
    "llama": "Llama",
    "m2m_100": "M2M100",
    "marian": "Marian",
    "mbart": "MBart",
    "mt5": "T5",
    "t5": "T5",
}
# How each multilingual kind spells a language token, and the source language that it assumes.
_LANGUAGES = {
    "M2M100": (r"__([a-z]{2,3})__", "en"),
    "Nllb": (r"([a-z]{3}_[A-Z][a-z]{3})", "eng_Latn"),
    "MBart": (r"([a-z]{2}_[A-Z]{2})", "en_XX"),
    "MBart50": (r"([a-z]{2}_[A-Z]{2})", "en_XX"),
    "Marian": (r">>(.+)<<", None),
}
_CLEAN_UP = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")
_CONTEXT_TOKENS = 4


class Tokenizer:
    def __init__(self, folder: Path, model_type: str, declared_class: str | None = None) -> None:
        """`declared_class` is config.json's, which tokenizer_config.json overrides."""
        self.config = config = read_json(folder / "tokenizer_config.json")
        kind = config.get("tokenizer_class") or declared_class or _KIND_OF_FAMILY.get(model_type)
        self.kind = str(kind).removesuffix("Fast").removesuffix("Tokenizer")
        self.vocabulary = _read_vocabulary(folder, self.kind, config)
        self.unknown_id = self.vocabulary.id_of("<unk>", target=True)
        self.language_last = self.kind == "MBart" or bool(config.get("legacy_behaviour"))
        cleans_up = config.get("clean_up_tokenization_spaces") and self.vocabulary.cleans_up
        self.clean_ups = _CLEAN_UP if cleans_up else ()  # decoding strips these of their spaces
        self.chat = ChatTemplate(folder, config)
        self._source_language = _LANGUAGES.get(self.kind, ("", None))[1]
        if self._source_language:
            self._source_language = config.get("src_lang") or self._source_language

    @cached_property
    def languages(self) -> dict[str, int]:
        """The id of each language token, by the model's own code for the language."""
        if self.kind not in _LANGUAGES:
            return {}
        spelling, ids = re.compile(_LANGUAGES[self.kind][0]), self.vocabulary.ids()
        found = {match[1]: ids[piece] for piece in ids if (match := spelling.fullmatch(piece))}
        return dict(sorted(found.items()))

    def verbatim(self) -> "Tokenizer":
        """The same, but decoding leaves the spaces before punctuation where they are."""
        other = copy.copy(self)
        other.clean_ups = ()
        return other

    def encode(
        self, text: str, special_tokens: bool = True, language: str | None = None
    ) -> list[int]:
        """A source or prompt. `language` is the model's own code, if its sources name one."""
        return self._encode(text, special_tokens, False, language)

    def encode_target(
        self, text: str, special_tokens: bool = True, language: str | None = None
    ) -> list[int]:
        """The decoder's labels for a text."""
        return self._encode(text, special_tokens, True, language or self.config.get("tgt_lang"))

    def decode(self, token_ids: Sequence[int], after: Sequence[int] = ()) -> str:
        """The text of these tokens, special ones left out, as it reads after the tokens `after`.

        The context matters because SentencePiece drops the space before a text's first word.
        """
        context = list(after[-_CONTEXT_TOKENS:])
        while context and (before := self._decode(context)):
            if (whole := self._decode([*context, *token_ids])).startswith(before):
                return whole[len(before) :]
            context.pop(0)  # it began within a character
        return self._decode(token_ids)

    def piece(self, token_id: int, target: bool = True) -> str:
        return self.vocabulary.piece(token_id, target)

    def _encode(self, text: str, special: bool, target: bool, language: str | None) -> list[int]:
        if not (special and self._source_language):
            return self.vocabulary.encode(text, special, target)
        language = language or self._source_language
        end = self.vocabulary.id_of("</s>", target)
        if end is None or language not in self.languages:
            raise ShiftrightError(f"The tokenizer has no token for the language {language}.")
        ids, code = [*self.vocabulary.encode(text, False, target), end], self.languages[language]
        return [*ids, code] if self.language_last else [code, *ids]

    def _decode(self, token_ids: Sequence[int]) -> str:
        text = self.vocabulary.decode(token_ids)
        for spaced in self.clean_ups:
            text = text.replace(spaced, spaced.strip())
        return text


def tokenizer_of(checkpoint: Checkpoint) -> Tokenizer:
    config = checkpoint.config
    return Tokenizer(checkpoint.folder, config["model_type"], config.get("tokenizer_class"))


def _read_vocabulary(folder: Path, kind: str, config: Mapping[str, Any]) -> Vocabulary:
    if kind == "Marian":
        return pieces.read_marian(folder, config)
    if kind == "M2M100":
        return pieces.read_m2m100(folder, config)
    if kind.startswith("MBart") and not (folder / "tokenizer.json").exists():
        languages = language_tokens.MBART if kind == "MBart" else language_tokens.MBART_50
        return pieces.read_mbart(folder, languages)
    return Pipeline(folder, kind, config)
