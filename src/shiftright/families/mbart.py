"""mBART and mBART-50: BART with the norms first."""

from dataclasses import replace

from shiftright.families import bart
from shiftright.families.family import Architecture, Config
from shiftright.spec import HeadSpec, ModelSpec


def describe(config: Config) -> Architecture:
    stacks = (bart.stack(config, name) for name in ("encoder", "decoder"))
    encoder, decoder = (replace(stack, norm=replace(stack.norm, first=True)) for stack in stacks)
    spec = ModelSpec(encoder, decoder, HeadSpec(bias=True))
    return Architecture(spec, bart.layout(config), optional_prefix="model.")
