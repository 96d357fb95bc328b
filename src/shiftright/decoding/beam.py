"""Beam search: keep the best sequences by summed log-probability, as transformers does."""

from collections.abc import Iterable, Sequence

from shiftright.decoding.hypothesis import Hypothesis, shared_length
from shiftright.decoding.queries import Answer, Best, Given, Query
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import Outcome, Search, Step, dead_end


class Beams:
    """One beam search's state. The variants override how it gets its candidates."""

    def __init__(self, space: SearchSpace, width: int) -> None:
        self.space = space
        self.width = width
        # Enough candidates that `width` of them go on even if every beam could end here.
        self.limit = max(2, 1 + len(space.end_tokens)) * width
        self.running = [Hypothesis()]  # best first
        self.finished: list[tuple[float, Hypothesis]] = []  # with their scores, best first
        self.weighed: Answer = []  # the last step's candidates, which a trace shows

    def query(self, step: int) -> Query:
        totals = [beam.total for beam in self.running]
        processors = self.space.processors(step, self.running)
        return Best(self.limit, totals, processors, self.space.options.renormalize_logits)

    def candidates(self, step: int, answer: Answer) -> Answer:
        """Best first, from the answer to `query`."""
        return answer

    def advance(self, candidates: Answer, length: int) -> list[int]:
        """Extends the beams, and returns the row that each new one descends from."""
        space, old, parents = self.space, self.running, []
        self.running = []
        has_room, stops = length < space.max_steps, space.constraints.stops
        for rank, (total, row, token, logprob) in enumerate(candidates):
            beam = Hypothesis(old[row], token, logprob, total)
            if has_room and not (space.ends(beam) if stops else token in space.end_tokens):
                self.running.append(beam)
                parents.append(row)
                if len(parents) == self.width:
                    break
            elif rank < self.width:
                self.finish(beam, length)
        if self.running and len(self.finished) == self.width and self.is_settled(length):
            self.running, parents = [], []
        return parents

    def finish(self, beam: Hypothesis, length: int) -> None:
        pool = [*self.finished, (self.space.score(beam.total, length), beam)]
        self.finished = sorted(pool, key=lambda entry: -entry[0])[: self.width]

    def is_settled(self, length: int) -> bool:
        """Whether to stop with a full pool, because no running beam is expected to enter it."""
        options = self.space.options
        if options.early_stopping is True or self.width == 1:
            return True
        if options.early_stopping == "never" and options.length_penalty > 0:
            length = self.space.max_steps
        return self.space.score(self.running[0].total, length) <= self.finished[-1][0]

    def outcomes(self) -> list[Outcome]:
        return [self.space.outcome(beam) for _, beam in self.finished]


def beam_search(space: SearchSpace, groups: Sequence[Beams] | None = None) -> Search:
    """Runs plain beam search, or the given groups side by side, each after those before it."""
    groups = groups or [Beams(space, space.options.num_beams)]
    parents: list[int] = []
    tokens: list[int] = []

    for step in range(space.max_steps):
        forced = space.forced.get(step)
        active, queries = [], []
        for group in groups:
            if rows := len(group.running):
                active.append(group)
                queries.append(group.query(step) if forced is None else Given([forced] * rows))
        if not active:
            break
        answers = yield Step(parents, tokens, queries, _shared(groups) if space.streams else ())

        parents, tokens, first_row = [], [], 0
        for index, group in enumerate(active):
            beams, answer = group.running, answers[index]
            if forced is None:
                candidates = group.candidates(step, answer)
            else:  # a forced token adds nothing to its beam's total
                candidates = [(beams[row].total, row, t, logprob) for _, row, t, logprob in answer]
            group.weighed = candidates
            own = group.advance(candidates, step + 1)
            parents += [first_row + row for row in own] if first_row else own
            tokens += [beam.token for beam in group.running]
            first_row += len(beams)

    outcomes = [outcome for group in groups for outcome in group.outcomes()]
    if not outcomes:
        raise dead_end()
    outcomes.sort(key=lambda outcome: (len(outcome.missing_phrases), -outcome.score))
    return outcomes[: space.options.num_return_sequences]


def _shared(groups: Iterable[Beams]) -> Sequence[int]:
    """The tokens that every hypothesis that could still win begins with."""
    sequences = []
    for group in groups:
        sequences += [beam.tokens for beam in group.running]
        sequences += [beam.tokens for _, beam in group.finished[:1]]
    first, last = min(sequences), max(sequences)  # what these share, all share
    return first[: shared_length(first, last)]
