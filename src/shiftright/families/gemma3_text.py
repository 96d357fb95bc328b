"""Gemma 3: Llama with norms around each sublayer, and a window in five layers of six."""

from dataclasses import replace

from shiftright.families import llama
from shiftright.families.family import Architecture, Config, stored, within
from shiftright.families.rotary import read_rotary
from shiftright.families.tokenizer_class import TokenizerClass

TOKENIZERS = {"Gemma": TokenizerClass()}

# A multimodal checkpoint's config leaves out every value that equals these.
_DEFAULTS = {
    "vocab_size": 262_208,
    "hidden_size": 2304,
    "intermediate_size": 9216,
    "num_hidden_layers": 26,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "max_position_embeddings": 131_072,
    "sliding_window": 4096,
    "tie_word_embeddings": True,
}


def describe(config: Config) -> Architecture:
    config = config.with_defaults(**_DEFAULTS)
    config.refuse(
        "final_logit_softcapping", "attn_logit_softcapping", "use_bidirectional_attention"
    )
    by_kind = Config(config.get("rope_parameters", dict, {}))
    full = {"rope_theta": config.positive("rope_theta", 1e6)}
    full |= by_kind.get("full_attention", dict, {}) | config.get("rope_scaling", dict, {})
    local = {"rope_theta": config.positive("rope_local_base_freq", 1e4)}
    local |= by_kind.get("sliding_attention", dict, {})
    full_config, local_config = (
        Config({**config.values, "rope_scaling": r}) for r in (full, local)
    )

    architecture = llama.describe(full_config)
    stack, layout = architecture.spec.decoder, dict(architecture.layout)
    for i in range(stack.layers):
        norms = {
            "self_attention.output_norm": stored(f"layers.{i}", "post_attention_layernorm"),
            "feed_forward.norm": stored(f"layers.{i}", "pre_feedforward_layernorm"),
            "feed_forward.output_norm": stored(f"layers.{i}", "post_feedforward_layernorm"),
        }
        layout |= within(f"decoder.{i}", norms)
    period = config.count("sliding_window_pattern", 6)
    windows = llama.windows(config, [(i + 1) % period > 0 for i in range(stack.layers)])
    rotations = [read_rotary(c, stack.attention.head_size) for c in (full_config, local_config)]
    scale = config.positive("query_pre_attn_scalar", 256.0) ** -0.5
    activation = config.activation("hidden_activation", "gelu_pytorch_tanh")
    return llama.with_decoder(
        replace(architecture, layout=layout),
        attention=replace(stack.attention, scale=scale, head_norms=True),
        feed_forward=replace(stack.feed_forward, activation=activation),
        norm=replace(stack.norm, outputs=True, gain_offset=1.0),
        embedding_scale=stack.width**0.5,
        windows=windows,
        rotations=tuple(rotations[window > 0] for window in windows),
    )
