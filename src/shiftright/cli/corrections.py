"""The corrections command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from shiftright import documents

_NAMED = "only if the translation was made without it."


def corrections(
    *,
    input: Annotated[Path, Option("--input", "-i", help="A translated folder or catalog.")],
    output: Annotated[Path, Option("--output", "-o", help="The TMX file to add them to.")],
    source: Annotated[str | None, Option("--from", help=f"The source language, {_NAMED}")] = None,
    target: Annotated[str | None, Option("--to", help=f"The target language, {_NAMED}")] = None,
) -> None:
    """Export what people have corrected in a translation, as a translation memory.

    Example: shiftright corrections -i docs/de -o corrections.tmx
    """
    count = documents.export_corrections(input, output, source, target)
    print(f"Wrote {count:,} correction{'s' * (count != 1)} to {output}.", file=sys.stderr)
