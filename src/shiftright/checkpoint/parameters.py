"""A checkpoint's tensors under the model's own names, with their shapes checked."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from shiftright.checkpoint.tensors import Array, TensorSource
from shiftright.errors import ShiftrightError
from shiftright.families.family import Layout


class Parameters:
    def __init__(self, tensors: TensorSource, layout: Layout) -> None:
        self.tensors = tensors
        self.layout = layout
        self._copies: dict[str, Future[Array]] = {}  # by module, so that tied ones share theirs

    def modules(self, name: str) -> list[str]:
        """The file's modules that hold a parameter. Tied parameters give the same ones."""
        place = self.layout[name]
        return [
            next((m for m in (module, *place.tied_to) if f"{m}.weight" in self.tensors), module)
            for module in place.modules
        ]

    def weight(self, name: str, *shape: int) -> list[Array]:
        """The parts that, stacked row after row, make a weight of this shape. Nothing is copied."""
        names = [f"{module}.weight" for module in self.modules(name)]
        return self._stackable(names, shape, self.layout[name].transposed)

    def copy(self, name: str, *shape: int) -> Array:
        """A table in memory of its own, which stays as it is if the file is overwritten."""
        self.start_copy(name)
        self.weight(name, *shape)  # checks the shape
        copied = self._copies[self.modules(name)[0]].result()
        self.tensors.release()
        return copied

    def start_copy(self, name: str) -> None:
        """Start the copy on another thread, so that a later `copy` need not wait for it."""
        (module,) = self.modules(name)
        if module not in self._copies and f"{module}.weight" in self.tensors:
            worker = ThreadPoolExecutor(1)
            self._copies[module] = worker.submit(_in_own_memory, self.tensors[f"{module}.weight"])
            worker.shutdown(wait=False)

    def bias(self, name: str, size: int) -> Array:
        place = self.layout[name]
        if place.without_bias:
            shape, parts = (size // len(place.modules),), []
            for module in place.modules:
                if module in place.without_bias:
                    parts.append(np.zeros(shape))
                else:
                    parts += self._stackable([f"{module}.bias"], shape)
        elif place.lone_bias is None:
            parts = self._stackable([f"{module}.bias" for module in place.modules], (size,))
        elif place.lone_bias in self.tensors:
            parts = self._stackable([place.lone_bias], (1, size))
        else:
            parts = [np.zeros(size)]
        return np.concatenate([part.astype(np.float32).ravel() for part in parts])

    def _stackable(
        self, names: list[str], shape: tuple[int, ...], transposed: bool = False
    ) -> list[Array]:
        for name in names:
            if name not in self.tensors:
                raise _mismatch(f"the tensor {name} is missing")
        parts = [self.tensors[name].T if transposed else self.tensors[name] for name in names]
        alike = all(part.size and part.ndim and part.shape[1:] == shape[1:] for part in parts)
        if not alike or sum(map(len, parts)) != shape[0]:
            found = " + ".join(str(list(part.shape)) for part in parts)
            raise _mismatch(f"{' + '.join(names)} is shaped {found}, not {list(shape)}")
        return parts


def _in_own_memory(tensor: Array) -> Array:
    return tensor if tensor.flags.owndata else np.copy(tensor)  # a merged one is already


def _mismatch(detail: str) -> ShiftrightError:
    return ShiftrightError(
        f"The weights do not match config.json: {detail}. Take both from the same model."
    )
