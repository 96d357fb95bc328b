"""What every tool is given, and what it hands back."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Job:
    source: Path
    translated: Path
    names: list[str]  # every source page, relative to its folder
    present: list[str]  # those that have a translation
    npm_folder: Path
    themes: Path | None


@dataclass
class Result:
    name: str
    tool: str
    differences: list[str]
    source_text: list[str] = field(default_factory=list)  # paragraphs, with code in backticks
    translated_text: list[str] | None = None  # None if the translation cannot be read


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def short(text: str, limit: int = 70) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 3] + "..."
