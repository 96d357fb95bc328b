"""Puts a trace and the files in page/ together as one HTML file."""

import base64
import hashlib
import json
from dataclasses import asdict, fields
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from shiftright.backends.cpu.taps import Floats
from shiftright.explain.layers import Layer
from shiftright.explain.trace import Trace, TracedTranslation
from shiftright.options import Options

_UNLISTED_OPTIONS = ("eos_token_id", "decoder_start_token_id", "cache_salt")
_SCRIPTS = (
    *("dom", "sentences", "tokens", "masks", "heatmap", "attention", "stack", "sampling"),
    *("draw", "output", "endings", "tree", "forcing", "results", "stages", "main"),
)


def render_page(trace: Trace, translation: TracedTranslation | None) -> str:
    style = _read("style.css")
    script = "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    # Without "<", no text can end the element that holds the data.
    data = json.dumps(_page_data(trace, translation), ensure_ascii=False, separators=(",", ":"))
    return Template(_read("index.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=data.replace("<", "\\u003c"),
    )


def _page_data(trace: Trace, translation: TracedTranslation | None) -> dict[str, Any]:
    traces = translation.traces if translation else [trace]
    sentences = translation.sentences if translation and not translation.is_plain else []
    places = {one: {"index": index} for index, one in enumerate(traces)}
    return {
        "model": trace.model_name,
        "input": translation.input if translation else trace.input,
        "text": translation.text if translation else trace.result.text,
        "settings": _settings(trace.options),
        "is_plain": not translation or translation.is_plain,
        "sentences": [sentence.to_dict(places.get) for sentence in sentences],
        "traces": list(map(_trace_data, traces)),
        "forced": list(map(asdict, trace.forced)),
    }


def _trace_data(trace: Trace) -> dict[str, Any]:
    options, stack, encoder = trace.options, trace.spec.decoder, trace.spec.encoder
    return {
        **Trace.to_dict(trace),
        "prefix": trace.prefix,
        "input": trace.input,
        "suffix": trace.suffix,
        "beams": options.num_beams // options.num_beam_groups,
        "early_stopping": options.early_stopping,
        "length_penalty": options.length_penalty,
        "sampling": _sliders(options),
        "stack": asdict(stack) | {"positions": type(stack.positions).__name__},
        "encoder_width": encoder.width if encoder else None,
        "audio_positions": encoder.max_length if encoder and encoder.mel_bins else None,
        "histograms": [histogram._asdict() for histogram in trace.histograms],
        "heads": trace.heads,
        "alignment_heads": trace.alignment_heads,
        "layers": list(map(_layer, trace.layers)),
    }


def _sliders(options: Options) -> dict[str, float]:
    """Return the sliders' starting values. A rare filter gets one only if the run used it."""
    used = options if options.do_sample else Options()
    sliders = {"temperature": used.temperature, "topK": used.top_k, "topP": used.top_p}
    sliders |= {"minP": used.min_p} if used.min_p else {}
    sliders |= {"epsilon": used.epsilon_cutoff} if used.epsilon_cutoff else {}
    return sliders | ({"typicalP": used.typical_p} if used.typical_p < 1 else {})


def _settings(options: Options) -> list[str]:
    """Return the options that differ from plain greedy decoding, as short labels."""
    shown = []
    for name in (field.name for field in fields(options)):
        value = getattr(options, name)
        if value == getattr(Options(), name) or name in _UNLISTED_OPTIONS:
            continue
        if name != "seed" or options.do_sample:
            plain = isinstance(value, int | float | str | tuple) and len(str(value)) <= 40
            text = str(list(value) if isinstance(value, tuple) else value)
            shown.append(f"{name} = {text}" if plain and " at 0x" not in text else name)
    is_greedy = options.num_beams == 1 and not (options.do_sample or options.return_alternatives)
    return ["greedy", *shown] if is_greedy else shown


def _layer(layer: Layer) -> dict[str, Any]:
    rows, columns = np.tril_indices(layer.self_attention.shape[1])  # the rest is masked
    return {
        "index": layer.index,
        "self": _packed(layer.self_attention[:, rows, columns]),
        "cross": None if layer.cross_attention is None else _packed(layer.cross_attention),
        "picks": list(map(asdict, layer.picks)),
    }


def _packed(weights: Floats) -> str:
    return base64.b64encode(np.rint(weights * 65535).astype("<u2").tobytes()).decode()


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _read(name: str) -> str:
    return (files("shiftright.explain") / "page" / name).read_text("utf-8")
