"""Phi-3 and Phi-4-mini: Llama with its projections stored fused, and long-RoPE."""

from dataclasses import replace

from shiftright.families import llama
from shiftright.families.family import Architecture, Config, stored
from shiftright.families.tokenizer_class import TokenizerClass

TOKENIZERS: dict[str, TokenizerClass] = {}  # they name Llama's or GPT-2's, but are read as saved


def describe(config: Config) -> Architecture:
    config = config.with_defaults(
        max_position_embeddings=4096, original_max_position_embeddings=4096, rms_norm_eps=1e-5
    )
    rope = dict(config.get("rope_scaling", dict, {}) or config.get("rope_parameters", dict, {}))
    if rope.get("rope_type", rope.get("type")) in ("su", "yarn"):  # its earlier names
        rope["rope_type"] = "longrope"
    rope.pop("original_max_position_embeddings", None)  # here, the top level's wins
    architecture = llama.describe(
        Config({**config.values, "rope_scaling": rope}), partial_rotary=True
    )
    layout, layers = dict(architecture.layout), architecture.spec.decoder.layers
    for i in range(layers):
        at = f"layers.{i}"
        layout[f"decoder.{i}.self_attention.query_key_value"] = stored(at, "self_attn.qkv_proj")
        layout[f"decoder.{i}.feed_forward.expand"] = stored(at, "mlp.gate_up_proj")
    windows = llama.windows(config, [True] * layers)
    return llama.with_decoder(replace(architecture, layout=layout), windows=windows)
