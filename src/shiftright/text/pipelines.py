"""A folder's tokenizer files as a `tokenizers` pipeline that gives AutoTokenizer's ids.

transformers' tokenizer classes override parts of tokenizer.json, so the same parts are
overridden here.
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from shiftright.checkpoint.folder import damaged
from shiftright.errors import ShiftrightError

_CLASS_OF_FAMILY = {"t5": "T5", "bart": "Bart", "gpt2": "GPT2", "llama": "Llama"}
_BART_SPECIALS = ["<s>", "</s>", "<pad>", "<unk>", "<mask>"]


def read_pipeline(folder: Path, model_type: str, config: Mapping[str, Any]) -> Tokenizer:
    kind = str(config.get("tokenizer_class") or _CLASS_OF_FAMILY.get(model_type))
    kind = kind.removesuffix("Fast").removesuffix("Tokenizer")
    readers = {"tokenizer.json": _whole, "vocab.json": _byte_pairs, "spiece.model": _unigram}
    path = next((folder / name for name in readers if (folder / name).exists()), None)
    if path is None:
        raise ShiftrightError(f"{folder} has no tokenizer.json. Save the model's tokenizer there.")
    try:
        pipeline = readers[path.name](path)
    except Exception as error:  # tokenizers raises nothing more specific
        raise damaged(path, error) from None
    pipeline.no_truncation()
    pipeline.no_padding()
    _override(pipeline, kind, config)
    return pipeline


def _override(pipeline: Tokenizer, kind: str, config: Mapping[str, Any]) -> None:
    prefix_space = config.get("add_prefix_space")
    if kind == "T5":
        steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        pipeline.pre_tokenizer = pre_tokenizers.Sequence(steps)
    elif kind in ("GPT2", "Bart", "Roberta"):
        pipeline.normalizer = None
        pipeline.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=bool(prefix_space))
    elif kind == "Llama" and getattr(pipeline.model, "byte_fallback", False):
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
        pipeline.add_special_tokens(_BART_SPECIALS)
        pipeline.post_processor = processors.RobertaProcessing(("</s>", end), ("<s>", start))
    return pipeline


def _unigram(path: Path) -> Tokenizer:
    schema = import_module("sentencepiece.sentencepiece_model_pb2")
    proto = schema.ModelProto.FromString(path.read_bytes())
    sentinels = [f"<extra_id_{i}>" for i in reversed(range(100))]
    pieces = [(piece.piece, piece.score) for piece in proto.pieces] + [(s, 0.0) for s in sentinels]
    pipeline = Tokenizer(models.Unigram(pieces, unk_id=proto.trainer_spec.unk_id))
    if character_map := proto.normalizer_spec.precompiled_charsmap:
        pipeline.normalizer = normalizers.Precompiled(character_map)
    pipeline.decoder = decoders.Metaspace()
    pipeline.add_special_tokens(["<pad>", "</s>", "<unk>", *sentinels])
    end = ("</s>", pipeline.token_to_id("</s>"))
    pipeline.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[end])
    return pipeline
