"""A folder's tokenizer files as a `tokenizers` pipeline that gives AutoTokenizer's ids.

transformers' tokenizer classes override parts of tokenizer.json, so the same parts are
overridden here.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from shiftright.checkpoint.folder import damaged
from shiftright.errors import ShiftrightError
from shiftright.families.tokenizer_class import TokenizerClass
from shiftright.tokenization.added_tokens import AddedTokens
from shiftright.tokenization.escaping import ESCAPE

BYTE_PIECE = re.compile("<0x[0-9A-F]{2}>")
_SPECIAL_PIECES = ["<s>", "</s>", "<pad>", "<unk>", "<mask>"]


class PipelineVocabulary:
    """Implements Vocabulary."""

    def __init__(
        self, folder: Path, kind: TokenizerClass, config: Mapping[str, Any], added: AddedTokens
    ) -> None:
        self.tokenizer = _read(folder, kind, config)
        known = {token.content for token in self.tokenizer.get_added_tokens_decoder().values()}
        self.tokenizer.add_tokens([token for token in added.values() if token.content not in known])
        self.cleans_up = not isinstance(self.tokenizer.model, models.BPE)

    def encode(self, text: str, special_tokens: bool, target: bool) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=special_tokens).ids)

    def encode_escaped(self, text: str) -> list[int]:
        encoding = self._unescaping.encode(text, add_special_tokens=False)
        added, ids = self.tokenizer.get_added_tokens_decoder(), list[int]()
        for token, (start, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if token in added and ESCAPE in text[start + 1 : end - 1]:
                # It was looked for after normalising, or the model has it as a piece too.
                parts = map(self.tokenizer.model.tokenize, added[token].content)
                ids += (piece.id for part in parts for piece in part)
            else:
                ids.append(token)
        return ids

    @cached_property
    def _unescaping(self) -> Tokenizer:
        """A copy that drops ESCAPE after it has looked for added tokens."""
        pipeline = Tokenizer.from_str(self.tokenizer.to_str())
        own = [pipeline.normalizer] if pipeline.normalizer else []
        pipeline.normalizer = normalizers.Sequence([normalizers.Replace(ESCAPE, ""), *own])
        return pipeline

    def decode(self, token_ids: Sequence[int]) -> str:
        text = str(self.tokenizer.decode(list(token_ids), skip_special_tokens=True))
        if "\ufffd" not in text or self.id_of("<0x80>", target=True) is None:
            return text
        # With byte fallback, the library lets one bad byte spoil the whole run of bytes around it.
        special, parts = self.special_pieces(), []
        pieces = [p for token in token_ids if (p := self.piece(token, True)) and p not in special]
        for are_bytes, run in groupby(pieces, lambda piece: bool(BYTE_PIECE.fullmatch(piece))):
            if are_bytes:
                parts.append(bytes.fromhex("".join(p[3:5] for p in run)).decode(errors="replace"))
            else:
                parts += run
        return str(self.tokenizer.decoder.decode(parts))

    def id_of(self, piece: str, target: bool) -> int | None:
        return self.tokenizer.token_to_id(piece)

    def piece(self, token_id: int, target: bool) -> str:
        return self.tokenizer.id_to_token(token_id) or ""

    def special_pieces(self) -> set[str]:
        added = self.tokenizer.get_added_tokens_decoder().values()
        return {token.content for token in added if token.special}

    def ids(self) -> Mapping[str, int]:
        return self.tokenizer.get_vocab()


def _read(folder: Path, kind: TokenizerClass, config: Mapping[str, Any]) -> Tokenizer:
    unigram = partial(_unigram, extra_ids=config.get("extra_ids", 100))
    readers: dict[str, Callable[[Path], Tokenizer]] = {
        "tokenizer.json": _whole,
        "vocab.json": _byte_pairs,
        "spiece.model": unigram,
    }
    path = next((folder / name for name in readers if (folder / name).exists()), None)
    if path is None or (path.name == "vocab.json" and kind.splitting != "bytes"):
        raise ShiftrightError(f"{folder} has no tokenizer.json. Save the model's tokenizer there.")
    try:
        pipeline = readers[path.name](path)
    except Exception as error:  # tokenizers raises nothing more specific
        raise damaged(path, error) from None
    pipeline.no_truncation()
    pipeline.no_padding()
    _override(pipeline, kind, config)
    return pipeline


def _override(pipeline: Tokenizer, kind: TokenizerClass, config: Mapping[str, Any]) -> None:
    prefix_space = config.get("add_prefix_space")
    if kind.splitting == "words":
        steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        pipeline.pre_tokenizer = pre_tokenizers.Sequence(steps)
    elif kind.splitting == "spaces":
        own = [pipeline.normalizer] if pipeline.normalizer else []
        tidying = [normalizers.Strip(left=False), normalizers.Replace(Regex(" {2,}"), " ")]
        pipeline.normalizer = normalizers.Sequence([*own, *tidying])
        pipeline.pre_tokenizer = pre_tokenizers.Metaspace()
    elif kind.splitting == "bytes":
        pipeline.normalizer = None
        pipeline.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=bool(prefix_space))
    elif kind.splitting == "byte fallback" and getattr(pipeline.model, "byte_fallback", False):
        scheme = "never" if prefix_space is False else "always" if config.get("legacy") else "first"
        pipeline.normalizer = None
        pipeline.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=scheme, split=False)


def _whole(path: Path) -> Tokenizer:
    return Tokenizer.from_file(str(path))


def _byte_pairs(path: Path) -> Tokenizer:
    pipeline = Tokenizer(models.BPE.from_file(str(path), str(path.with_name("merges.txt"))))
    pipeline.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    pipeline.decoder = decoders.ByteLevel()
    start, end = pipeline.token_to_id("<s>"), pipeline.token_to_id("</s>")
    if start is None or end is None:
        pipeline.add_special_tokens(["<|endoftext|>"])
    else:
        pipeline.add_special_tokens(_SPECIAL_PIECES)
        pipeline.post_processor = processors.RobertaProcessing(("</s>", end), ("<s>", start))
    return pipeline


def _unigram(path: Path, extra_ids: int) -> Tokenizer:
    schema = import_module("sentencepiece.sentencepiece_model_pb2")
    proto = schema.ModelProto.FromString(path.read_bytes())
    sentinels = [f"<extra_id_{i}>" for i in reversed(range(extra_ids))]
    pieces = [(piece.piece, piece.score) for piece in proto.pieces] + [(s, 0.0) for s in sentinels]
    pipeline = Tokenizer(models.Unigram(pieces, unk_id=proto.trainer_spec.unk_id))
    if character_map := proto.normalizer_spec.precompiled_charsmap:
        pipeline.normalizer = normalizers.Precompiled(character_map)
    pipeline.decoder = decoders.Metaspace()
    pipeline.add_special_tokens(["<pad>", "</s>", "<unk>", *sentinels])
    end = ("</s>", pipeline.token_to_id("</s>"))
    pipeline.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[end])
    return pipeline
