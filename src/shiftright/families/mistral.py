"""Mistral: Llama with a sliding window in every layer, if it has one."""

from shiftright.families import llama
from shiftright.families.family import Architecture, Config
from shiftright.families.tokenizer_class import TokenizerClass

TOKENIZERS: dict[str, TokenizerClass] = {}  # it names Llama's, but is read as saved


def describe(config: Config) -> Architecture:
    config = config.with_defaults(max_position_embeddings=131_072, num_key_value_heads=8)
    # A window that is null is switched off, and one that is left out is the default.
    config = Config({"sliding_window": 4096, **config.values})
    architecture = llama.describe(config)
    slides = [True] * architecture.spec.decoder.layers
    return llama.with_decoder(architecture, windows=llama.windows(config, slides))
