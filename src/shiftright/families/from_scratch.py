"""The config.json of a new model, in a family that transformers loads too."""

from typing import Any


def new_config(
    *,
    vocabulary: int,
    positions: int,
    width: int,
    encoder_layers: int,
    decoder_layers: int,
    heads: int,
    feed_forward: int,
    activation: str,
    dropout: float | None,
    norm_first: bool,
) -> dict[str, Any]:
    """Return an encoder-decoder's config: Marian's, or with the norms first, M2M100's."""
    return {
        "model_type": "m2m_100" if norm_first else "marian",
        "architectures": ["M2M100ForConditionalGeneration" if norm_first else "MarianMTModel"],
        "is_encoder_decoder": True,
        "dtype": "float32",
        "bos_token_id": None,
        "forced_eos_token_id": None,
        "vocab_size": vocabulary,
        "max_position_embeddings": positions,
        "d_model": width,
        "encoder_layers": encoder_layers,
        "decoder_layers": decoder_layers,
        "encoder_attention_heads": heads,
        "decoder_attention_heads": heads,
        "encoder_ffn_dim": feed_forward,
        "decoder_ffn_dim": feed_forward,
        "activation_function": activation,
        "scale_embedding": True,
        "tie_word_embeddings": True,
        "dropout": dropout,
        "attention_dropout": 0.0,
        "activation_dropout": 0.0,
        "encoder_layerdrop": 0.0,
        "decoder_layerdrop": 0.0,
    }


def new_decoder_config(
    *,
    vocabulary: int,
    positions: int,
    width: int,
    decoder_layers: int,
    heads: int,
    feed_forward: int,
    activation: str,
) -> dict[str, Any]:
    """Return a Llama config: RMS norms first, rotary positions, a gated feed-forward layer."""
    return {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "dtype": "float32",
        "vocab_size": vocabulary,
        "max_position_embeddings": positions,
        "hidden_size": width,
        "num_hidden_layers": decoder_layers,
        "num_attention_heads": heads,
        "intermediate_size": feed_forward,
        "hidden_act": activation,
        "tie_word_embeddings": True,
    }
