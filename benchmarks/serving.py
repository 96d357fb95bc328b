"""Measure the server on loopback: 32 clients against offline calls, or a soak."""

import asyncio
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from urllib.parse import urlencode

import psutil
from corpus import SMOL, T5, TO_GERMAN, Corpus, argument_parser

import shiftright

CLIENTS = 32
SAMPLING = {"temperature": 0.8, "top_p": 0.9, "seed": 1, "min_new_tokens": 32, "max_new_tokens": 32}


@contextmanager
def server(*flags):
    """Yields the process and its port."""
    models = ["-m", T5, "-m", SMOL, "--precision", "int8"]
    command = [sys.executable, "-m", "shiftright", "serve", *models, "--port", "0", *flags]
    with (
        tempfile.NamedTemporaryFile("w+") as log,
        open(log.name, "a") as output,
        subprocess.Popen(command, stderr=output) as process,
    ):
        try:
            said = ""
            while not (match := re.search(r"Serving on \S+:(\d+)\n", said := said + log.read())):
                assert process.poll() is None, said
                time.sleep(0.1)
            yield process, int(match[1])
        finally:
            process.terminate()
        assert process.wait() == 0
        assert not re.search(r"Traceback|failed| 5\d\d \d+ ms", log.read())


class Connection:
    """The least HTTP that will do, because the clients share the server's cores."""

    def __init__(self, port):
        self._port, self._writer = port, None

    async def send(self, path, body, missing_bytes=0):
        if self._writer is None:
            self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        length = len(data) + missing_bytes
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
        self._writer.write(head.encode() + data)

    async def receive(self):
        head = await self._reader.readuntil(b"\r\n\r\n")
        status, chunks = int(head.split()[1]), []
        if length := re.search(rb"content-length: (\d+)", head):
            return status, await self._reader.readexactly(int(length[1]))
        while size := int(await self._reader.readline(), 16):
            chunks.append((await self._reader.readexactly(size + 2))[:-2])
        await self._reader.readline()
        return status, b"".join(chunks)

    def close(self):
        if self._writer:
            self._writer.close()
        self._writer = None


def in_parallel(port, items, handle):
    """Each client takes the next item as soon as it has its answer."""
    queue, results = enumerate(items), {}

    async def client():
        connection = Connection(port)
        for index, item in queue:
            results[index] = await handle(connection, item)
        connection.close()

    async def everyone():
        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    asyncio.run(everyone())
    return [results[index] for index in sorted(results)]


async def timed_text(connection, request):
    start = time.perf_counter()
    await connection.send(*request)
    status, body = await connection.receive()
    seconds = time.perf_counter() - start
    assert status == 200, body
    if body.startswith(b"data: "):
        events = [json.loads(line[6:]) for line in body.split(b"\n\n")[:-2]]
        return "".join(event["choices"][0]["text"] for event in events), seconds
    answer = json.loads(body)
    return answer["choices"][0]["text"] if "choices" in answer else answer[
        "translatedText"
    ], seconds


def throughput(corpus, names, rounds):
    t5, smol = (shiftright.load(name, precision="int8", cache_mib=0) for name in (T5, SMOL))
    lines = corpus.english[:200]
    prompts = [smol.tokenizer.decode(smol.tokenizer.encode(x)[:32]) for x in corpus.english[:64]]

    def completions(**fields):
        return (
            smol,
            lambda count: [result.text for result in smol.generate(prompts[:count], **SAMPLING)],
            [
                ("/v1/completions", {"model": SMOL, "prompt": p, **SAMPLING, **fields})
                for p in prompts
            ],
        )

    workloads = {
        "translate": (
            t5,
            lambda count: t5.translate(lines[:count], "en", "de"),
            [("/translate", {"q": line, "source": "en", "target": "de"}) for line in lines],
        ),
        "complete": completions(),
        "stream": completions(stream=True),
    }
    with server("--cache-mib", "0") as (_, port):  # or later rounds would come from the cache
        for name in names or workloads:
            model, offline, requests = workloads[name]
            offline(4)
            in_parallel(port, requests[:4], timed_text)
            offline_seconds, served_seconds, latencies = [], [], []
            for _ in range(rounds):
                start = time.perf_counter()
                expected = offline(None)
                middle = time.perf_counter()
                texts, seconds = zip(*in_parallel(port, requests, timed_text), strict=True)
                offline_seconds.append(middle - start)
                served_seconds.append(time.perf_counter() - middle)
                latencies += seconds
                assert list(texts) == expected
            tokens = sum(len(model.tokenizer.encode(text)) for text in expected)
            alone, served = (tokens / statistics.mean(s) for s in (offline_seconds, served_seconds))
            percentiles = statistics.quantiles(latencies, n=100, method="inclusive")
            print(
                f"{name}: {len(requests)} equal texts; offline {alone:.0f} tokens/s, served "
                f"{served:.0f} ({served / alone:.0%}); latency median {percentiles[49]:.2f} s, "
                f"99th percentile {percentiles[98]:.2f} s",
                flush=True,
            )


def mixed_request(corpus, chance):
    """Its kind, path and body. The outputs are tiny, so that the server's own work dominates."""
    text = " ".join(chance.choice(corpus.english).split()[: chance.randint(1, 4)])
    translation = {"q": text, "source": "en", "target": "de", "max_new_tokens": 3, "num_beams": 2}
    strategy = chance.choice([{}, {"num_beams": 2}, {"top_p": 0.9, "n": 2}, {"logprobs": 2}])
    completion = {"model": T5, "prompt": TO_GERMAN + text, "max_tokens": 3, **strategy}
    chat = {"model": SMOL, "messages": [{"role": "system", "content": text}], "max_tokens": 2}
    long = completion | {"min_new_tokens": 500, "max_tokens": 500, "stream": chance.random() < 0.5}
    whole = json.dumps(completion).encode()
    broken = [whole[: chance.randrange(len(whole))], chance.randbytes(40), b"[" * 5000, b"q=%ff"]
    wrong = [{"n": 99}, {"model": "other"}, {"prompt": {"a": 1}}, {"regex": "("}, {"top_k": "x"}]
    any_path = chance.choice(["/v1/completions", "/v1/chat/completions", "/translate_file"])
    weighted = [
        (22, "valid", "/v1/completions", completion),
        (12, "valid", "/v1/completions", completion | {"stream": True}),
        (2, "valid", "/v1/chat/completions", chat | {"stream": chance.random() < 0.5}),
        (12, "valid", "/translate", translation),
        (4, "valid", "/translate", urlencode(translation).encode()),
        (4, "valid", "/translate", translation | {"q": f"<b>{text}</b>", "format": "html"}),
        (9, "valid", "/detect", {"q": chance.choice(corpus.german)}),
        (12, "malformed", any_path, chance.choice(broken)),
        (8, "malformed", "/v1/completions", completion | chance.choice(wrong)),
        (2, "too large", any_path, whole),
        (10, "leaves while decoding", "/v1/completions", long),
        (3, "leaves while sending", any_path, whole),
    ]
    return chance.choices(weighted, [weight for weight, *_ in weighted])[0][1:]


async def outcome(connection, request):
    kind, path, body = request
    await connection.send(
        path, body, {"too large": 1 << 30, "leaves while sending": 9}.get(kind, 0)
    )
    if kind.startswith("leaves"):
        await asyncio.sleep(0.2 * random.random())
        connection.close()
        return kind
    status, answer = await connection.receive()
    assert (
        (status == 200 and b'data: {"error"' not in answer)
        if kind == "valid"
        else 400 <= status < 500
    ), answer
    if kind == "too large":
        connection.close()
    return f"{kind}: {status}"


def soak(corpus, count):
    chance, outcomes = random.Random(0), Counter()
    with server("--threads", "1") as (process, port):
        usage = psutil.Process(process.pid)
        for done in range(1000, count + 1, 1000):
            requests = [mixed_request(corpus, chance) for _ in range(1000)]
            outcomes.update(in_parallel(port, requests, outcome))
            time.sleep(0.5)
            print(
                f"{done} requests: {usage.memory_info().rss / 1e6:.0f} MB resident, "
                f"{usage.num_threads()} threads, {usage.num_fds()} open files",
                flush=True,
            )
    print(dict(sorted(outcomes.items())), "and no 5xx in the server's log")


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("measure", choices=["throughput", "soak"])
    parser.add_argument("--only", action="append", choices=["translate", "complete", "stream"])
    parser.add_argument("--rounds", type=int, default=1, help="of each throughput workload")
    parser.add_argument("--requests", type=int, default=10_000, help="in the soak")
    arguments = parser.parse_args()
    corpus = Corpus.read(arguments.data)
    if arguments.measure == "soak":
        soak(corpus, arguments.requests)
    else:
        throughput(corpus, arguments.only, arguments.rounds)


if __name__ == "__main__":
    main()
