"""Marian (OPUS-MT): the 2017 paper's layout."""

from dataclasses import replace

from shiftright.families import bart
from shiftright.families.family import Architecture, Config, tied
from shiftright.spec import HeadSpec, ModelSpec, SinusoidalPositions


def describe(config: Config) -> Architecture:
    positions = SinusoidalPositions(steps=config.even_size("d_model") / 2)
    encoder, decoder = (
        replace(bart.stack(config, name), positions=positions, embedding_norm=False)
        for name in ("encoder", "decoder")
    )
    layout = bart.layout(config)
    if not config.get("share_encoder_decoder_embeddings", bool, True):
        decoder = replace(decoder, vocabulary=config.size("decoder_vocab_size", decoder.vocabulary))
        is_tied = config.get("tie_word_embeddings", bool, True)
        group = ("decoder.embed_tokens", "lm_head") if is_tied else ()
        layout["encoder.tokens"] = tied("encoder.embed_tokens")
        layout["decoder.tokens"] = tied("decoder.embed_tokens", *group)
        layout["head"] = tied("lm_head", *group, lone_bias="final_logits_bias")
    return Architecture(ModelSpec(encoder, decoder, HeadSpec(bias=True)), layout, "model.")
