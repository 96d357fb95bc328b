"""Text to token ids and back, as transformers does it."""

from collections.abc import Sequence
from pathlib import Path

from tokenizers import models

from shiftright.checkpoint.folder import read_json
from shiftright.text.pipelines import read_pipeline

_CLEAN_UP = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")
_CONTEXT_TOKENS = 4


class Tokenizer:
    def __init__(self, folder: Path, model_type: str) -> None:
        config = read_json(folder / "tokenizer_config.json")
        self._pipeline = read_pipeline(folder, model_type, config)
        self._clean_up = bool(config.get("clean_up_tokenization_spaces")) and not isinstance(
            self._pipeline.model, models.BPE
        )
        self.unknown_id: int | None = self._pipeline.token_to_id("<unk>")

    def encode(self, text: str, special_tokens: bool = True) -> list[int]:
        return list(self._pipeline.encode(text, add_special_tokens=special_tokens).ids)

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

    def piece(self, token_id: int) -> str:
        return self._pipeline.id_to_token(token_id) or ""

    def _decode(self, token_ids: Sequence[int]) -> str:
        text: str = self._pipeline.decode(list(token_ids), skip_special_tokens=True)
        if self._clean_up:
            for spaced in _CLEAN_UP:
                text = text.replace(spaced, spaced.strip())
        return text
