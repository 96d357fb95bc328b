"""Recorded operations on symbolic tensors, and their translation into a native Program."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shiftright.backends.cpu import _native


@dataclass(frozen=True, eq=False)
class Operation:
    method: Callable[..., None]  # of Program
    arguments: tuple[Any, ...]
    width: int  # of the result; 0 if the operation only has an effect


@dataclass(frozen=True)
class Symbol:
    """Columns of an operation's [tokens, width] result."""

    source: Operation
    first: int
    width: int


class Graph:
    def __init__(self) -> None:
        self._operations: list[Operation] = []

    def record(self, method: Callable[..., None], *arguments: Any, width: int = 0) -> Symbol:
        self._operations.append(Operation(method, arguments, width))
        return Symbol(self._operations[-1], 0, width)

    def compile(
        self, runtime: _native.Runtime, *results: Symbol
    ) -> tuple[_native.Program, list[_native.View]]:
        """Drops unused operations, and reuses a buffer once its last reader has run."""
        last_reader: dict[Operation, Operation | None] = {r.source: None for r in results}
        for operation in reversed(self._operations):
            if operation in last_reader or not operation.width:
                for source in _sources(operation):
                    last_reader.setdefault(source, operation)

        program = _native.Program(runtime)
        buffers: dict[Operation, _native.View] = {}
        free: dict[int, list[_native.View]] = defaultdict(list)

        def view(symbol: Symbol) -> _native.View:
            return _native.View(buffers[symbol.source].buffer, symbol.first, symbol.width)

        for operation in self._operations:
            if (width := operation.width) and operation not in last_reader:
                continue
            arguments = [view(a) if isinstance(a, Symbol) else a for a in operation.arguments]
            if width:
                buffers[operation] = free[width].pop() if free[width] else program.buffer(width)
                arguments.append(buffers[operation])
            operation.method(program, *arguments)
            for source in _sources(operation):
                if last_reader[source] is operation:
                    free[source.width].append(buffers[source])
        return program, list(map(view, results))


def _sources(operation: Operation) -> list[Operation]:
    return list({a.source: None for a in operation.arguments if isinstance(a, Symbol)})
