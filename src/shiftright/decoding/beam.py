"""Beam search: keep the best sequences by summed log-probability, as transformers does."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from shiftright.decoding.hypothesis import Hypothesis, shared_length
from shiftright.decoding.queries import Answer, Best, Given, Query
from shiftright.decoding.space import SearchSpace
from shiftright.decoding.strategy import Outcome, Search, Settled, Step, dead_end

_total, _token = attrgetter("total"), attrgetter("token")


class Beams:
    """One beam search's state. The variants override how it gets its candidates."""

    def __init__(self, space: SearchSpace, width: int) -> None:
        self.space = space
        self.width = width
        # Enough candidates that `width` of them go on even if every beam could end here.
        self.limit = max(2, 1 + len(space.end_tokens)) * width
        self.running = [Hypothesis()]  # best first
        self.computed = self.running  # those of them that have a row of logits
        self.finished: list[tuple[float, Hypothesis]] = []  # with their scores, best first
        self._notes: list[object] | None = [] if space.shares_head else None
        self.weighed: Answer | None = None  # the last step's candidates, if a trace asks for them

    @property
    def leaders(self) -> list[Hypothesis]:
        """Return the hypothesis whose row each running one takes. Unless merged, that is itself."""
        return self.running

    def query(self, step: int) -> Query:
        totals = tuple(map(_total, self.computed))
        processors = self.space.processors(step, self.computed)
        renormalize = self.space.options.renormalize_logits
        return Best(self.limit, totals, processors, renormalize, self._notes)

    def candidates(self, step: int, answer: Answer) -> Answer:
        """Return the candidates, best first, from the answer to `query`."""
        return answer

    def spread(self, answer: Answer) -> Answer:
        """Turn the candidates of the computed rows into those of the running hypotheses."""
        return answer

    def advance(self, candidates: Answer, length: int) -> list[int]:
        """Extends the beams, and returns the row that each new one descends from."""
        space, old, running, parents = self.space, self.running, [], []
        has_room, stops, ends = length < space.max_steps, space.constraints.stops, space.end_tokens
        for rank, (total, row, token, logprob) in enumerate(candidates):
            beam = Hypothesis(old[row], token, logprob, total)
            if has_room and not (space.ends(beam) if stops else token in ends):
                running.append(beam)
                parents.append(row)
                if len(parents) == self.width:
                    break
            elif rank < self.width:
                self.finish(beam, length)
        self.running = self.computed = running
        if running and len(self.finished) == self.width and self.is_settled(length):
            self.running = self.computed = []
            return []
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
    active = groups = groups or [Beams(space, space.options.num_beams)]
    parents: list[int] = []
    tokens: list[int] = []
    # The order of several results is open until the end.
    streams, sent = space.streams and space.options.num_return_sequences == 1, 0

    for step in range(space.max_steps):
        forced = space.forced.get(step)
        queries: list[Query] = []
        for group in active:
            rows = len(group.computed)
            queries.append(group.query(step) if forced is None else Given([forced] * rows))
        settled = _shared(groups, sent) if streams else ()
        sent += len(settled)
        parents, tokens = _advance(active, step, (yield Step(parents, tokens, queries, settled)))
        if not tokens:
            break
        if len(active) > 1:
            active = [group for group in active if group.running]

    outcomes = [outcome for group in groups for outcome in group.outcomes()]
    if not outcomes:
        raise dead_end()
    outcomes.sort(key=lambda outcome: (len(outcome.missing_phrases), -outcome.score))
    return outcomes[: space.options.num_return_sequences]


def _advance(
    groups: Sequence[Beams], step: int, answers: Sequence[Answer]
) -> tuple[list[int], list[int]]:
    """Extend each group by its answer, and return the next rows' parents and tokens."""
    parents: list[int] = []
    tokens: list[int] = []
    first_row = 0
    for group, answer in zip(groups, answers, strict=True):
        beams = group.computed
        if step in group.space.forced:  # such a token adds nothing to its beam's total
            answer = [(beams[row].total, row, token, lp) for _, row, token, lp in answer]
        else:
            answer = group.candidates(step, answer)
        candidates = group.spread(answer)
        if group.weighed is not None:
            group.weighed = candidates
        for row in group.advance(candidates, step + 1):
            parents.append(first_row + row)
        tokens += map(_token, group.computed)
        first_row += len(beams)
    return parents, tokens


def _shared(groups: Iterable[Beams], start: int) -> Sequence[Settled]:
    """Return the tokens from `start` on that all hypotheses that could still win begin with."""
    beams = []
    for group in groups:
        beams += [*group.computed, *(beam for _, beam in group.finished[:1])]
    sequences = [beam.tokens for beam in beams]
    end = shared_length(min(sequences), max(sequences))  # what these share, all share
    new = beams[0].lineage()[start:end] if end > start else []
    return [Settled(0, one.token, one.logprob) for one in new]
