"""Measure how bulk translation scales with cores: on this machine's, and on simulated ones.

The simulation runs all of the real Python. Its back end gives recorded answers, and waits for as
long as one core took for such a step. So it shows what Python allows, and not what memory does.
"""

import gc
import marshal
import multiprocessing
import secrets
import time
import warnings
from bisect import bisect_right
from collections import defaultdict
from itertools import accumulate

import numpy as np
from corpus import T5, Corpus, argument_parser

import shiftright
from shiftright.backends.cpu import machine
from shiftright.backends.cpu.selection import native_queries
from shiftright.decoding.queries import Best
from shiftright.engine.scheduler import Scheduler
from shiftright.model import Model
from shiftright.translation.decoding import Decode

SERIAL_SHARE = 0.06  # of a step's arithmetic, when several threads share it


class Forgetful:
    """A store that keeps nothing, so that a text is decoded each time it comes."""

    def get(self, text):
        return None

    def put(self, text, candidates):
        pass


class Tape:
    """Records a back end's answers and times. With `threads`, it plays them back."""

    def __init__(self, backend):
        self.backend, self.threads, self.is_playing = backend, 1, False
        self.searches, self.scores = defaultdict(list), {}
        self.times = {"encode": [], "decode": []}
        self.sources, self.paths = {}, {}  # by their last slot

    def __getattr__(self, name):
        return getattr(self.backend, name)

    def play(self, threads):
        """Fit each kind of call's time to its tokens."""
        self.costs = {kind: np.polyfit(*np.array(own).T, 1) for kind, own in self.times.items()}
        self.threads, self.is_playing = threads, True

    def lane(self, number, threads):
        return Lane(self, threads)

    def encode(self, batch):
        Lane(self, self.threads).encode(batch)

    def decode(self, batch, queries):
        return Lane(self, self.threads).decode(batch, queries)

    def encode_in_slices(self, batch, seconds):
        yield self.encode(batch)

    def decode_in_slices(self, batch, queries, seconds):
        yield
        return self.decode(batch, queries)


class Lane:
    def __init__(self, tape, threads):
        self.tape, self.threads = tape, threads

    def encode(self, batch):
        for start, end in zip(batch.offsets, batch.offsets[1:], strict=False):
            self.tape.sources[batch.slots[end - 1]] = tuple(batch.token_ids[start:end])
        self.compute("encode", batch)

    def decode(self, batch, queries):
        tape, answers, row = self.tape, [], 0
        if tape.is_playing:
            native_queries(queries)  # which a real back end has to do too
        real = self.compute("decode", batch, queries)
        for index, query in enumerate(queries):
            token, is_best = batch.output_rows[row], isinstance(query, Best)
            row += len(query.totals if is_best else query.tokens)
            if is_best and not real:
                if len(query.notes) == 1:
                    query.notes.append(iter(tape.searches[self.source(batch, token)]))
                answers.append(marshal.loads(next(query.notes[1])))
            elif is_best:
                steps = tape.searches[self.source(batch, token)]
                if batch.positions[token] == len(steps):  # or else its text has come before
                    steps.append(marshal.dumps(real[index]))
            elif real:
                tape.scores.update(zip(self.paths(batch, token, query), real[index], strict=True))
            else:
                answers.append([tape.scores[path] for path in self.paths(batch, token, query)])
        return real or answers

    def source(self, batch, token):
        return self.tape.sources[batch.memory_slots[bisect_right(batch.offsets, token) - 1]]

    def paths(self, batch, token, query):
        """Return a hash for each label, of its source and of all labels up to it."""
        previous = batch.previous_slots[bisect_right(batch.offsets, token) - 1]
        first = self.tape.paths.get(previous) or self.source(batch, token)
        paths = list(accumulate(query.tokens, lambda *both: hash(both), initial=first))[1:]
        self.tape.paths[batch.slots[token + len(paths) - 1]] = paths[-1]
        return paths

    def compute(self, kind, batch, *queries):
        tape, tokens = self.tape, len(batch.token_ids)
        if tape.is_playing:
            per_token, fixed = tape.costs[kind].tolist()
            share = SERIAL_SHARE + (1 - SERIAL_SHARE) / self.threads
            return time.sleep(max(per_token * tokens + fixed, 0) * share)
        began = time.perf_counter()
        result = getattr(tape.backend, kind)(batch, *queries)
        tape.times[kind].append((tokens, time.perf_counter() - began))
        return result


def rate(model, lines) -> float:
    """Return rows per second."""
    warnings.simplefilter("ignore")
    translator = model.translator("en", "de", cache_salt=secrets.token_hex())
    scheduler = model._resources.scheduler
    began, rows = time.perf_counter(), scheduler.usage.decoded_rows
    list(translator.storing_in(Forgetful()).translate((line, "") for line in lines))
    return (scheduler.usage.decoded_rows - rows) / (time.perf_counter() - began)


def in_a_process(name, lines, barrier) -> float:
    model = shiftright.load(name, precision="int8", threads=1)
    rate(model, lines[:20])
    barrier.wait()
    return rate(model, lines)


def real(name, lines, rounds) -> None:
    cores = machine.default_threads()
    one, many = (shiftright.load(name, precision="int8", threads=n) for n in (1, cores))
    context, ratios = multiprocessing.get_context("spawn"), []
    with context.Manager() as manager, context.Pool(cores) as pool:
        for _ in range(rounds):
            barrier = manager.Barrier(cores)
            shares = [(name, lines[first::cores], barrier) for first in range(cores)]
            processes = sum(pool.starmap(in_a_process, shares, chunksize=1))
            ratios.append(np.array([rate(many, lines), processes]) / rate(one, lines))
    lanes, processes = np.median(ratios, axis=0)
    print(f"{cores} cores over one: {lanes:.2f} in lanes, {processes:.2f} in separate processes")


def simulated(name, lines, counts) -> None:
    gc.set_threshold(50_000)  # as the command does
    # The text is repeated for more cores, so equal sentences must not share a decode.
    Decode.__eq__, Decode.__hash__ = object.__eq__, object.__hash__
    loaded = shiftright.load(name, precision="int8", threads=1)
    tape = Tape(loaded._backend)

    def model():
        return Model(loaded._checkpoint, loaded.tokenizer, tape, Scheduler(tape), None)

    rate(model(), lines)
    tape.play(1)
    alone = rate(model(), lines)
    for cores in counts:
        tape.play(cores)
        print(f"{cores} simulated cores over one: {rate(model(), lines * cores) / alone:.1f}")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("measure", choices=["real", "simulated"])
    parser.add_argument("--model", default=T5)
    parser.add_argument("--rounds", type=int, default=3, help="of the real one; the median counts")
    parser.add_argument("--cores", type=int, nargs="+", default=[4, 8, 16], help="to simulate")
    arguments = parser.parse_args()
    lines = Corpus.read(arguments.data).english
    if arguments.measure == "real":
        real(arguments.model, lines, arguments.rounds)
    else:
        simulated(arguments.model, lines, arguments.cores)


if __name__ == "__main__":
    main()
