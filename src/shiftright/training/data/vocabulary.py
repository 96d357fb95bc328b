"""Learns a subword vocabulary. It is built on bytes, so any text comes back exactly."""

from collections.abc import Iterable
from pathlib import Path

from tokenizers import (
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from shiftright.checkpoint.saving import write_json

# Not the usual </s>, which is also an HTML tag that a text may hold.
PAD, END = "<|pad|>", "<|end|>"
PAD_ID, END_ID = 0, 1
# Words keep their combining marks. The bound keeps scripts without spaces quick to learn.
_WORDS = r" ?[\p{L}\p{M}]{1,48}| ?\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]{1,16}|\s"


def learn_vocabulary(
    texts: Iterable[str], size: int, folder: Path, has_encoder: bool = True
) -> int:
    """Writes the tokenizer's files. Returns its size, which a small corpus leaves below `size`."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizers.Prepend(" ")  # the first word splits like any other
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_WORDS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", 1, 0)])
    # A source ends with the end token. A prompt begins with it, so even its first word is learned.
    tokenizer.post_processor = processors.TemplateProcessing(
        f"$A {END}" if has_encoder else f"{END} $A", special_tokens=[(END, END_ID)]
    )
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        min_frequency=2,
        special_tokens=[PAD, END],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    (folder / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")
    write_json(
        folder / "tokenizer_config.json",
        {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "pad_token": PAD,
            "eos_token": END,
            "clean_up_tokenization_spaces": False,
            "model_input_names": ["input_ids", "attention_mask"],
        },
    )
    return int(tokenizer.get_vocab_size())
