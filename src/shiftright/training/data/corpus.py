"""Token ids on disk, served in shuffled batches. Memory holds a few numbers per pair."""

import os
import weakref
from array import array
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shiftright.errors import ShiftrightError

# The ids of a source or prompt, and the labels. Among these, ~id is a token that a decoder-only
# model reads but does not learn to write, such as the user's next turn.
EncodedExample = tuple[list[int], list[int]]

TOKENS_FILE = "tokens.int32"
LENGTHS_FILE = "lengths.int32"

_ID_BYTES = 4
_COUNTED_BATCHES = 300


def example_size(example: EncodedExample, has_encoder: bool) -> int:
    """Return the number of tokens in the example's longest sequence."""
    return max(map(len, example)) if has_encoder else sum(map(len, example))


def label_tokens(labels: Iterable[int]) -> list[int]:
    """Return the labels' token ids, whether they are learned or only read."""
    return [max(label, ~label) for label in labels]


def learned_labels(examples: Iterable[EncodedExample]) -> NDArray[np.int64]:
    labels = np.concatenate([labels for _, labels in examples])
    return labels[labels >= 0]


def write_corpus(examples: Iterable[EncodedExample], folder: Path) -> int:
    count = 0
    with (folder / TOKENS_FILE).open("wb") as tokens, (folder / LENGTHS_FILE).open("wb") as lengths:
        for source, target in examples:
            tokens.write(array("i", source + target))
            lengths.write(array("i", [len(source), len(target)]))
            count += 1
        for file in tokens, lengths:
            file.flush()
            os.fsync(file.fileno())
    return count


class Corpus:
    """The batches. Each depends only on the seed and its number, so a run can resume anywhere."""

    def __init__(
        self, folder: Path, batch_tokens: int, seed: int, has_encoder: bool = True
    ) -> None:
        self._seed = seed
        self._has_encoder = has_encoder
        try:
            self._lengths = np.fromfile(folder / LENGTHS_FILE, np.int32).reshape(-1, 2)
            # Kept open, since a copy of the run's folder may finish first and remove the file.
            self._file = (folder / TOKENS_FILE).open("rb", buffering=0)
            self.close = weakref.finalize(self, self._file.close)
            if self._lengths.sum() * _ID_BYTES != self._file.seek(0, os.SEEK_END):
                raise ValueError("its files do not match")
        except (OSError, ValueError) as error:
            raise ShiftrightError(
                f"Cannot read the tokenised corpus in {folder}: {error}. Delete it, and resume."
            ) from None
        self._ends = self._lengths.sum(axis=1).cumsum()
        self._sizes = self._lengths.max(axis=1) if has_encoder else self._lengths.sum(axis=1)
        self.tokens = int(self._sizes.sum())
        self.batches_per_epoch = min(-(-self.tokens // batch_tokens), len(self._sizes))
        self._epoch = -1

    def batch(self, number: int) -> list[EncodedExample]:
        examples = []
        for pair in self._pairs(number).tolist():
            source, target = self._lengths[pair].tolist()
            self._file.seek((int(self._ends[pair]) - source - target) * _ID_BYTES)
            ids = array("i", self._file.read((source + target) * _ID_BYTES)).tolist()
            examples.append((ids[:source], ids[source:]))
        return examples

    def target_tokens(self, number: int) -> int:
        if not self._has_encoder:
            return len(learned_labels(self.batch(number)))
        return int(self._lengths[self._pairs(number), 1].sum())

    def labels_per_batch(self, vocabulary: int) -> NDArray[np.float64]:
        """How often each token is a label, on average over the first batches."""
        numbers = range(min(self.batches_per_epoch, _COUNTED_BATCHES))
        counts = np.zeros(vocabulary)
        for number in numbers:
            np.add.at(counts, learned_labels(self.batch(number)), 1)
        return counts / len(numbers)

    def _pairs(self, number: int) -> np.ndarray:
        epoch, index = divmod(number, self.batches_per_epoch)
        if epoch != self._epoch:
            self._shuffle(epoch)
        return self._order[self._bounds[index] : self._bounds[index + 1]]

    def _shuffle(self, epoch: int) -> None:
        """Cuts a random order into equal shares of tokens, so that no batch is a small remnant.

        Packing leaves nothing to pad, so there is no need to group pairs by length.
        """
        pairs, batches = len(self._sizes), self.batches_per_epoch
        self._epoch = epoch
        self._order = np.random.default_rng([self._seed, 0, epoch]).permutation(pairs)
        totals = self._sizes[self._order].cumsum()
        steps = np.arange(batches + 1)
        bounds = np.searchsorted(totals, steps * (totals[-1] / batches) + 0.5)
        # A pair longer than a share must not leave a batch empty.
        self._bounds = steps + np.minimum(np.maximum.accumulate(bounds - steps), pairs - batches)
