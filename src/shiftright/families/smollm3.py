"""SmolLM3: Llama in which every fourth layer knows no positions."""

from shiftright.families import llama
from shiftright.families.family import Architecture, Config
from shiftright.families.rotary import read_rotary
from shiftright.families.tokenizer_class import TokenizerClass

TOKENIZERS: dict[str, TokenizerClass] = {}


def describe(config: Config) -> Architecture:
    config = config.with_defaults(
        max_position_embeddings=32_768,
        num_key_value_heads=4,
        rope_theta=2e6,
        tie_word_embeddings=True,
    )
    architecture = llama.describe(config)
    stack, interval = architecture.spec.decoder, config.count("no_rope_layer_interval", 4)
    usual = [(layer + 1) % interval for layer in range(stack.layers)]
    turns = config.get("no_rope_layers", list, usual)[: stack.layers]  # despite its name, 1 turns
    if len(turns) < stack.layers:
        raise config.unsupported("no_rope_layers")
    rotation = read_rotary(config, stack.attention.head_size)
    slides = config.get("use_sliding_window", bool, False)
    return llama.with_decoder(
        architecture,
        rotations=tuple(rotation if turned else None for turned in turns),
        windows=llama.windows(config, [slides and not turned for turned in turns]),
    )
