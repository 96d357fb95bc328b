"""The merge command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from shiftright.training import api


def merge(
    *,
    model: Annotated[
        str, Option("--model", "-m", help="A LoRA adapter, or the base model for --adapter.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="A new folder for the whole model.")],
    revision: Annotated[str | None, Option(help="A branch, tag or commit on the hub.")] = None,
    adapter: Annotated[str | None, Option(help="The adapter, if --model is its base.")] = None,
    adapter_revision: Annotated[str | None, Option(help="Like --revision, for --adapter.")] = None,
    dtype: Annotated[
        str, Option(help="float32 is exact; bfloat16 and float16 are half as large.")
    ] = "float32",
) -> None:
    """Add a LoRA adapter to its model's weights, and save a plain checkpoint.

    Example: shiftright merge --model tuned --output tuned-whole
    """
    api.merge(
        model,
        output=output,
        revision=revision,
        adapter=adapter,
        adapter_revision=adapter_revision,
        dtype=dtype,
    )
    print(f"The model is in {output}.", file=sys.stderr)
