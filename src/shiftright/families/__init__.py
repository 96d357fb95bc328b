"""One module per `model_type`: config keys and tensor names on one side, a spec on the other."""

from collections.abc import Mapping
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.families import (
    bart,
    gemma3,
    gemma3_text,
    gpt2,
    llama,
    m2m_100,
    marian,
    mbart,
    mistral,
    mt5,
    phi3,
    qwen2,
    qwen3,
    smollm3,
    t5,
    whisper,
)
from shiftright.families.family import Architecture, Config
from shiftright.families.other_kinds import refuse_other_kinds
from shiftright.families.speech import SpeechTokens
from shiftright.families.tokenizer_class import TokenizerClass
from shiftright.transformer.spec import StackSpec

# Each has `describe`, and TOKENIZERS, whose first is the class of a checkpoint that names none.
# A family without any has its tokenizer.json read as saved, whichever class it names.
_FAMILIES = {
    family.__name__.rpartition(".")[2]: family
    for family in (
        *(bart, m2m_100, marian, mbart, mt5, t5, whisper),
        *(gemma3, gemma3_text, gpt2, llama, mistral, phi3, qwen2, qwen3, smollm3),
    )
}
_GENERATING = ("ForConditionalGeneration", "LMHeadModel")


def describe(values: Mapping[str, Any]) -> Architecture:
    """Return the architecture that a config.json describes, or refuse it."""
    model_type = values.get("model_type")
    refuse_other_kinds(values, has_family=str(model_type) in _FAMILIES)
    if not isinstance(model_type, str) or model_type not in _FAMILIES:
        raise ShiftrightError(
            f"The model type {model_type!r} is not supported. "
            f"Choose a model of one of these types: {', '.join(_FAMILIES)}."
        )
    config = Config(values)
    config.refuse("quantization_config", "pruned_heads")
    architecture: Architecture = _FAMILIES[model_type].describe(config)
    # A classifier shares its family's tensors, and would load and then generate nonsense.
    suffixes = _GENERATING if architecture.spec.encoder else (*_GENERATING, "ForCausalLM")
    for name in map(str, config.get("architectures", list, [])):
        if "For" in name and not name.endswith(suffixes):
            raise ShiftrightError(f"This checkpoint is a {name}. Choose one that generates text.")
    return architecture


def with_vocabulary(values: Mapping[str, Any], tokens: int) -> dict[str, Any]:
    """Return the same config with a vocabulary of this many tokens."""
    if isinstance(text := values.get("text_config"), Mapping):
        return {**values, "text_config": with_vocabulary(text, tokens)}
    is_shared = values.get("share_encoder_decoder_embeddings") is not False
    keys = ["vocab_size"] if is_shared else []
    if "decoder_vocab_size" in values:
        keys.append("decoder_vocab_size")
    return {**values, **dict.fromkeys(keys, tokens)}


def speech_tokens(
    model_type: str, settings: Mapping[str, Any], ids: Mapping[str, int], decoder: StackSpec
) -> SpeechTokens:
    """Return a speech model's special tokens. `settings` are its decoding settings."""
    tokens: SpeechTokens = _FAMILIES[model_type].speech_tokens(settings, ids, decoder)
    return tokens


def tokenizer_class(model_type: str, declared: object = None) -> TokenizerClass:
    """Look up a declared name such as T5TokenizerFast, which may be another family's."""
    if not _FAMILIES[model_type].TOKENIZERS:
        return TokenizerClass()
    known: dict[str, TokenizerClass] = {}
    for family in _FAMILIES.values():
        known |= family.TOKENIZERS
    name = str(declared or next(iter(_FAMILIES[model_type].TOKENIZERS)))
    return known.get(name.removesuffix("Fast").removesuffix("Tokenizer"), TokenizerClass())
