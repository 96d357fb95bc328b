"""GPT-2."""

from shiftright.families.family import Architecture, Config, Layout, stored, tied, within
from shiftright.families.tokenizer_class import TokenizerClass
from shiftright.transformer.spec import (
    AttentionSpec,
    FeedForwardSpec,
    LearnedPositions,
    ModelSpec,
    NormSpec,
    StackSpec,
)

TOKENIZERS = {"GPT2": TokenizerClass(splitting="bytes")}


def describe(config: Config) -> Architecture:
    config.refuse("add_cross_attention")
    width, heads = config.size("n_embd"), config.count("n_head")
    head_size = config.head_size(width, "n_head")
    decoder = StackSpec(
        layers=config.count("n_layer"),
        width=width,
        vocabulary=config.size("vocab_size"),
        max_length=config.size("n_positions", 1024),
        attention=AttentionSpec(
            heads,
            heads,
            head_size,
            scale=head_size**-0.5 if config.get("scale_attn_weights", bool, True) else 1.0,
            bias=True,
            scale_by_depth=config.get("scale_attn_by_inverse_layer_idx", bool, False),
        ),
        feed_forward=FeedForwardSpec(
            config.size("n_inner", 4 * width),
            config.activation("activation_function", "gelu_new"),
            bias=True,
        ),
        norm=NormSpec("layer", config.positive("layer_norm_epsilon", 1e-5), first=True),
        positions=LearnedPositions(),
    )
    group = ("wte", "lm_head") if config.get("tie_word_embeddings", bool, True) else ()
    layout = {
        "decoder.tokens": tied("wte", *group),
        "decoder.positions": tied("wpe"),
        "decoder.final_norm": tied("ln_f"),
        "head": tied("lm_head", *group),
    }
    for i in range(decoder.layers):
        layout |= within(f"decoder.{i}", _layer(f"h.{i}"))
    return Architecture(ModelSpec(None, decoder), layout, optional_prefix="transformer.")


def _layer(at: str) -> Layout:
    return {
        "self_attention.query_key_value": stored(at, "attn.c_attn", transposed=True),
        "self_attention.output": stored(at, "attn.c_proj", transposed=True),
        "self_attention.norm": stored(at, "ln_1"),
        "feed_forward.expand": stored(at, "mlp.c_fc", transposed=True),
        "feed_forward.contract": stored(at, "mlp.c_proj", transposed=True),
        "feed_forward.norm": stored(at, "ln_2"),
    }
