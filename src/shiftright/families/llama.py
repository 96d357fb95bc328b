"""Llama, and the many models that share its layout, such as SmolLM2."""

import numpy as np

from shiftright.errors import ShiftrightError
from shiftright.families.family import Architecture, Config, Layout, stored, tied, within
from shiftright.families.tokenizer_class import TokenizerClass
from shiftright.transformer.spec import (
    AttentionSpec,
    FeedForwardSpec,
    ModelSpec,
    NormSpec,
    RotaryPositions,
    StackSpec,
)

TOKENIZERS = {"Llama": TokenizerClass(splitting="byte fallback")}


def describe(config: Config) -> Architecture:
    config.refuse("rope_interleaved")
    width, heads = config.size("hidden_size"), config.count("num_attention_heads")
    key_heads = config.count("num_key_value_heads", heads)
    head_size = config.count("head_dim", width // heads)
    if heads % key_heads or head_size % 2:
        raise config.unsupported("num_key_value_heads" if heads % key_heads else "head_dim")
    decoder = StackSpec(
        layers=config.count("num_hidden_layers"),
        width=width,
        vocabulary=config.size("vocab_size"),
        max_length=config.size("max_position_embeddings", 2048),
        attention=AttentionSpec(
            heads,
            key_heads,
            head_size,
            scale=head_size**-0.5,
            bias=config.get("attention_bias", bool, False),
        ),
        feed_forward=FeedForwardSpec(
            config.size("intermediate_size"),
            config.activation("hidden_act", "silu"),
            bias=config.get("mlp_bias", bool, False),
            gated=True,
        ),
        norm=NormSpec("rms", config.positive("rms_norm_eps", 1e-6), first=True),
        positions=_rotary(config, head_size),
    )
    group = ("embed_tokens", "lm_head") if config.get("tie_word_embeddings", bool, False) else ()
    layout = {
        "decoder.tokens": tied("embed_tokens", *group),
        "decoder.final_norm": tied("norm"),
        "head": tied("lm_head", *group),
    }
    for i in range(decoder.layers):
        layout |= within(f"decoder.{i}", _layer(f"layers.{i}"))
    return Architecture(ModelSpec(None, decoder), layout, optional_prefix="model.")


def _rotary(config: Config, head_size: int) -> RotaryPositions:
    # Older files keep these keys at the top level and in rope_scaling, which wins.
    nested = config.get("rope_scaling", dict, {}) or config.get("rope_parameters", dict, {})
    rope = Config({**config.values, **nested})
    if rope.get("partial_rotary_factor", float, 1.0) != 1:
        raise rope.unsupported("partial_rotary_factor")
    exponents = np.arange(0, head_size, 2, dtype=np.float32) / np.float32(head_size)
    periods = rope.positive("rope_theta", 10_000.0) ** exponents.astype(np.float64)
    frequencies = 1 / periods.astype(np.float32)

    kind = rope.get("rope_type", str, rope.get("type", str, "default"))
    if kind == "linear":
        frequencies /= rope.positive("factor")
    elif kind == "llama3":  # slows the long waves, keeps the short ones, and blends between
        low, high = rope.positive("low_freq_factor"), rope.positive("high_freq_factor")
        turns = rope.size("original_max_position_embeddings") * frequencies / (2 * np.pi)
        kept = np.clip((turns - low) / max(high - low, 1e-9), 0, 1)
        frequencies = (1 - kept) * frequencies / rope.positive("factor") + kept * frequencies
    elif kind != "default":
        raise ShiftrightError(
            f"The rotary scaling {kind!r} is not supported. Supported: default, linear, llama3."
        )
    return RotaryPositions(tuple(map(float, frequencies)))


def _layer(at: str) -> Layout:
    return {
        "self_attention.query_key_value": stored(f"{at}.self_attn", "q_proj", "k_proj", "v_proj"),
        "self_attention.output": stored(at, "self_attn.o_proj"),
        "self_attention.query_norm": stored(at, "self_attn.q_norm"),
        "self_attention.key_norm": stored(at, "self_attn.k_norm"),
        "self_attention.norm": stored(at, "input_layernorm"),
        "feed_forward.expand": stored(f"{at}.mlp", "gate_proj", "up_proj"),
        "feed_forward.contract": stored(at, "mlp.down_proj"),
        "feed_forward.norm": stored(at, "post_attention_layernorm"),
    }
