"""Whisper: mBART's layers behind two convolutions, and the tokens that open a transcript."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.families import bart
from shiftright.families.family import Architecture, Config, stored, tied
from shiftright.families.speech import SpeechTokens, find_language
from shiftright.families.tokenizer_class import TokenizerClass
from shiftright.transformer.spec import LearnedPositions, ModelSpec, StackSpec

TOKENIZERS = {"Whisper": TokenizerClass(splitting="bytes")}

_SMALLEST_MULTILINGUAL = 51865  # English-only models have the language tokens too, but untrained
_STANDARD_CODES = {"jw": "jv"}
_TURBO = 1280, 4  # its decoder's width and layers. It was trained only to transcribe.


def describe(config: Config) -> Architecture:
    encoder = replace(
        _stack(config, "encoder", config.size("max_source_positions", 1500)),
        mel_bins=config.count("num_mel_bins", 80),
    )
    decoder = _stack(config, "decoder", config.size("max_target_positions", 448))
    layout = {
        name: replace(place, without_bias=tuple(m for m in place.modules if m.endswith("k_proj")))
        for name, place in bart.layout(config).items()
    }
    group = ("decoder.embed_tokens",) if config.get("tie_word_embeddings", bool, True) else ()
    layout["head"] = tied("proj_out", *group)
    layout["decoder.tokens"] = tied("decoder.embed_tokens", *(["proj_out"] if group else []))
    layout["encoder.first_convolution"] = stored("encoder", "conv1")
    layout["encoder.second_convolution"] = stored("encoder", "conv2")
    return Architecture(ModelSpec(encoder, decoder), layout, optional_prefix="model.")


def _stack(config: Config, name: str, max_length: int) -> StackSpec:
    stack = bart.stack(config.with_defaults(dropout=0.0), name)
    return replace(
        stack,
        max_length=max_length,
        norm=replace(stack.norm, first=True),
        positions=LearnedPositions(),  # the encoder's are sinusoids, but the file stores them
        embedding_scale=1.0,
        embedding_norm=False,
    )


def speech_tokens(
    settings: Mapping[str, Any], ids: Mapping[str, int], decoder: StackSpec
) -> SpeechTokens:
    """Look the special tokens up in `ids`, since older fine-tunes' settings lack them."""

    def token(name: str) -> int:
        if not 0 < ids.get(f"<|{name}|>", 0) < decoder.vocabulary:
            raise ShiftrightError(f"The tokenizer lacks <|{name}|>. Use the model's own tokenizer.")
        return ids[f"<|{name}|>"]

    config = Config(settings)
    start, no_timestamps = token("startoftranscript"), token("notimestamps")
    languages, tasks = {}, {}
    if config.get("is_multilingual", bool, decoder.vocabulary >= _SMALLEST_MULTILINGUAL):
        named = ((re.fullmatch(r"<\|([a-z]{2,3})\|>", piece), id) for piece, id in ids.items())
        codes = sorted((id, match[1]) for match, id in named if match and id < decoder.vocabulary)
        languages = {_STANDARD_CODES.get(code, code): id for id, code in codes}
        tasks = {task: token(task) for task in ("transcribe", "translate")}
    forced = [
        pair[-1]
        for pair in config.get("forced_decoder_ids", list, [])
        if isinstance(pair, list) and pair
    ]
    language = next((code for code, id in languages.items() if id in forced), None)
    language = find_language(str(settings.get("language") or ""), languages) or language
    task = settings.get("task") or next((t for t, id in tasks.items() if id in forced), None)
    return SpeechTokens(
        start=start,
        previous=token("startofprev"),
        no_speech=no_timestamps - 1,  # its name differs between versions
        no_timestamps=no_timestamps,
        end=ids.get("<|endoftext|>", start - 1),
        languages=languages,
        tasks=tasks,
        latest_first_timestamp=settings.get("max_initial_timestamp_index"),
        language=language if languages else "en",
        task=task if task in tasks else "transcribe",
        can_translate=task == "translate" or (decoder.width, decoder.layers) != _TURBO,
        alignment_heads=_alignment_heads(config, decoder),
    )


def _alignment_heads(config: Config, decoder: StackSpec) -> tuple[tuple[int, int], ...]:
    """Return the heads that the settings list, or else all in the upper half of the layers.

    A distilled model may still list its teacher's, which it does not have.
    """
    every = [[layer, h] for layer in range(decoder.layers) for h in range(decoder.attention.heads)]
    listed = config.get("alignment_heads", list, [])
    if not listed or any(pair not in every for pair in listed):
        listed = [pair for pair in every if pair[0] >= decoder.layers // 2]
    return tuple((layer, head) for layer, head in listed)
