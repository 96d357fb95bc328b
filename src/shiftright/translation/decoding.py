"""Stage 3: runs the model for many sentences at a time.

The work on one sentence is a Python generator that never sees the model. It yields what it wants
decoded or scored, and is sent the answers. So one sentence's retries share the engine's steps
with other sentences' first attempts.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from collections.abc import Generator as Coroutine
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from shiftright.engine.jobs import Generation
from shiftright.generation.request import Request
from shiftright.results import Result
from shiftright.translation.candidates import Candidate, Ending, Store

_ROWS_IN_THE_ENGINE = 256  # keeps the batch full; with more, a retry would queue for longer
_READ_AHEAD = 4096  # sentences; the most that wait for an earlier one's retries
_LABEL = "A sentence"


class Decode(NamedTuple):
    text: str
    prefix: str | None = None  # in place of the options' target_prefix
    reads_on: bool = False  # past the line break at which a chat model is stopped at first

    @property
    def is_plain(self) -> bool:
        """Only then does its text alone say what comes out."""
        return self.prefix is None and not self.reads_on


class Rescore(NamedTuple):
    text: str
    token_ids: Sequence[int]


NewJob = Callable[[Request, str, str], Generation]  # for a text and its label
T = TypeVar("T")
Work = Coroutine[Sequence[Decode | Rescore], Sequence[Any], T]


def _may_comment(request: Request) -> bool:
    """A chat model may go on after its translation, unless a grammar says where that ends."""
    return bool(request.task.suffix) and not (request.options.regex or request.options.json_schema)


def plain_job(request: Request, text: str, label: str) -> Generation:
    return request.generation(text, label)


def decode(texts: Iterable[str], prefix: str | None = None) -> Work[Sequence[Sequence[Candidate]]]:
    """The candidates for each text, best first."""
    return (yield [Decode(text, prefix) for text in texts])


def score(texts: Iterable[str], candidate: Candidate) -> Work[Sequence[Sequence[float]]]:
    """The log-probabilities that the candidate's tokens would have had after each text."""
    return (yield [Rescore(text, candidate.token_ids) for text in texts])


def run(
    request: Request, store: Store, works: Iterable[Work[T]], new_job: NewJob = plain_job
) -> Iterator[T]:
    """The result of each work, in order. It reads a bounded way ahead."""
    desk, unread = _Desk(request, store, new_job), iter(works)
    unreported: deque[_Progress] = deque()
    waiting: list[_Progress] = []
    most_waiting = max(_ROWS_IN_THE_ENGINE // request.options.num_beams, 4)
    try:
        while True:
            has_room = len(waiting) < most_waiting and len(unreported) < _READ_AHEAD
            if unreported and not unreported[0].tickets:
                yield unreported.popleft().result
                continue
            if has_room and (work := next(unread, None)):
                unreported.append(progress := _Progress(work))
                ready = [progress]
            elif waiting:
                ready, waiting = _wait_for_some(request, waiting)
            else:
                return
            for progress in ready:
                progress.advance(desk)
            waiting += [progress for progress in ready if progress.tickets]
    finally:
        desk.cancel()


def _wait_for_some(
    request: Request, waiting: list["_Progress"]
) -> tuple[list["_Progress"], list["_Progress"]]:
    """Those that have all their answers by then, and the rest.

    A step empties the processor's caches, so sentences are far cheaper to check in a group.
    """
    jobs, enough = [progress.open_job() for progress in waiting], math.ceil(len(waiting) / 4)
    for job in jobs if None not in jobs else ():
        request.wait(job, until=lambda: sum(one.done for one in jobs) >= enough)
        if not job.is_over:
            break
    ready = [progress for progress in waiting if progress.open_job() is None]
    return ready, [progress for progress in waiting if progress not in ready]


@dataclass(eq=False)
class _Ticket:
    need: Decode | Rescore
    job: Any = None
    answer: Any = None


class _Desk:
    """Hands one call's needs to the engine, each for a ticket. Equal texts share one."""

    def __init__(self, request: Request, store: Store, new_job: NewJob) -> None:
        self._request = request
        self._store = store
        self._new_job = new_job
        self._decoding: dict[Decode, _Ticket] = {}
        self._scoring: set[_Ticket] = set()

    def submit(self, need: Decode | Rescore) -> _Ticket:
        request = self._request
        if isinstance(need, Rescore):
            ticket = _Ticket(need, request.scoring(need.text, list(need.token_ids), _LABEL))
            self._scoring.add(ticket)
            request.submit(ticket.job)
            return ticket
        if need.is_plain and (candidates := self._store.get(need.text)):
            return _Ticket(need, answer=candidates)
        if need.prefix is not None:
            request = request.with_options(target_prefix=need.prefix)
        if _may_comment(request) and not need.reads_on:
            request = request.with_options(stop=(*request.options.stop, "\n"))
        if need not in self._decoding:
            self._decoding[need] = _Ticket(need, self._new_job(request, need.text, _LABEL))
            request.submit(self._decoding[need].job)
        return self._decoding[need]

    def collect(self, ticket: _Ticket) -> Any:
        need = ticket.need
        if ticket.answer is None and isinstance(need, Rescore):
            self._request.wait(ticket.job)
            ticket.answer = ticket.job.logprobs
            self._scoring.remove(ticket)
        elif ticket.answer is None and isinstance(need, Decode):
            best = self._request.result(ticket.job)
            ticket.answer = [self._candidate(result) for result in (best, *best.alternatives)]
            del self._decoding[need]
            if need.is_plain:
                self._store.put(need.text, ticket.answer)
        return ticket.answer

    def cancel(self) -> None:
        for ticket in *self._decoding.values(), *self._scoring:
            self._request.cancel(ticket.job)

    def _candidate(self, result: Result) -> Candidate:
        forced = 0 if self._request.options.forced_bos_token_id is None else 1
        text, logprobs = " ".join(result.text.split()), result.logprobs[forced:]
        return Candidate(
            text, result.token_ids, logprobs, self._ending(result), result.missing_words
        )

    def _ending(self, result: Result) -> Ending:
        options, last = self._request.options, result.token_ids[-1:]
        if result.finish_reason == "length":
            return "limit"
        may_comment = _may_comment(self._request)
        if not (options.stop or may_comment) or last[0] in options.eos_token_id:
            return "end token"
        is_line_end = "\n" in self._request.tokenizer.decode(last)
        return "line break" if may_comment and is_line_end else "stop string"


@dataclass(eq=False)
class _Progress:
    work: Work[Any]
    tickets: list[_Ticket] = field(default_factory=list)  # what it waits for; none once it is done
    result: Any = None

    def open_job(self) -> Any:
        jobs = (ticket.job for ticket in self.tickets if ticket.answer is None)
        return next((job for job in jobs if not job.is_over), None)

    def advance(self, desk: _Desk) -> None:
        """Up to its next need that has no answer yet."""
        try:
            answers = [desk.collect(ticket) for ticket in self.tickets]
            needs = self.work.send(answers) if self.tickets else next(self.work)
            while True:
                self.tickets = [desk.submit(need) for need in needs]
                if any(ticket.answer is None for ticket in self.tickets):
                    return
                needs = self.work.send([ticket.answer for ticket in self.tickets])
        except StopIteration as end:
            self.tickets, self.result = [], end.value
