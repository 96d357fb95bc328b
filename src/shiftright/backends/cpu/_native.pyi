import enum
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shiftright.decoding.queries import Answer, RowProcessors
from shiftright.transformer.ops import Batch

_Floats = NDArray[np.float32]

class Element(enum.Enum):
    float32 = ...
    float16 = ...
    bfloat16 = ...
    int8 = ...

class Activation(enum.Enum):
    none = ...
    relu = ...
    gelu = ...
    gelu_tanh = ...
    silu = ...

class Scope(enum.Enum):
    sequence = ...
    causal = ...
    memory = ...

def instruction_sets() -> list[str]: ...

class Runtime:
    def __init__(self, instruction_set: str, threads: int, /) -> None: ...
    def resize(self, threads: int, /) -> None: ...

class Matrix:
    def __init__(self, data: NDArray[np.uint8], element: Element, transposed: bool, /) -> None: ...

class Linear:
    width: int
    def __init__(
        self,
        runtime: Runtime,
        outputs: int,
        inputs: int,
        element: Element,
        gated: bool,
        bias: _Floats | None,
        rectified: bool,
        /,
    ) -> None: ...
    def balance(self, gains: _Floats, /) -> None: ...
    def fill(self, first: int, part: Matrix, /) -> None: ...

class Cache:
    page_slots: int
    page_bytes: int
    def __init__(
        self, runtime: Runtime, layers: int, heads: int, head_size: int, element: Element, /
    ) -> None: ...

class Head:
    def __init__(self, weight: Linear, exact: Matrix, scale: float, /) -> None: ...
    def share(self, sketch: Linear, sharing: tuple[float, float, int, int], /) -> None: ...

class Queries:
    def best(
        self,
        limit: int,
        totals: Sequence[float],
        processors: Sequence[RowProcessors],
        renormalize: bool,
        notes: list[object] | None,
        /,
    ) -> None: ...
    def draw(
        self,
        temperature: float,
        top_k: int,
        top_p: float,
        uniform: float,
        processors: RowProcessors,
        min_p: float,
        typical_p: float,
        /,
    ) -> None: ...
    def given(self, tokens: Sequence[int], /) -> None: ...
    def everything(self, out: _Floats, /) -> None: ...

class View:
    buffer: int
    first: int
    width: int
    def __init__(self, buffer: int, first: int, width: int, /) -> None: ...

class Program:
    def __init__(self, runtime: Runtime, /) -> None: ...
    def buffer(self, width: int, /) -> View: ...
    def embed(
        self, table: Matrix, by_position: bool, offset: int, scale: float, out: View, /
    ) -> None: ...
    def frames(self, out: View, /) -> None: ...
    def convolve(self, x: View, weight: Linear, activation: Activation, out: View, /) -> None: ...
    def embed_tied(self, head: Linear, scale: float, out: View, /) -> None: ...
    def add(self, x: View, y: View, out: View, /) -> None: ...
    def normalize(
        self,
        x: View,
        gain: _Floats,
        bias: _Floats | None,
        center: bool,
        epsilon: float,
        out: View,
        /,
    ) -> None: ...
    def linear(
        self, x: View, weight: Linear, activation: Activation, residual: View | None, out: View, /
    ) -> None: ...
    def angles(
        self,
        frequencies: Sequence[float],
        long_frequencies: Sequence[float],
        long_after: int,
        scale: float,
        out: View,
        /,
    ) -> None: ...
    def rotate(self, x: View, angles: View, head_size: int, out: View, /) -> None: ...
    def store(self, keys: View, values: View, cache: Cache, layer: int, /) -> None: ...
    def attend(
        self,
        queries: View,
        cache: Cache,
        layer: int,
        scope: Scope,
        scale: float,
        bias: _Floats | None,
        window: int,
        out: View,
        /,
    ) -> None: ...
    def run(self, batch: Batch, results: Sequence[View], outs: Sequence[_Floats], /) -> None: ...
    def select(
        self, batch: Batch, hidden: View, head: Head, queries: Queries, /
    ) -> list[Answer]: ...

class Pass:
    def __init__(self, program: Program, batch: Batch, /) -> None: ...
    def advance(self, seconds: float, /) -> bool: ...
    def select(self, hidden: View, head: Head, queries: Queries, /) -> list[Answer]: ...
