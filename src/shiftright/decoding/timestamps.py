"""The logits processor of a timed transcript: each text lies between two rising timestamps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shiftright.decoding.queries import RowProcessors

Rule = Callable[[Sequence[int], RowProcessors], RowProcessors]  # given a row's tokens so far


@dataclass(frozen=True)
class Timestamps:
    tokens: range  # the last of the vocabulary. The token before them says that there are none.
    end_token: int  # text tokens lie below it
    latest_first: int | None  # an index into `tokens`
    then: Rule | None = None  # the caller's own, which comes after these

    def restrict(self, generated: Sequence[int], row: RowProcessors) -> RowProcessors:
        row = self._in_pairs(generated, row)
        return self.then(generated, row) if self.then else row

    def _in_pairs(self, generated: Sequence[int], row: RowProcessors) -> RowProcessors:
        first, stop = self.tokens.start, self.tokens.stop
        if not generated:
            latest = stop if self.latest_first is None else min(first + self.latest_first + 1, stop)
            return row._replace(banned_ranges=((0, first), (latest, stop)))
        if generated[-1] < first:  # within a text, which cannot end where it began
            began = next((token for token in reversed(generated) if token >= first), first - 1)
            return row._replace(banned_ranges=((first - 1, began + 1),), pooled_from=first)
        if len(generated) == 1 or generated[-2] >= first:  # a text has just been opened
            return row._replace(banned_ranges=((first - 1, stop),))
        banned = (0, self.end_token), (first - 1, generated[-1])  # one has just been closed
        return row._replace(banned_ranges=banned, pooled_from=first)
