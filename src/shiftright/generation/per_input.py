"""Options that describe one output, given as lists with a value for each of a call's inputs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, TypeVar

from shiftright.engine.jobs import Generation
from shiftright.errors import ShiftrightError
from shiftright.generation.request import Repeats, Request
from shiftright.inputs.kinds import as_python
from shiftright.options import PER_INPUT, check_option

T = TypeVar("T")


class PerInput:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        given = {name: as_python(options.get(name)) for name in PER_INPUT}
        self._lists = {
            name: [None if value is None else check_option(name, value) for value in values]
            for name, values in given.items()
            if isinstance(values, list | tuple | range)
        }

    def generations(
        self, new_request: Callable[[Mapping[str, Any]], Request], inputs: Iterable[tuple[Any, str]]
    ) -> tuple[Request, Iterator[tuple[Request, Generation]]]:
        """Return a request that can run the jobs, and each input's own request and job.

        The inputs are prompts or conversations, with their labels. A lone conversation has "".
        """
        if isinstance(inputs, Sized):
            self._check_count(len(inputs))
        first, repeats = new_request(self._options_of(0)), Repeats()

        def each() -> Iterator[tuple[Request, Generation]]:
            count = 0
            for count, (given, label) in enumerate(inputs, 1):
                self._check_count(count, is_final=False)
                request = new_request(self._options_of(count - 1)) if self._lists else first
                prompt = request.chat_prompt(given, label) if request.chat else given
                # An input with a seed of its own gives what it would alone, even if it repeats.
                shared = None if "seed" in self._lists else repeats
                yield request, request.generation(prompt, label or "The conversation", shared)
            self._check_count(count)

        return first, each()

    def in_groups(
        self, inputs: Sequence[T], run: Callable[[dict[str, Any], list[T]], Iterable[str]]
    ) -> list[str]:
        """Call `run` with each set of options and the inputs that have it. Keep their order."""
        self._check_count(len(inputs))
        if not (self._lists and inputs):
            return list(run(self._options_of(0), list(inputs)))
        groups = defaultdict(list)
        for index, values in enumerate(zip(*self._lists.values(), strict=True)):
            groups[values].append(index)
        outputs: dict[int, str] = {}
        for indices in groups.values():
            done = run(self._options_of(indices[0]), [inputs[index] for index in indices])
            outputs.update(zip(indices, done, strict=True))
        return [outputs[index] for index in range(len(inputs))]

    def _options_of(self, index: int) -> dict[str, Any]:
        own = {name: values[index] if values else None for name, values in self._lists.items()}
        return {**self._options, **own}

    def _check_count(self, inputs: int, is_final: bool = True) -> None:
        for name, values in self._lists.items():
            if inputs > len(values) or (is_final and inputs < len(values)):
                raise ShiftrightError(
                    f"{name} is a list of {len(values)}, for {inputs if is_final else 'more'} "
                    "inputs. Give one value, or one for each input."
                )
