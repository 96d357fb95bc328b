"""A new model's folder: its config, and random weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shiftright import families
from shiftright.checkpoint.saving import save_weights, write_json
from shiftright.checkpoint.tensors import Array
from shiftright.errors import ShiftrightError
from shiftright.families.from_scratch import new_config, new_decoder_config
from shiftright.training.data.vocabulary import END_ID, PAD_ID
from shiftright.training.recipe import Recipe
from shiftright.transformer.decoder import Decoder
from shiftright.transformer.encoder import Encoder
from shiftright.transformer.spec import HeadSpec, NormSpec

_MIN_POSITIONS = 1024
_TOKEN_IDS = {"pad_token_id": PAD_ID, "eos_token_id": END_ID}


def write_new_model(folder: Path, recipe: Recipe, vocabulary: int, task: str) -> None:
    """Write the config and random weights. `task` names an encoder-decoder's translation task."""
    positions = max(recipe.max_length, _MIN_POSITIONS)
    sizes: dict[str, Any] = {
        "vocabulary": vocabulary,
        "positions": positions,
        "width": recipe.width,
        "decoder_layers": recipe.decoder_layers,
        "heads": recipe.heads,
        "feed_forward": recipe.feed_forward,
        "activation": recipe.activation,
    }
    if recipe.encoder_layers:
        token_ids = _TOKEN_IDS | {"decoder_start_token_id": END_ID}
        config = token_ids | new_config(
            **sizes,
            encoder_layers=recipe.encoder_layers,
            dropout=recipe.dropout,
            norm_first=recipe.norm_first,
        )
        config["task_specific_params"] = {task: {}}
    else:
        token_ids = _TOKEN_IDS | {"bos_token_id": END_ID}
        sizes["positions"] = positions = recipe.max_length  # it learns no later ones
        config = token_ids | new_decoder_config(**sizes)
    architecture = families.describe(config)
    spec, weights = architecture.spec, RandomWeights(recipe.seed)
    if spec.encoder:
        Encoder(weights, spec.encoder)
    Decoder(weights, spec)
    if recipe.norm_first:
        # The head is the table of embeddings, so the first guess would be the token just read.
        weights.values["decoder.final_norm.weight"][1::2] = -1
    stored_in = {"encoder.tokens": ["shared"]} if spec.encoder else {}
    save_weights(folder, architecture, weights.values, stored_in, rows={}, others={})
    write_json(folder / "config.json", config)
    # Without a max_length, transformers stops after 20 tokens.
    write_json(folder / "generation_config.json", token_ids | {"max_length": positions})


class RandomWeights:
    """Implements ops.Weights by drawing first values. Nothing computes with it."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, 3])
        self.values: dict[str, Array] = {}

    def table(self, name: str, rows: int, width: int) -> None:
        if not self.values:  # the first is the embeddings, to which the others are tied
            self._draw(name, rows, width, width**-0.5)

    def fixed_table(self, values: Array) -> None:
        pass

    def norm(self, name: str, width: int, spec: NormSpec) -> None:
        self.values[f"{name}.weight"] = np.ones(width, np.float32)
        if spec.kind == "layer":
            self.values[f"{name}.bias"] = np.zeros(width, np.float32)

    def linear(
        self,
        name: str,
        outputs: int,
        inputs: int,
        bias: bool,
        gated: bool = False,
        rectified: bool = False,
    ) -> None:
        # A sublayer starts out adding little, so a deep stack starts near the identity.
        gain = 0.25 if name.endswith(("output", "contract")) else 0.7
        self._draw(name, outputs, inputs, gain * inputs**-0.5)
        if bias:
            self.values[f"{name}.bias"] = np.zeros(outputs, np.float32)

    def convolution(self, name: str, outputs: int, inputs: int) -> None:
        raise ShiftrightError("A speech model cannot be trained.")

    def distance_bias(self, name: str, rows: int, heads: int, row_of: Sequence[int]) -> None:
        self._draw(name, rows, heads, 0.0)

    def head(self, name: str, vocabulary: int, width: int, spec: HeadSpec) -> None:
        if spec.bias:
            self.values[f"{name}.bias"] = np.zeros(vocabulary, np.float32)

    def _draw(self, name: str, rows: int, columns: int, deviation: float) -> None:
        values = self._random.standard_normal((rows, columns), np.float32)
        self.values[f"{name}.weight"] = values * deviation
