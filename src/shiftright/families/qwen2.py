"""Qwen2 and Qwen2.5: Llama with biases on queries, keys and values."""

from dataclasses import replace
from typing import Any

from shiftright.families import llama
from shiftright.families.family import Architecture, Config
from shiftright.families.tokenizer_class import TokenizerClass

TOKENIZERS = {"Qwen2": TokenizerClass()}


def describe(config: Config) -> Architecture:
    return llama_with(config, bias=True, output_bias=False)


def llama_with(config: Config, **attention: Any) -> Architecture:
    config = config.with_defaults(max_position_embeddings=32_768)
    architecture = llama.describe(config)
    stack, windows = architecture.spec.decoder, tuple[int, ...]()
    if config.get("use_sliding_window", bool, False):
        first = config.get("max_window_layers", int, 28)
        slides = [layer >= first for layer in range(stack.layers)]
        windows = llama.windows(Config({"sliding_window": 4096, **config.values}), slides)
    attention_spec = replace(stack.attention, **attention)
    return llama.with_decoder(architecture, attention=attention_spec, windows=windows)
