"""GGUF is llama.cpp's format. It is recognised only so that it can be refused by name."""

from collections.abc import Iterable

from shiftright.errors import ShiftrightError


def is_gguf(name: object) -> bool:
    return str(name).lower().endswith(".gguf")


def refuse_gguf(name: object, files: Iterable[object]) -> None:
    """For a name under which no other weights were found."""
    if any(map(is_gguf, files)):
        what = "is a GGUF file" if is_gguf(name) else "holds only GGUF weights"
        raise ShiftrightError(
            f"{name} {what}. That is llama.cpp's format, which is not supported. Name the "
            "original model, with safetensors weights. The precision int8 quantises it on loading."
        )
