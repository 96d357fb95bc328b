"""Other engines' formats. They are recognised only so that they can be refused by name."""

from collections.abc import Iterable
from pathlib import PurePath

from shiftright.errors import ShiftrightError

_ADVICE = "Name the original model, with safetensors weights. A precision quantises it on loading."
_CTRANSLATE2_VOCABULARIES = {"vocabulary", "shared_vocabulary", "source_vocabulary"}


def is_gguf(name: object) -> bool:
    return str(name).lower().endswith(".gguf")


def refuse_other_formats(name: object, files: Iterable[str | PurePath]) -> None:
    """Raise if the files, which hold no weights that can be loaded, are another engine's."""
    paths = list(map(PurePath, files))
    if any(map(is_gguf, paths)):
        what = "is a GGUF file" if is_gguf(name) else "holds only GGUF weights"
        raise ShiftrightError(
            f"{name} {what}. That is llama.cpp's format, which is not supported. {_ADVICE}"
        )
    has_vocabulary = any(path.stem in _CTRANSLATE2_VOCABULARIES for path in paths)
    if has_vocabulary and any(path.name == "model.bin" for path in paths):
        raise ShiftrightError(
            f"{name} was converted for CTranslate2 or faster-whisper, whose format is not "
            f"supported. {_ADVICE}"
        )
