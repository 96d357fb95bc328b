"""Llama, and the many models that share its layout, such as SmolLM2."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shiftright.families.family import Architecture, Config, Layout, stored, tied, within
from shiftright.families.rotary import longest_sequence, read_rotary
from shiftright.families.tokenizer_class import TokenizerClass
from shiftright.transformer.spec import (
    AttentionSpec,
    FeedForwardSpec,
    ModelSpec,
    NormSpec,
    StackSpec,
)

TOKENIZERS = {"Llama": TokenizerClass(splitting="byte fallback")}
_LAYER_TYPES = ("full_attention", "sliding_attention")


def describe(config: Config, partial_rotary: bool = False) -> Architecture:
    """Describe a Llama. `partial_rotary` allows rotating only some of a head's channels."""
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
        max_length=longest_sequence(config),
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
        positions=read_rotary(config, head_size, partial_rotary),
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


def with_decoder(architecture: Architecture, **changes: Any) -> Architecture:
    decoder = replace(architecture.spec.decoder, **changes)
    return replace(architecture, spec=replace(architecture.spec, decoder=decoder))


def windows(config: Config, slides: Sequence[bool]) -> tuple[int, ...]:
    """Return each layer's window. `slides` says which have one, unless the config does."""
    if kinds := config.get("layer_types", list, []):
        if len(kinds) != len(slides) or any(kind not in _LAYER_TYPES for kind in kinds):
            raise config.unsupported("layer_types")
        slides = [kind == "sliding_attention" for kind in kinds]
    if config.values.get("sliding_window") is None or not any(slides):
        return ()
    return tuple(config.size("sliding_window") * has_window for has_window in slides)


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
