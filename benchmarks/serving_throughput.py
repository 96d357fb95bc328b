"""32 clients against one offline call."""

import statistics
import time

from corpus import SMOL, T5
from served import in_parallel, server, timed_text

import shiftright

SAMPLING = {"temperature": 0.8, "top_p": 0.9, "seed": 1, "min_new_tokens": 32, "max_new_tokens": 32}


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
    with server([T5, SMOL], "--cache-mib", "0") as (_, port):  # or later rounds would be cached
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
