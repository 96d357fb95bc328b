"""SentencePiece models whose pieces are numbered by a separate table."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from shiftright.checkpoint.folder import damaged, read_json
from shiftright.families.tokenizer_class import TokenizerClass
from shiftright.tokenization.added_tokens import AddedTokens
from shiftright.tokenization.escaping import ESCAPE

_FAIRSEQ_FIRST = ["<s>", "<pad>", "</s>", "<unk>"]


class PieceVocabulary:
    """Implements Vocabulary. Each pair holds the source side, then the target side."""

    cleans_up = True

    def __init__(
        self,
        models: Sequence[Any],
        tables: Sequence[dict[str, int]],
        special: Sequence[str],
        added: AddedTokens,
        keeps_spaces: bool = False,
    ) -> None:
        new = {token.content: n for n, token in added.items() if token.content not in tables[0]}
        for table in tables:
            table |= new
        self._models, self._tables = models, tables
        self._pieces = [{number: piece for piece, number in table.items()} for table in tables]
        self._special = {piece for piece in special if piece in tables[0]}
        self._special |= {token.content for token in added.values() if token.special}
        words = {token.content for token in added.values() if token.normalized}
        self._after_own_space = words if keeps_spaces else set()
        # These are found in a text before SentencePiece sees it, the longest first.
        patterns = {piece: re.escape(piece) for piece in self._special}
        for token in added.values():
            pattern = re.escape(token.content)
            patterns[token.content] = (
                f"(?<![^ ]){pattern}(?![^ ])" if token.single_word else pattern
            )
        longest_first = sorted(filter(None, patterns), key=len, reverse=True)
        self._around_whole = re.compile(f"({'|'.join(patterns[p] for p in longest_first)})")
        # transformers joins pieces with the source's model unless the vocabularies are separate.
        self._joiner = models[tables[0] is not tables[1]]

    def encode(self, text: str, special_tokens: bool, target: bool) -> list[int]:
        return self._encode(self._around_whole.split(text), special_tokens, target)

    def encode_escaped(self, text: str) -> list[int]:
        parts = [part.replace(ESCAPE, "") for part in self._around_whole.split(text)]
        return self._encode(parts, False, False)

    def _encode(self, parts: list[str], special_tokens: bool, target: bool) -> list[int]:
        """Encode `parts`, which are texts and whole tokens in turn."""
        pieces, table = [], self._tables[target]
        for index, part in enumerate(parts):
            if index % 2:
                if part in self._after_own_space and parts[index - 1][-1:].isspace():
                    pieces.append("▁")
                pieces.append(part)
                continue
            # The target language's token. Other text in such quotes is just text.
            if (code := re.match(r">>[^<]*<<", part)) and code[0] in table:
                pieces.append(code[0])
                part = part[code.end() :]
            pieces += self._models[target].encode(part, out_type=str)
        return [table.get(piece, table["<unk>"]) for piece in pieces + ["</s>"] * special_tokens]

    def decode(self, token_ids: Sequence[int]) -> str:
        pieces = [self.piece(token, target=True) for token in token_ids]
        words = [piece for piece in pieces if piece and piece not in self._special]
        return str(self._joiner.decode_pieces(words) if words else "").replace("▁", " ").strip()

    def id_of(self, piece: str, target: bool) -> int | None:
        return self._tables[target].get(piece)

    def piece(self, token_id: int, target: bool) -> str:
        return self._pieces[target].get(token_id, "")

    def special_pieces(self) -> set[str]:
        return self._special

    def ids(self) -> Mapping[str, int]:
        return self._tables[0]


def read_pieces(
    folder: Path, kind: TokenizerClass, config: Mapping[str, Any], added: AddedTokens
) -> PieceVocabulary:
    if kind.numbering == "table per side":
        source = _table(folder / "vocab.json")
        target = _table(folder / "target_vocab.json") if config.get("separate_vocabs") else source
        models = [_model(folder / "source.spm"), _model(folder / "target.spm")]
        return PieceVocabulary(models, [source, target], ["<pad>", "</s>", "<unk>"], added)
    model, appended = _model(folder / "sentencepiece.bpe.model"), kind.appended(config)
    if kind.numbering == "table":
        table = _table(folder / "vocab.json")
    else:
        words = model.id_to_piece(list(range(3, len(model))))
        table = {piece: number for number, piece in enumerate([*_FAIRSEQ_FIRST, *words])}
    table |= {piece: number for number, piece in enumerate(appended, len(table))}
    special, keeps_spaces = [*_FAIRSEQ_FIRST, *appended], kind.splitting == "spaces"
    return PieceVocabulary([model, model], [table, table], special, added, keeps_spaces)


def _table(path: Path) -> dict[str, int]:
    table = read_json(path)
    if not {"<unk>", "</s>"} <= table.keys() or any(type(n) is not int for n in table.values()):
        raise damaged(path, "it is missing, or is no table of pieces and their ids")
    return table


def _model(path: Path) -> Any:
    from sentencepiece import SentencePieceProcessor

    try:
        return SentencePieceProcessor(str(path))
    except (OSError, RuntimeError):
        raise damaged(path, "it is missing, or is no SentencePiece model") from None
