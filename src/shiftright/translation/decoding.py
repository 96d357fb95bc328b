"""Stage 3: runs the model for many sentences at a time.

The work on one sentence is a Python generator that never sees the model. It yields what it wants
decoded or scored, and is sent the answers. So one sentence's retries share the engine's steps
with other sentences' first attempts.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from collections.abc import Generator as Coroutine
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from shiftright.engine.jobs import Generation
from shiftright.generation.request import Request
from shiftright.results import Result
from shiftright.translation.candidates import Candidate, CandidateCache, EndReason

_READ_AHEAD = 4096  # sentences; the most that wait for an earlier one's retries
_READ_AT_ONCE = 256
_CHECKED_AT_ONCE = 16  # sentences; meanwhile no lane gets a new step
_LABEL = "A sentence"


class ChatContext(NamedTuple):
    """What a chat model reads besides a text: a remark, and the sentence before, translated."""

    hint: str = ""
    source: str = ""
    translation: str = ""


class Decode(NamedTuple):
    """A need for a text's candidates."""

    text: str
    prefix: str | None = None  # in place of the options' target_prefix
    past_line_break: bool = False  # a chat model is stopped at its first one, unless this is set
    is_retry: bool = False  # a hard sentence needs all of its beams, so they are not merged
    context: ChatContext = ChatContext()

    @property
    def key(self) -> str | None:
        """Its key in the cache, or None if it is not cached. No sentence has a line break."""
        is_plain = self.prefix is None and not self.past_line_break
        lines = [self.text, *self.context] if any(self.context) else [self.text]
        return "\n" * self.is_retry + "\n".join(lines) if is_plain else None


class Rescore(NamedTuple):
    """A need for the log-probabilities of given tokens after a text."""

    text: str
    token_ids: Sequence[int]
    context: ChatContext = ChatContext()


NewJob = Callable[[Request, str, str], Generation]  # for a text and its label
T = TypeVar("T")
Work = Coroutine[Sequence[Decode | Rescore], Sequence[Any], T]


def _may_comment(request: Request) -> bool:
    """Return whether the model may write on after its translation.

    A chat model may go on after its translation, unless a grammar says where that ends.
    """
    return bool(request.task.suffix) and not (request.options.regex or request.options.json_schema)


def plain_job(request: Request, text: str, label: str) -> Generation:
    return request.generation(text, label)


def score(texts: Iterable[str], candidate: Candidate) -> Work[Sequence[Sequence[float]]]:
    """Return the log-probabilities of the candidate's tokens after each of the texts."""
    return (yield [Rescore(text, candidate.token_ids) for text in texts])


def run(
    request: Request,
    store: CandidateCache,
    works: Iterable[tuple[int, Work[T]]],
    new_job: NewJob = plain_job,
) -> Iterator[T]:
    """Yield the result of each work, in order. Each comes with the length of its text."""
    batcher = _Batcher(request, store, new_job)
    most_waiting = max(request.rows_at_once // request.options.num_beams, 4)
    backlog = _Backlog(works, most_waiting)
    waiting: list[_RunningWork] = []
    try:
        while True:
            if backlog.unreported and backlog.unreported[0].is_done:
                yield backlog.unreported.popleft().result
                continue
            if len(waiting) < most_waiting and (running := backlog.next_to_start()):
                ready = [running]
            elif waiting:
                backlog.look_ahead()
                ready, waiting = _wait_for_some(request, waiting)
            elif backlog.error:
                raise backlog.error
            else:
                return
            for running in ready:
                running.advance(batcher)
            waiting += [running for running in ready if not running.is_done]
    finally:
        batcher.cancel()


class _Backlog:
    """The works that have been read and not yet reported.

    They start in order, so that results keep coming. But the last ones start longest first, so that
    no long sentence and its retries are left to run in steps of their own.
    """

    def __init__(self, works: Iterable[tuple[int, Work[Any]]], most_waiting: int) -> None:
        self.unreported: deque[_RunningWork] = deque()
        self.error: Exception | None = None  # from reading; it comes after the earlier results
        self._unstarted: deque[_RunningWork] = deque()
        self._unread: Iterator[tuple[int, Work[Any]]] | None = iter(works)
        self._most_unreported = max(_READ_AHEAD, 16 * most_waiting)
        self._most_unstarted = 4 * most_waiting  # half of them may be the ends of passages

    def next_to_start(self) -> "_RunningWork | None":
        if not self._unstarted:
            self._read(1)
        return self._unstarted.popleft() if self._unstarted else None

    def look_ahead(self) -> None:
        self._read(min(self._most_unstarted - len(self._unstarted), _READ_AT_ONCE))

    def _read(self, count: int) -> None:
        count = min(count, self._most_unreported - len(self.unreported))
        if self._unread is None or count <= 0:
            return
        read = []
        try:
            for length, work in islice(self._unread, count):
                read.append(_RunningWork(work, length))
        except Exception as error:
            self.error = error
        self.unreported += read
        self._unstarted += read
        if len(read) < count:
            self._unread = None
            self._unstarted = deque(sorted(self._unstarted, key=lambda one: -one.length))


def _wait_for_some(
    request: Request, waiting: list["_RunningWork"]
) -> tuple[list["_RunningWork"], list["_RunningWork"]]:
    """Return those whose job is done by then, and the rest.

    A step empties the processor's caches, so sentences are far cheaper to check in a group.
    """
    enough = request.finished_jobs + min(math.ceil(len(waiting) / 4), _CHECKED_AT_ONCE)
    for running in waiting:
        request.wait(running.job, until=lambda: request.finished_jobs >= enough)
        if not running.job.done:
            break
    ready, rest = list[_RunningWork](), list[_RunningWork]()
    for running in waiting:
        (ready if running.job.done else rest).append(running)
    return ready, rest


@dataclass(eq=False)
class _Future:
    need: Decode | Rescore
    job: Any = None
    answer: Any = None


class _Batcher:
    """Submits one call's needs to the engine, and returns futures. Equal texts share one."""

    def __init__(self, request: Request, store: CandidateCache, new_job: NewJob) -> None:
        self._request = request
        self._store = store
        self._new_job = new_job
        self._decoding: dict[Decode, _Future] = {}
        self._scoring: set[_Future] = set()

    def submit(self, need: Decode | Rescore) -> _Future:
        request = self._request
        if any(context := need.context):
            task = request.task.with_hint(context.hint).after(context.source, context.translation)
            request = replace(request, task=task)
        if isinstance(need, Rescore):
            future = _Future(need, request.scoring(need.text, list(need.token_ids), _LABEL))
            self._scoring.add(future)
            request.submit(future.job)
            return future
        if not request.merges_beams:
            need = need._replace(is_retry=False)
        if need.key and (candidates := self._store.get(need.key)):
            return _Future(need, answer=candidates)
        if need.is_retry:
            request = request.with_options(merge_beams=False)
        if need.prefix is not None:
            request = request.with_options(target_prefix=need.prefix)
        if _may_comment(request) and not need.past_line_break:
            request = request.with_options(stop=(*request.options.stop, "\n"))
        if need not in self._decoding:
            self._decoding[need] = _Future(need, self._new_job(request, need.text, _LABEL))
            request.submit(self._decoding[need].job)
        return self._decoding[need]

    def collect(self, future: _Future) -> Any:
        need = future.need
        if future.answer is None and isinstance(need, Rescore):
            self._request.wait(future.job)
            future.answer = future.job.logprobs
            self._scoring.remove(future)
        elif future.answer is None and isinstance(need, Decode):
            best = self._request.result(future.job)
            future.answer = [self._candidate(result) for result in (best, *best.alternatives)]
            del self._decoding[need]
            if need.key:
                self._store.put(need.key, future.answer)
        return future.answer

    def cancel(self) -> None:
        for future in *self._decoding.values(), *self._scoring:
            self._request.cancel(future.job)

    def _candidate(self, result: Result) -> Candidate:
        forced = 0 if self._request.options.forced_bos_token_id is None else 1
        text, logprobs = " ".join(result.text.split()), result.logprobs[forced:]
        return Candidate(
            text, result.token_ids, logprobs, self._ending(result), result.missing_words
        )

    def _ending(self, result: Result) -> EndReason:
        options, last = self._request.options, result.token_ids[-1:]
        if result.finish_reason == "length":
            return "limit"
        may_comment = _may_comment(self._request)
        if not (options.stop or may_comment) or last[0] in options.eos_token_id:
            return "end token"
        is_line_end = "\n" in self._request.tokenizer.decode(last)
        return "line break" if may_comment and is_line_end else "stop string"


@dataclass(eq=False)
class _RunningWork:
    work: Work[Any]
    length: int
    futures: list[_Future] | None = None  # what it waits for, once it has started
    job: Any = None  # one of theirs that is not done
    is_done: bool = False
    result: Any = None

    def advance(self, batcher: _Batcher) -> None:
        """Run the work until it ends, or needs an answer that is not ready."""
        try:
            needs = next(self.work) if self.futures is None else None
            while True:
                if needs is not None:
                    self.futures = [batcher.submit(need) for need in needs]
                futures = self.futures or ()
                jobs = (future.job for future in futures if future.answer is None)
                self.job = next((job for job in jobs if not job.done), None)
                if self.job:
                    return
                needs = self.work.send([batcher.collect(future) for future in futures])
        except StopIteration as end:
            self.is_done, self.result = True, end.value
