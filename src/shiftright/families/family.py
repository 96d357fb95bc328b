"""What every family reads (a Config) and returns (an Architecture)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from shiftright.errors import ShiftrightError
from shiftright.transformer.spec import Activation, ModelSpec

T = TypeVar("T")

MAX_SIZE = 1 << 22
MAX_COUNT = 1024  # of layers, of heads and of a head's channels
OWN_HEAD = "has_own_head"  # in config.json, after training has parted the head from the embedding

_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "silu",
    "swish": "silu",
}


@dataclass(frozen=True)
class Stored:
    """Where a checkpoint keeps a parameter: the `.weight` and `.bias` of these modules."""

    modules: tuple[str, ...]  # stacked row after row
    tied_to: tuple[str, ...] = ()  # stand in for a module that the file leaves out
    transposed: bool = False  # stored as [inputs, outputs]
    lone_bias: str | None = None  # a bias with a name of its own, zero if absent
    without_bias: tuple[str, ...] = ()  # those of the modules that have none, unlike the others


Layout = dict[str, Stored]  # by the model's own name for the parameter


def stored(prefix: str, *modules: str, transposed: bool = False) -> Stored:
    return Stored(tuple(f"{prefix}.{module}" for module in modules), transposed=transposed)


def tied(module: str, *group: str, lone_bias: str | None = None) -> Stored:
    return Stored((module,), tied_to=group, lone_bias=lone_bias)


def within(prefix: str, layout: Layout) -> Layout:
    return {f"{prefix}.{name}": place for name, place in layout.items()}


@dataclass(frozen=True)
class Architecture:
    spec: ModelSpec
    layout: Layout
    optional_prefix: str = ""  # of tensor names; files saved from the bare model lack it
    other_prefixes: tuple[str, ...] = ()  # that some files have in its place
    unread_parts: tuple[str, ...] = ()  # of the file, by their bare names
    dropout_key: str = "dropout"  # in config.json
    ignores_stored_head: bool = False  # the head is the embedding, even if the file has its own

    def bare(self, name: str) -> str:
        """Strip the file's prefix from a tensor's name, to get the layout's name for it."""
        prefixes = self.optional_prefix, *self.other_prefixes
        return name.removeprefix(next(filter(name.startswith, prefixes), ""))


class Config:
    """The values of config.json, checked as they are read. Null counts as absent."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    def with_defaults(self, **defaults: Any) -> "Config":
        given = {k: v for k, v in self.values.items() if v is not None or k not in defaults}
        return Config(defaults | given)

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        value = default if self.values.get(key) is None else self.values[key]
        if value is None:
            raise ShiftrightError(f"config.json lacks {key}. Use the model's complete config.")
        if kind is float and type(value) is int:
            value = float(value)
        if not isinstance(value, kind):
            raise self.unsupported(key)
        return value

    def size(self, key: str, default: int | None = None, most: int = MAX_SIZE) -> int:
        value = self.get(key, int, default)
        if not 0 < value <= most:
            raise self.unsupported(key)
        return value

    def count(self, key: str, default: int | None = None) -> int:
        return self.size(key, default, MAX_COUNT)

    def positive(self, key: str, default: float | None = None) -> float:
        value = self.get(key, float, default)
        if not 0 < value < math.inf:
            raise self.unsupported(key)
        return value

    def head_size(self, width: int, heads_key: str) -> int:
        heads = self.count(heads_key)
        if width % heads or width // heads > MAX_COUNT:
            raise self.unsupported(heads_key)
        return width // heads

    def even_size(self, key: str) -> int:
        if self.size(key) % 2 or self.size(key) < 4:
            raise self.unsupported(key)
        return self.size(key)

    def activation(self, key: str, default: str) -> Activation:
        name = self.get(key, str, default)
        if name not in _ACTIVATIONS:
            raise ShiftrightError(
                f"The activation {name!r} is not supported. Supported: {', '.join(_ACTIVATIONS)}."
            )
        return _ACTIVATIONS[name]

    def refuse(self, *keys: str) -> None:
        """Raise if any of these unimplemented settings is switched on."""
        for key in keys:
            if self.values.get(key):
                raise self.unsupported(key)

    def unsupported(self, key: str) -> ShiftrightError:
        return ShiftrightError(
            f"config.json sets {key} to {self.values.get(key)!r:.80}, which is not supported. "
            "Choose another checkpoint."
        )
