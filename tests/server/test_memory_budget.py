"""The budget's order, and that work stays within its share and ends when its client leaves."""

import random
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from serving import HAUS, HOUSE, T5, eventually, metric, running, unanswered

from shiftright import ShiftrightError
from shiftright.documents.formats import parse
from shiftright.documents.formats.document import FormatContext
from shiftright.engine.callers import Caller
from shiftright.server.resources.limits import Limits
from shiftright.server.resources.memory import MemoryBudget
from shiftright.server.resources.memory_costs import document_bytes

TABLE_HEAD, ROW = "| a | b | c | d | e |\n|-|-|-|-|-|\n", "| a | b | c | d | e |\n"
# Each has a start, a piece that is repeated, with its number for #, and an end.
WORST_SHAPES = [
    ("markdown", TABLE_HEAD, "|a|b|c|d|e|\n", ""),
    ("markdown", "", "- a\n", ""),
    ("markdown", "", "*a* ", ""),
    ("markdown", "", "a***", ""),
    ("text", "", "\n", ""),
    ("html", "", "<p>a", ""),
    ("html", "", "<b>a</b>", ""),
    ("json", '{"a":[', "1,", '"a"]}'),
    ("yaml", "k: [", "a,", "a]"),
    ("srt", "1\n00:00:01,000 --> 00:00:02,000\n", "-a\n", ""),
    ("po", "", 'msgid "a#"\nmsgstr ""\n', ""),
    ("android", '<resources><array name="a">', "<item>a</item>", "</array></resources>"),
]


class Client(Caller):
    """Asks for memory on a thread of its own. It is made once it has that, or waits for it."""

    def __init__(self, budget, size):
        super().__init__()
        self.is_served, self._budget = False, budget
        self.worker = threading.Thread(target=self._ask, args=[size], daemon=True)
        self.worker.start()
        eventually(lambda: self in budget._shares and budget.reserved >= 0)

    def _ask(self, size):
        with self.acting():
            try:
                self._budget.reserve(size)
                self.is_served = True
            except ShiftrightError:
                self._budget.release(self)


def test_large_requests_take_turns_and_small_ones_pass_them():
    budget = MemoryBudget(1000)
    first, second, third, small = (Client(budget, size) for size in (600, 600, 5000, 50))
    assert budget.reserved == 650
    budget.release(first)
    second.worker.join()
    assert (budget.reserved, third.is_served) == (650, False)
    budget.release(second)
    third.worker.join()
    assert (budget.reserved, small.is_served) == (800, True)  # none gets over three quarters


def test_those_that_pass_cannot_starve_a_large_request():
    budget = MemoryBudget(1000)
    first, large = Client(budget, 300), Client(budget, 700)
    others = [Client(budget, 50) for _ in range(10)]
    assert budget.reserved == 300 + 5 * 50
    budget.release(first)
    large.worker.join()
    assert budget.reserved == 700 + 5 * 50
    for other in others[5:]:
        other.leave()
        other.worker.join()
        assert not other.is_served


@pytest.mark.parametrize("asks", [1, 2])
def test_all_are_served_and_only_the_oldest_can_overdraw(asks):
    budget, chance = MemoryBudget(1000), random.Random(0)

    def work(size):
        with (caller := Caller()).acting():
            for share in [size // 20, size][-asks:]:  # a body's fields, and then its answer
                budget.reserve(share)
            threading.Event().wait(0.001)
            reserved = budget.reserved
        budget.release(caller)
        return reserved

    sizes = [int(10 ** chance.uniform(0, 3)) for _ in range(500)]
    with ThreadPoolExecutor(6) as pool:
        assert max(pool.map(work, sizes)) <= (1000 if asks == 1 else 1750)
    assert budget.reserved == 0


def repeated(piece, times):
    return "".join(piece.replace("#", str(number)) for number in range(times))


def peak_bytes(text, format):
    parse(text, format, "it", FormatContext())  # for the imports
    tracemalloc.start()
    try:
        parse(text, format, "it", FormatContext())
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("format", "start", "piece", "end"), WORST_SHAPES)
def test_a_document_stays_within_its_share(format, start, piece, end):
    text = start + repeated(piece, 3000 // len(piece)) + end
    assert peak_bytes(text, format) < document_bytes(len(text))


def test_a_table_takes_memory_in_proportion():
    text = TABLE_HEAD + ROW * 300
    assert peak_bytes(text, "markdown") < 150 * len(text)


class Impatient(Caller):
    """Leaves when it is asked for the hundredth time."""

    def __init__(self):
        self._questions = count()

    @property
    def has_left(self):
        return next(self._questions) >= 100


@pytest.mark.parametrize(("format", "start", "piece", "end"), WORST_SHAPES)
def test_parsing_stops_when_its_caller_leaves(format, start, piece, end):
    with Impatient().acting(), pytest.raises(ShiftrightError, match="cancelled"):
        parse(start + repeated(piece, 200) + end, format, "it", FormatContext())


@pytest.mark.slow
def test_tables_wait_their_turn_beside_small_requests_and_end_with_their_clients(t5):
    table = HOUSE | {"q": TABLE_HEAD + ROW * 40_000, "format": "markdown"}
    with running({T5: t5}, limits=Limits(requests=5)) as http:
        clients = [unanswered(http, "/translate", table) for _ in range(4)]
        eventually(lambda: metric(http, "active_requests") == 4 and metric(http, "reserved_bytes"))
        assert http.post("/translate", json=HOUSE).json() == {"translatedText": HAUS}
        assert metric(http, "reserved_bytes") < 2 * document_bytes(len(table["q"]))
        steps = t5.usage.steps
        for client in clients:
            client.close()
        eventually(lambda: metric(http, "active_requests") == 0)
        assert (metric(http, "reserved_bytes"), t5.usage.steps) == (0, steps)
        assert 'route="/translate",status="499"} 4' in http.get("/metrics").text
