"""The models and the NTREX-128 news text that every benchmark uses."""

import argparse
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

T5 = "google-t5/t5-small"
T5_BASE = "google-t5/t5-base"
FLAN = "google/flan-t5-small"
BART = "facebook/bart-large-cnn"
GPT2 = "openai-community/gpt2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TO_GERMAN = "translate English to German: "


@dataclass(frozen=True)
class Corpus:
    english: list[str]
    german: list[str]
    articles: list[str]

    @classmethod
    def read(cls, folder: Path) -> "Corpus":
        english, german, documents = (
            (folder / name).read_text(encoding="utf-8").splitlines()
            for name in ("en.txt", "de.txt", "documents.tsv")
        )
        by_document = groupby(zip(documents, english, strict=True), key=lambda row: row[0])
        return cls(english, german, [" ".join(line for _, line in rows) for _, rows in by_document])


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="folder with en.txt, de.txt and documents.tsv")
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("build/benchmarks"),
        help="folder for the peers' converted models and saved outputs",
    )
    return parser
