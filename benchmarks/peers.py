"""The files that the peers need."""

from pathlib import Path

from shiftright.checkpoint.hub import locate


def tokenizer_file(model: str) -> str:
    return str(locate(model, None) / "tokenizer.json")


def converted_for_ctranslate2(model: str, precision: str, work: Path) -> str:
    folder = work / f"{model.split('/')[-1]}-{precision}"
    if not (folder / "model.bin").exists():
        from ctranslate2.converters import TransformersConverter

        TransformersConverter(model).convert(str(folder), quantization=precision, force=True)
    return str(folder)
