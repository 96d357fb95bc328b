"""M2M100 and NLLB: norms first, and fairseq's sinusoids."""

from dataclasses import replace

from shiftright.families import bart
from shiftright.families.family import Architecture, Config
from shiftright.spec import ModelSpec, SinusoidalPositions


def describe(config: Config) -> Architecture:
    config = config.with_defaults(
        scale_embedding=True, activation_function="relu", attention_dropout=0.1
    )
    positions = SinusoidalPositions(
        steps=config.even_size("d_model") / 2 - 1,
        first=config.get("pad_token_id", int, 1) + 1,
        single_precision=True,
    )
    encoder, decoder = (
        replace(s, norm=replace(s.norm, first=True), positions=positions, embedding_norm=False)
        for s in (bart.stack(config, "encoder"), bart.stack(config, "decoder"))
    )
    return Architecture(ModelSpec(encoder, decoder), bart.layout(config), optional_prefix="model.")
