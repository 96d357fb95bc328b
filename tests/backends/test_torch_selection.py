"""The PyTorch back end's selection against its definition, and its cache against a link walk."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode
from torch_devices import DEVICES

from shiftright.backends.torch.cache import Cache
from shiftright.backends.torch.selection import score_dtype, select
from shiftright.decoding.answers import answer
from shiftright.decoding.queries import (
    Best,
    Draw,
    Everything,
    Given,
    RowProcessors,
    WithLikeliest,
    row_count,
)
from shiftright.transformer.ops import NO_SLOT, Batch

# float32 on the CPU stands in for mps.
on_each_device = pytest.mark.parametrize(
    ("device", "dtype"),
    [("cpu", torch.float32), *((name, score_dtype(torch.device(name))) for name in DEVICES)],
    ids=str,
)
seeds = st.integers(0, 2**32)


class Calls(TorchFunctionMode):
    """Counts PyTorch's calls by name, and the numbers that go to the host."""

    def __init__(self):
        super().__init__()
        self.names, self.copied = Counter(), 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.names[function.__name__] += 1
        if function.__name__ in ("cpu", "tolist", "item"):
            self.copied += args[0].numel()
        return function(*args, **kwargs or {})


def some_processors(random, vocabulary):
    def tokens():  # some recur
        return random.integers(vocabulary, size=random.choice([0, 2, vocabulary])).tolist()

    banned = range(vocabulary) if random.random() < 0.1 else tokens()
    biases = [(token, random.normal(0, 2)) for token in tokens()]
    processors = RowProcessors(banned, tokens(), random.choice([0.6, 1.0, 1.7]), biases)
    if random.random() < 0.3:
        first, stop, pooled_from = random.integers(vocabulary, size=3).tolist()
        return processors._replace(banned_ranges=[(first, stop)], pooled_from=pooled_from)
    if random.random() < 0.3:
        return processors._replace(allowed=random.bytes(vocabulary // 8 + 1))
    return processors


def some_query(random, vocabulary):
    rows = int(random.integers(1, 5))
    processors = [some_processors(random, vocabulary) for _ in range(rows)]
    match random.integers(7):
        case 6:
            inner = some_query(random, vocabulary)
            return inner if isinstance(inner, WithLikeliest) else WithLikeliest(inner, rows)
        case 0:
            return Given(random.integers(vocabulary, size=rows).tolist())
        case 1:
            return Everything(np.empty((rows, vocabulary), np.float32))
        case 2 | 3:
            totals = np.where(random.random(rows) < 0.1, -np.inf, random.normal(size=rows))
            limit, renormalize = int(random.choice([1, 3, 12])), random.random() < 0.5
            return Best(limit, totals.tolist(), processors * random.integers(2), renormalize)
    return Draw(
        float(random.choice([0, 1e-300, 0.3, 1, 1, 2])),
        int(random.choice([0, 0, 1, 3, 50, 2**31 - 1])),
        float(random.choice([1, 1, 1e-9, 0.45, 0.93])),
        random.random(),
        processors[0] if random.random() < 0.5 else RowProcessors(),
        float(random.choice([0, 0, 0.1, 1])),
        float(random.choice([1, 1, 0.23, 0.91])),
        float(random.choice([0, 0, 0.07, 0.9])),
    )


def some_logits(random, rows, vocabulary):
    logits = random.normal(0, 2, (rows, vocabulary)).astype(np.float32)
    if random.random() < 0.5:
        logits = logits.round()  # many ties
    logits[random.random(logits.shape) < 0.1] = -np.inf
    if random.random() < 0.1:
        logits[random.integers(rows), random.integers(vocabulary)] = random.choice([np.nan, np.inf])
    return logits


def assert_matches_definition(queries, parts, device, dtype):
    logits = torch.tensor(np.concatenate(parts), device=device)
    answers = select(logits, queries, dtype)
    np.testing.assert_array_equal(logits.cpu(), np.concatenate(parts))
    for query, part, found in zip(queries, parts, answers, strict=True):
        if isinstance(query, Everything):
            np.testing.assert_array_equal(query.out, part)
        expected = answer(query, part)
        assert [candidate[1:3] for candidate in found] == [candidate[1:3] for candidate in expected]
        np.testing.assert_allclose(found, expected, atol=2e-5)


@on_each_device
@settings(max_examples=200)
@given(st.sampled_from([1, 2, 7, 33, 300]), st.integers(1, 10), seeds)
def test_a_step_of_mixed_queries(device, dtype, vocabulary, count, seed):
    random = np.random.default_rng(seed)
    queries = [some_query(random, vocabulary) for _ in range(count)]
    parts = [some_logits(random, row_count(query), vocabulary) for query in queries]
    assert_matches_definition(queries, parts, device, dtype)


@on_each_device
@given(st.integers(1, 4), st.integers(1, 200), seeds)
def test_the_lower_row_then_id_wins_a_tie(device, dtype, rows, limit, seed):
    logits = np.random.default_rng(seed).integers(3, size=40).astype(np.float32)
    queries = [Best(limit, [-1.0] * rows), Best(2, [0.0])]
    assert_matches_definition(queries, [np.tile(logits, (rows, 1)), logits[None]], device, dtype)


@on_each_device
@pytest.mark.parametrize("uniform", [0.0, 1 - 1e-12])
@pytest.mark.parametrize(("temperature", "top_p"), [(1.0, 1.0), (1.0, 0.85), (1e300, 1.0)])
def test_the_ends_of_a_draw_are_allowed_tokens(device, dtype, uniform, temperature, top_p):
    logits = np.log(np.float32([[0.5, 0.4, 0.3, 0.15, 0.1, 0.05, 0.5]]))
    query = Draw(temperature, 0, top_p, uniform, RowProcessors(banned=[0, 6]))
    assert_matches_definition([query], [logits], device, dtype)


def test_a_step_may_ask_nothing():
    assert select(torch.empty(0, 5), [], torch.float64) == []


def test_calls_do_not_grow_with_the_queries_and_rows_stay_on_the_device():
    edits = RowProcessors([1], [2], 1.5, [(3, 1.0)])
    queries = [
        Best(4, [0.0, -1.0], [edits] * 2, True),
        Draw(0.0, 0, 1.0, 0.0, edits),
        Draw(0.7, 5, 0.9, 0.5, edits, 0.1),
        Given([4]),
    ]
    names = []
    for copies in 1, 8:
        logits = torch.randn(5 * copies, 1000, generator=torch.Generator().manual_seed(0))
        with Calls() as calls:
            select(logits, queries * copies, torch.float64)
        assert 0 < calls.copied <= 30 * copies
        names.append(calls.names)
    assert names[0] == names[1]


def empty_cache(device="cpu"):
    stack = SimpleNamespace(layers=1, attention=SimpleNamespace(key_heads=1, head_size=1))
    return Cache(stack, torch.device(device), torch.float32)


def walk(links, slot):
    slots = []
    while slot != NO_SLOT:
        slots.append(slot)
        slot = links[slot]
    return slots


@pytest.mark.parametrize("device", DEVICES)
@given(seeds)
def test_trace_matches_a_walk_of_the_links(device, seed):
    """Sequences branch from any live slot, even of the same batch. All other slots are reused."""
    random, cache = np.random.default_rng(seed), empty_cache(device)
    links, ends = {}, []
    for step in range(12):
        live = sorted({slot for end in ends for slot in walk(links, end)})
        free = random.permutation(np.setdiff1d(np.arange(len(live) + 80 + step), live)).tolist()
        slots, positions, offsets, previous_slots = [], [], [0], []
        for length in random.choice([1, 1, 2, 5, 20], random.integers(1, 5)):
            last = int(random.choice([NO_SLOT, *ends, *random.permutation(live + slots)[:2]]))
            previous_slots.append(last)
            for _ in range(length):
                positions.append(len(walk(links, last)))
                slots.append(free.pop())
                links[slots[-1]], last = last, slots[-1]
            offsets.append(len(slots))
            ends.append(last)
        cache.link(Batch([0] * len(slots), positions, slots, offsets, previous_slots, [], []))

        paths = [walk(links, end) for end in ends]
        longest = max(map(len, paths))
        found, at = cache.trace(np.array(ends))
        assert found.tolist() == [path + path[-1:] * (longest - len(path)) for path in paths]
        assert at.tolist() == [[len(path) - 1 - i for i in range(longest)] for path in paths]
        # Some sequences finish, and some drop their last tokens as a rejected draft does.
        ends = [random.choice(path[:3]) for path in paths if random.random() < 0.7]


def test_trace_takes_few_calls_for_a_long_sequence():
    cache, slots = empty_cache(), list(range(4096))
    cache.link(Batch(slots, slots, slots, [0, 4096], [NO_SLOT], [], []))
    with Calls() as calls:
        found, _ = cache.trace(np.array([4095]))
    assert found.tolist() == [slots[::-1]]
    assert calls.names.total() < 100
