"""Speculative decoding: which tokens a sequence guesses, by lookup or with a draft model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from shiftright.decoding.drafting import Accuracy, Guess, PromptLookup, worth_checking
from shiftright.decoding.queries import Draw, Query, RowProcessors, WithLikeliest
from shiftright.engine.draft_model import DraftContext, DraftModel
from shiftright.engine.guess_ledger import GuessLedger
from shiftright.engine.kv_cache import PagePool

Lookahead = Callable[[Sequence[int]], list[Query]]

_TOKENS_READ_PER_TOKEN_WRITTEN = 64  # the draft reads a prompt once the output proves not short
_ROWS_TO_LOOK_AHEAD = 4  # a costly row may be followed by cheap ones
_MIN_RETURN_WITHOUT_CREDIT = 2  # without credit, a lookup must promise so many times its cost
_NO_PROCESSORS = RowProcessors()


class Drafting(NamedTuple):
    """What guessing costs in one step."""

    costs: Sequence[float]  # the time that 0, 1, 2... guesses add, as a share of a token's
    ledger: GuessLedger | None = None  # if the sequence runs alone
    model: DraftModel | None = None


class _PendingStep(NamedTuple):
    """A step whose tokens and time are not in the ledger yet."""

    drafting: Drafting
    length: int  # of the sequence before it
    guesses: int
    is_looked_up: bool


class Draft(NamedTuple):
    """A step's guesses, each with the query that follows it."""

    run: list[tuple[Guess, Query]]  # each follows the one before
    others: list[tuple[Guess, Query]]  # second choices for some of those, which nothing follows


class Guesser:
    """Guesses one sequence's next tokens, where that is likely to save more than it costs."""

    def __init__(self, tokens: Sequence[int], pool: PagePool | None) -> None:
        self._tokens = list(tokens)
        self._pool = pool
        self._lookup = PromptLookup(tokens)
        self._context: DraftContext | None = None
        self._written = 1
        self._accuracy = Accuracy(0.7)  # of the draft model
        self._calibration = Accuracy(1.0)  # its right guesses, over the sum of its probabilities
        self._unchecked: list[tuple[int, float]] = []  # its guesses, with their probabilities
        self._pending_step: _PendingStep | None = None

    @property
    def cache_bytes(self) -> int:
        return self._context.cache_bytes if self._context else 0

    def append(self, token: int) -> None:
        self._tokens.append(token)
        self._lookup.append(token)
        self._written += 1
        if self._unchecked:
            guess, probability = self._unchecked.pop(0)
            self._accuracy.add(guess == token)
            self._calibration.add(guess == token, probability)
            if guess != token:
                self._unchecked.clear()
        else:
            self._accuracy.forget()  # or a bad patch would end the drafts for good
            self._calibration.forget()

    def guess(self, drafting: Drafting, query: Query, lookahead: Lookahead) -> Draft | None:
        """Return what to check in this step. `query` asks for the first token that is guessed."""
        self._record_pending_step()
        costs, ledger, model = drafting
        if ledger and self._written == 1:
            ledger.begin_text()
        credit = ledger.credit if ledger else 1
        rate = model.rate if model else 1
        looked_up = self._lookup.guesses(len(costs) - 1)
        guesses, gain = worth_checking(
            looked_up, costs, rate if credit > 0 else _MIN_RETURN_WITHOUT_CREDIT
        )
        drafted = []
        if model is None:
            self.release()  # so only a sequence that runs alone holds the draft's pages
        elif credit > 0 and (gain <= rate - 1 or len(guesses) < 2):  # what the draft model gains
            drafted = self._draft(model, costs, credit, query, lookahead)
        is_looked_up = bool(guesses and not drafted)
        if drafted:
            guesses = worth_checking(drafted, costs, rate)[0]
        self._pending_step = _PendingStep(drafting, len(self._tokens), len(guesses), is_looked_up)
        return _with_queries(guesses, lookahead) if guesses else None

    def release(self) -> None:
        self._record_pending_step()
        if self._context:
            self._context.release()
            self._context = None

    def _record_pending_step(self) -> None:
        step, self._pending_step = self._pending_step, None
        if step is None or step.drafting.ledger is None:
            return
        (costs, _, model), ledger = step.drafting, step.drafting.ledger
        tokens, time = max(len(self._tokens) - step.length, 1), 1 + costs[step.guesses]
        if model:
            time += model.pop_elapsed(ledger.plain_seconds)
            if not step.is_looked_up:
                model.note_step(tokens, time)
        ledger.record_step(tokens, time)

    def _draft(
        self,
        model: DraftModel,
        costs: Sequence[float],
        credit: float,
        query: Query,
        lookahead: Lookahead,
    ) -> list[Guess]:
        def is_worth_another(reach: float, count: int) -> bool:
            later = enumerate(costs[count + 1 : count + 1 + _ROWS_TO_LOOK_AHEAD], 1)
            row = min(((cost - costs[count]) / rows for rows, cost in later), default=1)
            return reach * self._accuracy.chance > model.rate * (model.cost + row)

        self._unchecked = []
        if not is_worth_another(1, 0) or self._pool is None:
            return []
        context = self._context = self._context or DraftContext(model, self._pool)
        unread = context.unread(self._tokens, len(costs), credit)
        if not 0 < len(unread) <= self._written * _TOKENS_READ_PER_TOKEN_WRITTEN:
            return []

        # Under a grammar or a ban, the draft is held to it too. Its token ids must then all exist.
        processors = _processors(query) if model.has_same_head else None
        choices = context.read(unread, len(self._tokens), processors)
        guesses: list[Guess] = []
        run: list[int] = []
        reach = 1.0  # the chance that the run is right
        # A second choice that is right must be computed again, which takes some of its gain.
        kept = max(1 - model.rate * (costs[-1] - costs[0]) / len(costs), 0)
        while choices:
            (best, probability), *others = choices
            scale = reach * self._calibration.chance
            reach = min(scale * probability, reach)
            guesses.append(Guess(len(run), best, reach))
            guesses += [Guess(len(run), token, min(scale * p, reach) * kept) for token, p in others]
            self._unchecked.append(choices[0])
            run.append(best)
            if not is_worth_another(reach, len(run)):
                break
            if processors:
                if len(queries := lookahead(run)) < len(run):
                    break
                processors = _processors(queries[-1])
            choices = context.follow(run[-1], processors)
        return guesses


def _with_queries(guesses: Sequence[Guess], lookahead: Lookahead) -> Draft | None:
    """Pair guesses, likeliest first, with queries. Drop those past the length limit or grammar."""
    run: list[Guess] = []
    others: list[Guess] = []
    for guess in guesses:
        (run if guess.depth == len(run) else others).append(guess)
    tokens = [guess.token for guess in run]
    draft = Draft(list(zip(run, lookahead(tokens), strict=False)), [])
    for guess in others:
        if guess.depth < len(draft.run):
            queries = lookahead([*tokens[: guess.depth], guess.token])
            draft.others.extend((guess, query) for query in queries[guess.depth :])
    return draft if draft.run else None


def _processors(query: Query) -> RowProcessors | None:
    query = query.query if isinstance(query, WithLikeliest) else query
    return (
        query.processors if isinstance(query, Draw) and query.processors != _NO_PROCESSORS else None
    )
