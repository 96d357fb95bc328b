"""Builds the CPU back end. A large model's integer weights are prepared once, and then mapped."""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from shiftright.backends.cpu import machine
from shiftright.backends.cpu.backend import CpuBackend
from shiftright.backends.cpu.calibration import calibrate
from shiftright.backends.cpu.calibration_prompts import ChatEncoder, calibration_prompts
from shiftright.backends.cpu.weight_cache import CachedWeights, WeightCache
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.checkpoint.tensors import Array
from shiftright.errors import ShiftrightWarning
from shiftright.inputs.kinds import as_tuple
from shiftright.transformer.spec import ModelSpec

# A smaller model packs in about a second, and loses too much in 4 bits.
LARGE_WEIGHTS = 800_000_000
MAX_DIVERGENCE = 0.2  # of int4 from int8, in nats per token of the model's own text
_BAR = "{desc}: {percentage:.0f}% {bar} {elapsed}"


def is_prepared(spec: ModelSpec, precision: str) -> bool:
    """Return whether the model's weights go through the cache."""
    return precision != "float32" and spec.weight_count >= LARGE_WEIGHTS


def build(
    precision: str,
    checkpoint: Checkpoint,
    threads: int | None,
    tokenizer: ChatEncoder,
    cache_if_small: bool = False,
) -> CpuBackend:
    spec = checkpoint.spec
    backend = partial(CpuBackend, spec, checkpoint.parameters, threads)
    if precision == "int4" and (spec.takes_audio or not is_prepared(spec, precision)):
        precision = "int8"  # a speech model cannot make its own input to be fitted to
    if not (cache_if_small or is_prepared(spec, precision)):
        return backend(precision)
    prepare = partial(_prepare, precision, checkpoint, threads, tokenizer)
    built = backend(*_cached(checkpoint, precision, prepare))
    checkpoint.parameters.tensors.release()
    return built


def _cached(
    checkpoint: Checkpoint, precision: str, prepare: Callable[[], CachedWeights]
) -> CachedWeights:
    cache = WeightCache()
    path = cache.path_for(checkpoint, precision, machine.instruction_set()) if cache.limit else None
    if path is None:
        return _in_own_memory(prepare())
    if entry := cache.read(path):
        return entry
    with cache.locked(path):
        if entry := cache.read(path):  # another process has just made it
            return entry
        entry = prepare()
        try:
            cache.write(path, entry)
        except OSError as error:
            _warn(
                f"The prepared weights cannot be kept in {cache.folder}: {error.strerror}. "
                "The next start prepares them again. SHIFTRIGHT_CACHE names another folder."
            )
            return _in_own_memory(entry)
        del entry  # or the weights would be in memory twice
        checkpoint.parameters.tensors.release()
        return cache.read(path) or _in_own_memory(prepare())


def _prepare(
    precision: str, checkpoint: Checkpoint, threads: int | None, tokenizer: ChatEncoder
) -> CachedWeights:
    """Return packed weights, and tables that are still views of the checkpoint."""
    name = checkpoint.origins[-1].name
    arrays: dict[str, Array] = {}
    with _progress(f"Preparing {name} in {precision}, once") as bar:
        backend = CpuBackend(checkpoint.spec, checkpoint.parameters, threads, precision, arrays)
        divergence = 0.0
        if precision == "int4":
            bar.reset(len(backend.weights.in_int4))
            ends = as_tuple(checkpoint.settings.defaults.get("eos_token_id", ()))
            prompts = calibration_prompts(checkpoint, tokenizer)
            divergence = calibrate(backend, prompts, ends, bar.update)
    checkpoint.parameters.tensors.check_unchanged()
    if divergence <= MAX_DIVERGENCE:
        return CachedWeights(precision, arrays)
    _warn(
        f"{name} loses too much in 4 bits (a KL divergence of {divergence:.2f} on its own text), "
        "so it runs in int8."
    )
    del backend, arrays
    return _prepare("int8", checkpoint, threads, tokenizer)


def _progress(title: str) -> Any:
    """Return a progress bar for a terminal. A log gets one line."""
    from huggingface_hub.utils.tqdm import tqdm

    if not sys.stderr.isatty():
        print(f"{title}.", file=sys.stderr)
    return tqdm(desc=title, bar_format=_BAR, leave=False, disable=None)  # type: ignore[no-untyped-call]


def _in_own_memory(entry: CachedWeights) -> CachedWeights:
    """Copy the tables, since the checkpoint may be overwritten while the model is in use."""
    tables = {name: np.copy(array) for name, array in entry.arrays.items() if array.ndim > 1}
    return CachedWeights(entry.precision, entry.arrays | tables)


def _warn(message: str) -> None:
    warnings.warn(message, ShiftrightWarning, stacklevel=2)
