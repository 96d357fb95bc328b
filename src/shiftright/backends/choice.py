"""Which back end runs a model. PyTorch is imported only for a device that needs it."""

import re
from collections.abc import Callable
from functools import partial

from shiftright.backends.cpu import preparation
from shiftright.backends.cpu.calibration_prompts import ChatEncoder
from shiftright.backends.cpu.weights import needs_copy
from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError, require_extra
from shiftright.inputs.kinds import whole
from shiftright.transformer.ops import Backend

MAX_THREADS = 256

BuildBackend = Callable[[Checkpoint, int | None, ChatEncoder], Backend]


def choose_backend(device: str, precision: str) -> BuildBackend:
    """Check the pair, and return what builds its back end. Its second argument is the threads."""
    check_device_name(device)
    if device == "cpu":
        if precision not in ("float32", "int8", "int4"):
            raise ShiftrightError(
                f"precision must be float32, int8 or int4 on cpu, not {precision!r}."
            )
        return partial(preparation.build, precision)
    if precision not in ("float32", "bfloat16"):
        raise ShiftrightError(
            f"precision must be float32 or bfloat16 on {device}, not {precision!r}."
        )
    require_extra(f"The device {device}", "train", "torch")
    from shiftright.backends.torch.backend import TorchBackend
    from shiftright.backends.torch.devices import DTYPES, find_device

    found = find_device(device)
    return lambda checkpoint, *_: TorchBackend(checkpoint, found, DTYPES[precision])


def choose_draft_backend(large: Checkpoint, device: str, precision: str) -> BuildBackend:
    """Return what builds a draft for that model, without slowing a start from the weight cache."""
    if device != "cpu":
        return choose_backend(device, precision)
    # Its precision changes no result, and a small model guesses badly in fewer than 8 bits.
    is_cached = preparation.is_prepared(large.spec, precision)
    return partial(preparation.build, "int8", cache_if_small=is_cached)


def start_loading(checkpoint: Checkpoint, device: str, precision: str) -> None:
    """Begins to copy the largest table in the background, if the back end will need a copy."""
    if device != "cpu" or preparation.is_prepared(checkpoint.spec, precision):
        return
    if needs_copy(checkpoint.parameters, "decoder.tokens", precision != "float32"):
        checkpoint.parameters.start_copy("decoder.tokens")


def check_threads(threads: int | None) -> None:
    if threads is not None:
        whole(1, MAX_THREADS).check("threads", threads)


def check_device_name(device: str) -> None:
    if not isinstance(device, str) or not re.fullmatch(r"cpu|mps|cuda(:(0|[1-9]\d?))?", device):
        raise ShiftrightError(
            f"The device {device!r} is not supported. Use cpu, cuda, cuda:N or mps."
        )
