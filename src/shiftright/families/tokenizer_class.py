"""What one of transformers' tokenizer classes adds to the files that it reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from shiftright.families.prompting import Prompting


class LanguageInfo(NamedTuple):
    """What a checkpoint says about its languages."""

    tokens: Mapping[str, int]  # by the model's own code
    tokenizer_config: Mapping[str, Any]
    defaults: Mapping[str, Any]  # its decoding options


@dataclass(frozen=True)
class TokenizerClass:
    """A tokenizer class's overrides. The defaults read tokenizer.json as it is."""

    # Which pre-tokenizer replaces that of tokenizer.json. "spaces" is like "words", except that a
    # space before an added word is a token of its own.
    splitting: Literal["as saved", "words", "spaces", "bytes", "byte fallback"] = "as saved"
    # Where the ids of SentencePiece's pieces come from: the model itself, vocab.json, a table for
    # each of source.spm and target.spm, or, without a tokenizer.json, fairseq's order.
    numbering: Literal["own", "table", "table per side", "fairseq"] = "own"
    # Given tokenizer_config.json, the special tokens that follow the files' pieces, in id order.
    appended: Callable[[Mapping[str, Any]], Sequence[str]] = lambda _: ()
    language_token: str = ""  # a pattern whose group is the model's own code for a language
    # If only some models of the class have language tokens, one that they all have.
    probe_token: str | None = None
    assumed_language: str | None = None  # if every text carries its language's token
    starts_from_language: bool = False  # that token ends a text, and the decoder starts from it
    prompting: Callable[[LanguageInfo], Prompting | None] | None = None
