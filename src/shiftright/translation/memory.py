"""Decodes each distinct sentence once."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from shiftright.generator import Generator
from shiftright.results import Result

REMEMBERED_SENTENCES = 4096


class Output(NamedTuple):
    text: str  # on one line
    token_ids: Sequence[int]
    ending: Literal["end token", "line break", "stop string", "limit"]

    @classmethod
    def of(cls, result: Result, generator: Generator) -> "Output":
        text, tokens, options = " ".join(result.text.split()), result.token_ids, generator.options
        if result.finish_reason == "length":
            return cls(text, tokens, "limit")
        if not options.stop or tokens[-1] in options.eos_token_id:
            return cls(text, tokens, "end token")
        is_line_end = "\n" in generator.tokenizer.decode(tokens[-1:])
        return cls(text, tokens, "line break" if is_line_end else "stop string")


class Store(Protocol):
    def get(self, sentence: str) -> Output | None: ...

    def put(self, sentence: str, output: Output) -> None: ...


class Recent:
    """The sentences that were used last. Threads may share it."""

    def __init__(self) -> None:
        self._outputs: OrderedDict[str, Output] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, sentence: str) -> Output | None:
        with self._lock:
            if sentence in self._outputs:
                self._outputs.move_to_end(sentence)
            return self._outputs.get(sentence)

    def put(self, sentence: str, output: Output) -> None:
        with self._lock:
            self._outputs[sentence] = output
            if len(self._outputs) > REMEMBERED_SENTENCES:
                self._outputs.popitem(last=False)


@dataclass
class Order:
    sentence: str
    job: Any = None
    output: Output | None = None


class Orders:
    """One caller's sentences in the engine. Those that are placed together share its steps."""

    def __init__(self, generator: Generator, store: Store) -> None:
        self._generator = generator
        self._store = store
        self._open: dict[str, Order] = {}

    def place(self, sentence: str, label: str) -> Order:
        if output := self._store.get(sentence):
            return Order(sentence, output=output)
        if sentence not in self._open:
            self._open[sentence] = Order(sentence, self._generator.submit(sentence, label))
        return self._open[sentence]

    def collect(self, order: Order) -> Output:
        if order.output is None:
            order.output = Output.of(self._generator.result(order.job), self._generator)
            order.job = None
            del self._open[order.sentence]
            self._store.put(order.sentence, order.output)
        return order.output

    def cancel(self) -> None:
        for order in self._open.values():
            self._generator.cancel(order.job)
