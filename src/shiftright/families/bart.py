"""BART. Its relatives reuse these keys and tensor names."""

from shiftright.families.family import Architecture, Config, Layout, stored, tied, within
from shiftright.families.tokenizer_class import TokenizerClass
from shiftright.transformer.spec import (
    AttentionSpec,
    FeedForwardSpec,
    HeadSpec,
    LearnedPositions,
    ModelSpec,
    NormSpec,
    StackSpec,
)

_EMBEDDINGS = ("shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head")

TOKENIZERS = dict.fromkeys(["Bart", "Roberta"], TokenizerClass(splitting="bytes"))


def describe(config: Config) -> Architecture:
    spec = ModelSpec(stack(config, "encoder"), stack(config, "decoder"), HeadSpec(bias=True))
    return Architecture(spec, layout(config), optional_prefix="model.")


def stack(config: Config, name: str) -> StackSpec:
    width = config.size("d_model")
    heads = config.count(f"{name}_attention_heads")
    head_size = config.head_size(width, f"{name}_attention_heads")
    return StackSpec(
        layers=config.count(f"{name}_layers"),
        width=width,
        vocabulary=config.size("vocab_size"),
        max_length=config.size("max_position_embeddings", 1024),
        attention=AttentionSpec(
            heads,
            heads,
            head_size,
            scale=head_size**-0.5,
            bias=True,
            dropout=config.get("attention_dropout", float, 0.0),
        ),
        feed_forward=FeedForwardSpec(
            config.size(f"{name}_ffn_dim"),
            config.activation("activation_function", "gelu"),
            bias=True,
            dropout=config.get("activation_dropout", float, 0.0),
        ),
        norm=NormSpec("layer", 1e-5, first=False),
        positions=LearnedPositions(offset=2),
        embedding_scale=width**0.5 if config.get("scale_embedding", bool, False) else 1.0,
        embedding_norm=True,
        dropout=config.get("dropout", float, 0.1),
    )


def layout(config: Config) -> Layout:
    group = _EMBEDDINGS if config.get("tie_word_embeddings", bool, True) else ()
    places = {"head": tied("lm_head", *group, lone_bias="final_logits_bias")}
    for name in "encoder", "decoder":
        places[f"{name}.tokens"] = tied(f"{name}.embed_tokens", "shared", *group)
        places[f"{name}.positions"] = stored(name, "embed_positions")
        places[f"{name}.embedding_norm"] = stored(name, "layernorm_embedding")
        places[f"{name}.final_norm"] = stored(name, "layer_norm")
        for i in range(config.count(f"{name}_layers")):
            places |= within(f"{name}.{i}", _layer(f"{name}.layers.{i}"))
    return places


def _layer(at: str) -> Layout:
    return {
        "self_attention.query_key_value": stored(f"{at}.self_attn", "q_proj", "k_proj", "v_proj"),
        "self_attention.output": stored(at, "self_attn.out_proj"),
        "self_attention.norm": stored(at, "self_attn_layer_norm"),
        "cross_attention.query": stored(at, "encoder_attn.q_proj"),
        "cross_attention.key_value": stored(f"{at}.encoder_attn", "k_proj", "v_proj"),
        "cross_attention.output": stored(at, "encoder_attn.out_proj"),
        "cross_attention.norm": stored(at, "encoder_attn_layer_norm"),
        "feed_forward.expand": stored(at, "fc1"),
        "feed_forward.contract": stored(at, "fc2"),
        "feed_forward.norm": stored(at, "final_layer_norm"),
    }
