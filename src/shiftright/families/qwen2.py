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
    stack = architecture.spec.decoder
    stack = replace(stack, attention=replace(stack.attention, **attention))
    if _slides(config, stack.layers):  # within its window, sliding attention is plain attention
        stack = replace(
            stack, max_length=min(stack.max_length, config.size("sliding_window", 4096))
        )
    return replace(architecture, spec=replace(architecture.spec, decoder=stack))


def _slides(config: Config, layers: int) -> bool:
    if not config.get("use_sliding_window", bool, False):
        return False
    if layer_types := config.get("layer_types", list, []):
        return "sliding_attention" in layer_types
    return config.get("max_window_layers", int, 28) < layers
