"""Text to token ids and back, as transformers does it."""

import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from shiftright import families
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.folder import VOCABULARY_FILES, last_with, read_json
from shiftright.checkpoint.settings import Settings
from shiftright.errors import ShiftrightError
from shiftright.families.prompting import ByChat, ByDeclaredTask, Prompting, Task, declared_pairs
from shiftright.families.template_languages import by_template
from shiftright.families.tokenizer_class import LanguageInfo, TokenizerClass
from shiftright.inputs.languages import Pair
from shiftright.inputs.messages import Message
from shiftright.tokenization.added_tokens import AddedTokens, read_added_tokens
from shiftright.tokenization.chat import ChatTemplate
from shiftright.tokenization.escaping import EscapedPrompt, escape
from shiftright.tokenization.pieces import read_pieces
from shiftright.tokenization.pipelines import PipelineVocabulary
from shiftright.tokenization.reasoning import SWITCHES, ReasoningFormat, find_format
from shiftright.tokenization.vocabulary import Vocabulary

_CLEAN_UP = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")
_CONTEXT_TOKENS = 4


class Tokenizer:
    def __init__(
        self,
        folder: Path,
        model_type: str,
        declared_class: str | None = None,
        adapters: Sequence[Path] = (),
    ) -> None:
        """`declared_class` is config.json's, which tokenizer_config.json overrides.

        The folders of `adapters` may hold a whole tokenizer, or only its settings or template.
        """
        folders = [folder, *adapters]
        config_folder = last_with(folders, "tokenizer_config.json")
        self.config = config = read_json(config_folder / "tokenizer_config.json")
        declared_class = config.get("tokenizer_class") or declared_class
        self._class = families.tokenizer_class(model_type, declared_class)
        added = read_added_tokens(config_folder, config)
        self.vocabulary = _read_vocabulary(
            last_with(folders, *VOCABULARY_FILES), self._class, config, added
        )
        self.unknown_id = self.vocabulary.id_of("<unk>", target=True)
        self.starts_from_language = self._class.starts_from_language
        self._language_last = self.starts_from_language or bool(config.get("legacy_behaviour"))
        cleans_up = config.get("clean_up_tokenization_spaces") and self.vocabulary.cleans_up
        self.clean_ups = _CLEAN_UP if cleans_up else ()  # decoding strips these of their spaces
        self._shown: dict[int, str] = {}  # special tokens that decoding keeps
        self.chat = ChatTemplate(folders, config)
        self._source_language = self._class.assumed_language
        if self._source_language:
            self._source_language = config.get("src_lang") or self._source_language

    @cached_property
    def languages(self) -> dict[str, int]:
        """The id of each language token, by the model's own code for the language."""
        probe = self._class.probe_token  # spares the search through the whole vocabulary
        is_without = probe is not None and self.vocabulary.id_of(probe, False) is None
        if is_without or not self._class.language_token:
            return {}
        spelling, ids = re.compile(self._class.language_token), self.vocabulary.ids()
        found = {match[1]: ids[piece] for piece in ids if (match := spelling.fullmatch(piece))}
        return dict(sorted(found.items()))

    @cached_property
    def special_pieces(self) -> set[str]:
        return self.vocabulary.special_pieces()

    @cached_property
    def control_pieces(self) -> set[str]:
        """The special tokens, and those of a chat's turns, which not every model marks so."""
        tags = self.chat.turn_tags()
        known = {tag for tag in tags if self.vocabulary.id_of(tag, False) is not None}
        return self.special_pieces | known

    @cached_property
    def special_ids(self) -> set[int | None]:
        return {self.vocabulary.id_of(piece, True) for piece in self.special_pieces}

    @cached_property
    def reasoning(self) -> ReasoningFormat | None:
        """The tags around a chat model's reasoning, if it has any."""

        def is_token(piece: str) -> bool:
            return self.vocabulary.id_of(piece, True) is not None

        return find_format(self.chat.fill, self.chat.source, is_token) if self.chat.source else None

    def special_among(self, texts: Iterable[str]) -> dict[int, str]:
        """Find the special tokens that the texts spell, by id."""
        pieces = {piece for text in texts for piece in self.special_pieces if piece in text}
        ids = {self.vocabulary.id_of(piece, True): piece for piece in pieces}
        return {token: piece for token, piece in ids.items() if token is not None}

    def named_ids(self, name: str) -> set[int]:
        """Return the id of the token that the settings call `name`, such as pad_token, if any."""
        token = self.config.get(name)
        piece = token.get("content") if isinstance(token, dict) else token
        found = self.vocabulary.id_of(piece, False) if isinstance(piece, str) else None
        return set() if found is None else {found}

    def prompting(self, settings: Settings) -> Prompting | None:
        """Return how this model is asked for a translation, or None if it cannot be."""
        if declared_pairs(settings.tasks) and not self.languages:
            return ByDeclaredTask(settings.tasks)
        known = LanguageInfo(self.languages, self.config, settings.defaults)
        return (self._class.prompting and self._class.prompting(known)) or self._chat_prompting

    @cached_property
    def _chat_prompting(self) -> Prompting | None:
        if not self.chat.source:
            return None
        fill = self._fill_without_reasoning
        return by_template(self.chat.source, fill) or ByChat(fill)

    def _fill_without_reasoning(
        self, messages: Sequence[Message], variables: Mapping[str, Any]
    ) -> str:
        prompt = self.chat.fill(messages, {**dict.fromkeys(SWITCHES, False), **variables})
        return self.reasoning.closed(prompt) if self.reasoning else prompt

    def translation_task(
        self, settings: Settings, source: str | None, target: str | None
    ) -> tuple[Pair, Task]:
        if not all(code is None or (isinstance(code, str) and code) for code in (source, target)):
            raise ShiftrightError("A language is named by its code, such as de or pt-BR.")
        if (prompting := self.prompting(settings)) is None:
            raise ShiftrightError(
                "This model has no translation task and no chat template. Choose another, such as "
                "google-t5/t5-small, or use generate with a prompt of your own."
            )
        return prompting.task(source, target)

    def verbatim(self) -> "Tokenizer":
        """Return a copy whose decoding keeps the spaces before punctuation."""
        other = copy.copy(self)
        other.clean_ups = ()
        return other

    def showing(self, texts: Iterable[str]) -> "Tokenizer":
        """Return a copy whose decoding keeps the special tokens that these texts spell."""
        if not (shown := self.special_among(texts)):
            return self
        other = copy.copy(self)
        other._shown = shown
        return other

    def encode(
        self, text: str, special_tokens: bool = True, language: str | None = None
    ) -> list[int]:
        """Encode a source or prompt. `language` is the model's own code for its language."""
        return self._encode(text, special_tokens, False, language)

    def encode_target(
        self, text: str, special_tokens: bool = True, language: str | None = None
    ) -> list[int]:
        """Encode a text as the decoder's labels."""
        return self._encode(text, special_tokens, True, language or self.config.get("tgt_lang"))

    def encode_input(self, text: str, task: Task) -> list[int]:
        """Encode a text with its task's prefix and suffix."""
        if isinstance(text, EscapedPrompt):
            return self.vocabulary.encode_escaped(text.escaped)
        is_in_chat = task.prefix and not task.special_tokens
        if is_in_chat and (escaped := escape(text, self.control_pieces)) != text:
            return self.vocabulary.encode_escaped(task.prefix + escaped + task.suffix)
        text = task.prefix + text + task.suffix
        return self.encode(text, task.special_tokens, task.source_language)

    def encode_labels(self, text: str, task: Task, special_tokens: bool = True) -> list[int]:
        """Encode what the decoder should write for the task, in the order that it writes it."""
        labels = self.encode_target(text, special_tokens, task.target_language)
        if task.target_language and self._language_last and not self.starts_from_language:
            return [labels[-1], *labels[:-1]]
        return labels

    def decode(self, token_ids: Sequence[int], after: Sequence[int] = ()) -> str:
        """Decode tokens as they read after the tokens `after`, leaving special ones out.

        The context matters because SentencePiece drops the space before a text's first word.
        """
        if not self._shown:
            return self._decode_after(token_ids, after)
        text, start = "", 0
        for index, token in enumerate(token_ids):
            if token in self._shown:
                text += self._decode_after(token_ids[start:index], after) + self._shown[token]
                start, after = index + 1, ()
        return text + self._decode_after(token_ids[start:], after)

    def piece(self, token_id: int, target: bool = True) -> str:
        return self.vocabulary.piece(token_id, target)

    def _decode_after(self, token_ids: Sequence[int], after: Sequence[int]) -> str:
        run = takewhile(lambda token: token not in self._shown, reversed(after))
        with_text = (token for token in run if token not in self.special_ids)
        context = list(islice(with_text, _CONTEXT_TOKENS))[::-1]
        while context and (before := self._decode(context)):
            if (whole := self._decode([*context, *token_ids])).startswith(before):
                return whole[len(before) :]
            context.pop(0)  # it began within a character
        return self._decode(token_ids)

    def _encode(self, text: str, special: bool, target: bool, language: str | None) -> list[int]:
        if not (special and self._source_language):
            return self.vocabulary.encode(text, special, target)
        language = language or self._source_language
        end = self.vocabulary.id_of("</s>", target)
        if end is None or language not in self.languages:
            raise ShiftrightError(f"The tokenizer has no token for the language {language}.")
        ids, code = [*self.vocabulary.encode(text, False, target), end], self.languages[language]
        return [*ids, code] if self._language_last else [code, *ids]

    def _decode(self, token_ids: Sequence[int]) -> str:
        text = self.vocabulary.decode(token_ids)
        for spaced in self.clean_ups:
            text = text.replace(spaced, spaced.strip())
        return text


def tokenizer_of(checkpoint: Checkpoint) -> Tokenizer:
    config = checkpoint.config
    folder, *adapters = checkpoint.folders
    return Tokenizer(folder, config["model_type"], config.get("tokenizer_class"), adapters)


def _read_vocabulary(
    folder: Path, kind: TokenizerClass, config: Mapping[str, Any], added: AddedTokens
) -> Vocabulary:
    is_converted = kind.numbering == "fairseq" and (folder / "tokenizer.json").exists()
    if kind.numbering == "own" or is_converted:
        return PipelineVocabulary(folder, kind, config, added)
    return read_pieces(folder, kind, config, added)
