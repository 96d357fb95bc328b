"""Finds the tensors in a pytorch_model.bin, without torch and without running its code.

A pickle runs code by importing names. Here no name is ever imported: the few that describe
tensors get harmless substitutes, and any other is refused.
"""

import io
import math
import mmap
import pickle
import struct
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shiftright.errors import ShiftrightError

_OLD_FORMAT_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {  # each with safetensors' name for its elements, and their size
    "FloatStorage": ("F32", 4),
    "HalfStorage": ("F16", 2),
    "BFloat16Storage": ("BF16", 2),
    "DoubleStorage": ("F64", 8),
    "LongStorage": ("I64", 8),
    "IntStorage": ("I32", 4),
    "ShortStorage": ("I16", 2),
    "CharStorage": ("I8", 1),
    "ByteStorage": ("U8", 1),
    "BoolStorage": ("BOOL", 1),
}


class Location(NamedTuple):
    stored_as: str
    start: int  # in bytes
    shape: Sequence[int]
    strides: Sequence[int] | None  # in elements; None if row after row


class _Tensor(NamedTuple):
    storage: str
    offset: int
    shape: Sequence[int]
    strides: Sequence[int]


# The Python unpickler, because the C one allocates whatever size a damaged file asks for.
class _TensorsOnly(pickle._Unpickler):
    def __init__(self, file: Any, path: Path) -> None:
        super().__init__(file)
        self._path = path
        self.storages: dict[str, tuple[str, int]] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _STORAGES:
            return name
        match module, name:
            case "collections", "OrderedDict":
                return lambda *items: OrderedDict(*items)
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda *arguments: _Tensor(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
        raise ShiftrightError(
            f"{self._path} holds more than tensors (it names {module}.{name}), so it was not "
            "loaded. Use a safetensors copy of the model."
        )

    def persistent_load(self, identity: Any) -> Any:
        _, kind, key, *_ = identity
        self.storages[key] = _STORAGES[kind]
        return key


def locate_pickled(path: Path, mapping: mmap.mmap) -> dict[str, Location]:
    read = _read_zip if mapping[:4] == b"PK\3\4" else _read_old_format
    tensors, storages, spans = read(path, mapping)
    locations = {}
    for name, tensor in tensors.items():
        (stored_as, size), (start, length) = storages[tensor.storage], spans[tensor.storage]
        steps = zip(tensor.shape, tensor.strides, strict=True)
        end = tensor.offset + max(
            sum((n - 1) * step for n, step in steps) + 1, math.prod(tensor.shape)
        )
        outside = min(tensor.offset, *tensor.shape, *tensor.strides, 0) < 0 or end * size > length
        if start + length > len(mapping) or (outside and stored_as in ("F32", "F16", "BF16")):
            raise ValueError(f"the tensor {name} lies outside the file")
        locations[str(name)] = Location(stored_as, start + tensor.offset * size, *tensor[2:])
    return locations


# The tensors by name; then by storage, its elements and its first byte and length.
_Contents = tuple[dict[str, _Tensor], dict[str, tuple[str, int]], dict[str, tuple[int, int]]]


def _read_zip(path: Path, mapping: mmap.mmap) -> _Contents:
    import zipfile  # here, since most checkpoints are no pickles

    with zipfile.ZipFile(path) as archive:
        members = {info.filename.partition("/")[2]: info for info in archive.infolist()}

    def span(name: str) -> tuple[int, int]:
        info = members[name]
        if info.compress_type != zipfile.ZIP_STORED:
            raise ValueError("torch.save never compresses, but this archive is compressed")
        name_and_extra = struct.unpack_from("<HH", mapping, info.header_offset + 26)
        return info.header_offset + 30 + sum(name_and_extra), info.file_size

    start, length = span("data.pkl")
    unpickler = _TensorsOnly(io.BytesIO(mapping[start : start + length]), path)
    tensors = unpickler.load()
    return tensors, unpickler.storages, {key: span(f"data/{key}") for key in unpickler.storages}


def _read_old_format(path: Path, mapping: mmap.mmap) -> _Contents:
    """Five pickles, then each storage as a count and its elements."""
    unpickler = _TensorsOnly(mapping, path)
    if unpickler.load() != _OLD_FORMAT_MAGIC:
        raise ValueError("it is not in a format of torch.save")
    _version, _system, tensors, keys = (unpickler.load() for _ in range(4))
    spans, position = {}, mapping.tell()
    for key in keys:
        length = struct.unpack_from("<Q", mapping, position)[0] * unpickler.storages[key][1]
        spans[key] = position + 8, length
        position += 8 + length
    return tensors, unpickler.storages, spans
