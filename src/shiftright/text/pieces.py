"""SentencePiece models whose pieces are numbered by a separate table: Marian, M2M100, mBART."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from shiftright.checkpoint.folder import damaged, read_json
from shiftright.text import language_tokens

_FAIRSEQ_FIRST = ["<s>", "<pad>", "</s>", "<unk>"]


class Pieces:
    """Implements Vocabulary. Each pair holds the source side, then the target side."""

    cleans_up = True

    def __init__(
        self, models: Sequence[Any], tables: Sequence[Mapping[str, int]], special: Sequence[str]
    ) -> None:
        self._models, self._tables = models, tables
        self._pieces = [{number: piece for piece, number in table.items()} for table in tables]
        self._special = {piece for piece in special if piece in tables[0]}
        self._around_special = re.compile(f"({'|'.join(map(re.escape, self._special))})")
        # transformers joins pieces with the source's model unless the vocabularies are separate.
        self._joiner = models[tables[0] is not tables[1]]

    def encode(self, text: str, special_tokens: bool, target: bool) -> list[int]:
        pieces, table = [], self._tables[target]
        for part in self._around_special.split(text):
            if part in self._special:
                pieces.append(part)
                continue
            # Marian's name for the target language. Other text in such quotes is just text.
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


def read_marian(folder: Path, config: Mapping[str, Any]) -> Pieces:
    source = _table(folder / "vocab.json")
    target = _table(folder / "target_vocab.json") if config.get("separate_vocabs") else source
    models = [_model(folder / "source.spm"), _model(folder / "target.spm")]
    return Pieces(models, [source, target], ["<pad>", "</s>", "<unk>"])


def read_m2m100(folder: Path, config: Mapping[str, Any]) -> Pieces:
    table = _table(folder / "vocab.json")
    languages = language_tokens.M2M100[
        "wmt21" if config.get("language_codes") == "wmt21" else "m2m100"
    ]
    table |= {token: number for number, token in enumerate(languages, len(table))}
    model = _model(folder / "sentencepiece.bpe.model")
    return Pieces([model, model], [table, table], _FAIRSEQ_FIRST + languages)


def read_mbart(folder: Path, languages: list[str]) -> Pieces:
    model = _model(folder / "sentencepiece.bpe.model")
    words = model.id_to_piece(list(range(3, len(model))))
    table = {piece: i for i, piece in enumerate([*_FAIRSEQ_FIRST, *words, *languages, "<mask>"])}
    return Pieces([model, model], [table, table], [*_FAIRSEQ_FIRST, *languages, "<mask>"])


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
