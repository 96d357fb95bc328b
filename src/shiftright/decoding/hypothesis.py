"""A sequence in the making. Extending one costs the same however long it is."""

from collections.abc import Sequence


class Hypothesis:
    __slots__ = ("_tokens", "logprob", "parent", "token", "total")

    def __init__(
        self,
        parent: "Hypothesis | None" = None,
        token: int = -1,
        logprob: float = 0,
        total: float = 0,
    ) -> None:
        """Start the empty sequence, or extend a parent. `total` is what search ranks by."""
        self.parent = parent
        self.token = token
        self.logprob = logprob
        self.total = total
        self._tokens: tuple[int, ...] | None = None if parent else ()

    @property
    def tokens(self) -> tuple[int, ...]:
        """The whole sequence. It is built on demand, and kept only for the next step to extend."""
        if self._tokens is None:
            parent = self.parent
            if parent and parent._tokens is not None:
                self._tokens = (*parent._tokens, self.token)
                if parent.parent:
                    parent.parent._tokens = None
            else:
                self._tokens = tuple(step.token for step in self.lineage())
        return self._tokens

    @property
    def logprobs(self) -> list[float]:
        return [step.logprob for step in self.lineage()]

    def lineage(self) -> list["Hypothesis"]:
        steps, step = [], self
        while step.parent:
            steps.append(step)
            step = step.parent
        return steps[::-1]


def shared_length(one: Sequence[object], other: Sequence[object]) -> int:
    """How many tokens both begin with."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))
