"""Qwen3: Llama with a norm on each head's queries and keys."""

from shiftright.families import qwen2
from shiftright.families.family import Architecture, Config

TOKENIZERS = qwen2.TOKENIZERS


def describe(config: Config) -> Architecture:
    return qwen2.llama_with(config.with_defaults(head_dim=128), head_norms=True)
