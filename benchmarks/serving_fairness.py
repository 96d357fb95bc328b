"""What large requests cost the server, and the small requests beside them."""

import asyncio
import re
import statistics
from pathlib import Path

from corpus import SMOL, T5, TO_GERMAN
from served import Connection, in_parallel, server, timed_text

import shiftright

LONG_TOKENS = 4000
TABLE_ROWS = 48_000
PAUSE_SECONDS = 0.05  # between two small requests


def beside_large(port, large, small, pause):
    """The large requests' texts and times, and the times of the small ones sent meanwhile."""

    async def alone(request):
        connection = Connection(port)
        try:
            return await timed_text(connection, request)
        finally:
            connection.close()

    async def measure():
        running, latencies = asyncio.gather(*map(alone, large)), []
        while not (await asyncio.wait([running], timeout=pause))[0]:
            latencies.append((await alone(small))[1])
        return running.result(), latencies

    return asyncio.run(measure())


def beside(corpus):
    for name, task in (SMOL, ""), (T5, TO_GERMAN):
        tokenizer = shiftright.load(name, precision="int8").tokenizer
        prompt = tokenizer.encode(task + " ".join(corpus.english[:300]))[:LONG_TOKENS]
        assert len(prompt) == LONG_TOKENS
        long = "/v1/completions", {"prompt": prompt, "max_tokens": 1}
        small = "/v1/completions", {"prompt": prompt[:8], "max_tokens": 8, "min_new_tokens": 8}
        with server([name], "--cache-mib", "0") as (_, port):
            small_alone = min(s for _, s in in_parallel(port, [small] * 5, timed_text, clients=1))
            [(_, long_alone)] = in_parallel(port, [long], timed_text)
            [(_, long_seconds)], latencies = beside_large(port, [long], small, PAUSE_SECONDS)
        print(
            f"{name}: the long request takes {long_alone:.2f} s alone, and {long_seconds:.2f} s "
            f"beside {len(latencies)} small ones. A small one takes {small_alone:.3f} s alone, "
            f"and at most {max(latencies):.3f} s beside it: {max(latencies) / long_alone:.1%} of "
            "the long one's time alone",
            flush=True,
        )


def tables(count):
    """One cell in each row is a word. It repeats, so that the model has next to nothing to do."""
    rows = (f"|{number:05}|Yes|1|2|3|4|\n" for number in range(TABLE_ROWS))
    table = "|Number|Paid|1|2|3|4|\n|-|-|-|-|-|-|\n" + "".join(rows)
    languages = {"source": "en", "target": "de"}
    large = "/translate", {"q": table, "format": "markdown", **languages}
    small = "/translate", {"q": "The house is wonderful.", **languages}
    with server([T5]) as (process, port):
        in_parallel(port, [small], timed_text)
        before = megabytes(process.pid, "VmRSS")
        answers, latencies = beside_large(port, [large] * count, small, pause=1)
        peak = megabytes(process.pid, "VmHWM")
    assert all(text.count("|Ja|") == TABLE_ROWS for text, _ in answers)
    print(
        f"{count} tables of {len(table):,} bytes in {max(s for _, s in answers):.0f} s: "
        f"{before:.0f} MB before, and at most {peak:.0f} MB. {len(latencies)} sentences beside "
        f"them took a median of {statistics.median(latencies):.2f} s, and at most "
        f"{max(latencies):.2f} s"
    )


def megabytes(pid, name):
    """By Linux's own count, which misses no peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{name}:\s*(\d+) kB", status)[1]) * 1024 / 1e6
