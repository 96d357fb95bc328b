"""The files that the peers need."""

import subprocess
from pathlib import Path

from corpus import T5

from shiftright.checkpoint.hub import locate


def tokenizer_file(model: str) -> str:
    return str(locate(model, None) / "tokenizer.json")


def converted_for_ctranslate2(model: str, precision: str, work: Path) -> str:
    folder = work / f"{model.split('/')[-1]}-{precision}"
    if not (folder / "model.bin").exists():
        from ctranslate2.converters import TransformersConverter

        TransformersConverter(model).convert(str(folder), quantization=precision, force=True)
    return str(folder)


def exported_for_openvino(model: str, python: str, work: Path, task: str = "") -> str:
    """`python` has optimum-intel, with its telemetry switched off."""
    folder = work / f"{model.split('/')[-1]}-openvino"
    if not folder.exists():
        command = [Path(python).with_name("optimum-cli"), "export", "openvino", "-m", model]
        task = task or ("text2text-generation" if model == T5 else "text-generation")
        command += ["--task", f"{task}-with-past", "--weight-format", "int8", folder]
        subprocess.run(command, check=True)
    return str(folder)
