"""Measure how well a model tells which source a person's text was written for.

An update asks this when a sentence and its translation have both changed, or were both added.
NTREX's reference stands for the person's text, and its source gets a random edit.
"""

import random
from collections import Counter

from corpus import T5, Corpus, argument_parser

import shiftright
from shiftright.documents.update.judging import is_rather_for, is_translation


def edited(sentence: str, other: str, chance: random.Random) -> str:
    """Drop, add or replace one to three words."""
    words, others = sentence.split(), other.split()
    at, start = chance.randrange(len(words)), chance.randrange(len(others))
    dropped, added = chance.choice([(1, 0), (0, 1), (1, 1)])
    size = chance.randint(1, 3)
    words[at : at + size * dropped] = others[start : start + size * added]
    return " ".join(words) or "."


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--model", default=T5, help="one that translates English to German")
    arguments = parser.parse_args()
    corpus, chance = Corpus.read(arguments.data), random.Random(0)
    translator = shiftright.load(arguments.model, precision="int8").translator("en", "de")
    counts = Counter[str]()
    for source, text in zip(corpus.english, corpus.german, strict=True):
        other = chance.choice([line for line in corpus.english if line != source])
        changed = edited(source, other, chance)
        counts["For the old source, and found so"] += is_rather_for(
            translator, text, source, changed
        )
        counts["For the new, but taken for the old"] += is_rather_for(
            translator, text, changed, source
        )
        counts["An added translation, found"] += is_translation(translator, text, source)
        counts["Other text, taken for one"] += is_translation(translator, text, other)
    for name, count in counts.items():
        print(f"{name:<38}{count / len(corpus.english):6.1%}")


if __name__ == "__main__":
    main()
