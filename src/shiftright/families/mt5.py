"""mT5: a gated T5 whose output is never scaled."""

from dataclasses import replace

from shiftright.families import t5
from shiftright.families.family import Architecture, Config
from shiftright.transformer.spec import HeadSpec

TOKENIZERS = {"MT5": t5.TOKENIZERS["T5"]}


def describe(config: Config) -> Architecture:
    architecture = t5.describe(config.with_defaults(feed_forward_proj="gated-gelu"))
    return replace(architecture, spec=replace(architecture.spec, head=HeadSpec()))
