"""Writes translation memories in TMX 1.4."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from shiftright.documents.formats.document import FileName
from shiftright.documents.formats.xml.tree import escape_attribute, escape_text
from shiftright.documents.review.tmx import read_memory
from shiftright.errors import ShiftrightError
from shiftright.files.outputs import open_output
from shiftright.inputs import languages


def write_memory(
    path: FileName,
    pairs: Mapping[str, str],
    source: str | None,
    target: str | None,
    mode: int = 0o666,
    overwrite: bool = False,
) -> None:
    """Write TMX 1.4. A file that may be a person's work is refused. `mode` is for a new file."""
    if not (source and target):
        raise ShiftrightError(f"To write {path}, name both languages, with --from and --to.")
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<tmx version="1.4">',
        f'  <header creationtool="shiftright" creationtoolversion="{version("shiftright")}" '
        'datatype="plaintext" segtype="paragraph" o-tmf="shiftright" adminlang="en" '
        f'srclang="{escape_attribute(languages.declared_tag(source))}"/>',
        "  <body>",
    ]
    with open_output(Path(path), overwrite=overwrite, mode=mode) as write:
        write("\n".join(lines) + "\n")
        for piece in _body(pairs, source, target):
            write(piece)


def add_to_memory(
    path: Path, pairs: Mapping[str, str], source: str | None, target: str | None, mode: int = 0o666
) -> None:
    """Add pairs to a memory. Refuse one that holds more than would be written again."""
    present: dict[str, str] = {}
    if source and target and path.is_file() and path.stat().st_size:
        body = None
        with suppress(ShiftrightError):
            present = read_memory(path, source, target)
            body = path.read_bytes().replace(b"\r\n", b"\n").partition(b"<body>\n")[2]
        if body != "".join(_body(present, source, target)).encode():
            raise ShiftrightError(
                f"{path} is another tool's memory, or one for other languages, and would be "
                "lost. Name another file."
            )
    trimmed = {text.strip(): own.strip() for text, own in pairs.items()}  # as they are read back
    write_memory(path, present | trimmed, source, target, mode, overwrite=True)


def _body(pairs: Mapping[str, str], source: str, target: str) -> Iterator[str]:
    codes = [escape_attribute(languages.declared_tag(language)) for language in (source, target)]
    for pair in pairs.items():
        variants = (
            f'      <tuv xml:lang="{code}"><seg>{escape_text(text)}</seg></tuv>\n'
            for code, text in zip(codes, pair, strict=True)
        )
        yield f"    <tu>\n{''.join(variants)}    </tu>\n"
    yield "  </body>\n</tmx>\n"
