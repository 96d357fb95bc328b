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
from shiftright.explain.trace import Trace
from shiftright.options import Options

_SCRIPTS = (
    *("dom", "sampling", "tokens", "masks", "heatmap", "stack", "output", "tree"),
    *("forcing", "results", "main"),
)


def render_page(trace: Trace) -> str:
    style = _read("style.css")
    script = "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    # Without "<", no text can end the element that holds the data.
    data = json.dumps(page_data(trace), ensure_ascii=False, separators=(",", ":"))
    return Template(_read("index.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=data.replace("<", "\\u003c"),
    )


def page_data(trace: Trace) -> dict[str, Any]:
    options, stack = trace.options, trace.spec.decoder
    return {
        **trace.to_dict(),
        "model": trace.model_name,
        "prefix": trace.prefix,
        "input": trace.input,
        "settings": _settings(options),
        "beams": options.num_beams,
        "length_penalty": options.length_penalty,
        "sampling": {
            "temperature": options.temperature if options.do_sample else 1.0,
            "topK": options.top_k if options.do_sample else 0,
            "topP": options.top_p if options.do_sample else 1.0,
        },
        "stack": asdict(stack) | {"positions": type(stack.positions).__name__},
        "encoder_width": trace.spec.encoder.width if trace.spec.encoder else None,
        "spectra": [spectrum._asdict() for spectrum in trace.spectra],
        "heads": trace.heads,
        "layers": list(map(_layer, trace.layers)),
    }


def _settings(options: Options) -> list[str]:
    """The options that differ from plain greedy decoding, as short labels."""
    shown = []
    for name in (field.name for field in fields(options)):
        value = getattr(options, name)
        if value == getattr(Options(), name) or name in ("eos_token_id", "decoder_start_token_id"):
            continue
        if name != "seed" or options.do_sample:
            plain = isinstance(value, int | float | str | tuple) and len(str(value)) <= 40
            text = str(list(value) if isinstance(value, tuple) else value)
            shown.append(f"{name} = {text}" if plain and " at 0x" not in text else name)
    return shown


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
