"""Compare a chat model in int4 with llama.cpp's 4-bit formats: speed, memory, quality and start."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from corpus import Corpus, argument_parser
from drafting import QUESTIONS
from peer_engines import LlamaCpp
from run import Contestant
from workloads import Workload

import shiftright
from shiftright.backends.cpu import machine
from shiftright.decoding.answers import log_softmax

MEASURES = ["one", "prompt", "sixteen", "chat", "quality", "start"]
FIRST_TOKEN = """
import sys, shiftright
model = shiftright.load(sys.argv[1], precision="int4")
print(model.chat("Why is the sky blue?", max_new_tokens=1).token_ids, flush=True)
"""


def workload(measure: str, name: str, tokenizer, corpus: Corpus) -> Workload:
    def beginning(text, length):
        return tokenizer.decode(tokenizer.encode(text)[:length])

    asked = [tokenizer.chat.render([{"role": "user", "content": text}]) for text in QUESTIONS]
    calls, length = {
        "one": ([[beginning(corpus.articles[0], 4)]], 64),
        "prompt": ([[beginning(" ".join(corpus.english), 512)]], 1),
        "sixteen": ([[beginning(text, 4) for text in corpus.articles[:16]]], 24),
        "chat": ([[prompt] for prompt in asked], 64),
    }[measure]
    options = {"do_sample": False, "min_new_tokens": length, "max_new_tokens": length}
    return Workload(name, "generate", calls, {}, options, [])


def race(job: Workload, has_drafts: bool, arguments) -> None:
    def enter(label, engine, **setup):
        field[label] = Contestant(job, engine, "int4", threads=arguments.threads, **setup)

    field: dict[str, Contestant] = {}
    enter("shiftright", "shiftright", draft=has_drafts)
    for path in arguments.gguf:
        enter(path.name, "llama.cpp", converted=str(path))
        for guesses in arguments.guesses if has_drafts else ():
            draft = {"draft": str(arguments.draft_gguf), "guesses": guesses}
            enter(f"{path.name}, guessing {guesses}", "llama.cpp", converted=str(path), **draft)
    for contestant in [*field.values()] * arguments.rounds:
        contestant.run()
    print("| Engine | Tokens/s | Ours over it | Peak MB |\n|---|---|---|---|")
    for label, one in field.items():
        one.process.communicate()
        ratio = field["shiftright"].rate / one.rate
        print(f"| {label} | {one.rate:.1f} | {ratio:.2f} | {one.last['peak']:.0f} |", flush=True)


def quality(model: shiftright.Model, corpus: Corpus, arguments) -> None:
    """Print the KL divergence from float32, on the first 256 tokens of five articles."""
    texts = [model.tokenizer.encode(article)[:256] for article in corpus.articles[30:35]]
    exact = shiftright.load(arguments.model, draft=False)
    references = [exact.logits(ids) for ids in texts]
    del exact
    engines = {"shiftright": model.logits}
    for path in arguments.gguf:
        job = {"calls": [[""]], "shares_prefix": False, "threads": arguments.threads}
        peer = LlamaCpp(job, str(path), 256)
        engines[path.name] = lambda ids, peer=peer: np.stack(peer.logits([ids], [0], len(ids)))
    print("| Engine | Tokens | Mean KL | Median KL | Same top token |\n|---|---|---|---|---|")
    for label, logits in engines.items():
        divergences, agreements = [], []
        for ids, reference in zip(texts, references, strict=True):
            p, q = log_softmax(reference), log_softmax(logits(ids))
            divergences += list((np.exp(p) * (p - q)).sum(axis=1))
            agreements += list(p.argmax(axis=1) == q.argmax(axis=1))
        cells = f"{np.mean(divergences):.4f} | {np.median(divergences):.4f}"
        print(f"| {label} | {len(divergences)} | {cells} | {np.mean(agreements):.1%} |", flush=True)


def seconds_to_first_token(name: str) -> float:
    """Time a new process, with the default draft if there is one."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", FIRST_TOKEN, name], stdout=subprocess.PIPE) as run:
        assert run.stdout.readline()
        return time.perf_counter() - start


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("--gguf", type=Path, nargs="*", default=[], help="the model's, in 4 bits")
    parser.add_argument("--draft-gguf", type=Path, help="our default draft, for llama.cpp")
    parser.add_argument("--guesses", type=int, nargs="+", default=[3], help="per step, of that")
    parser.add_argument("--measures", nargs="+", default=MEASURES, choices=MEASURES)
    parser.add_argument("--rounds", type=int, default=3, help="the median counts")
    parser.add_argument("--threads", type=int, default=machine.default_threads())
    arguments = parser.parse_args()
    # Each engine gets huge pages, as we ask for, and spinning threads. llama.cpp is slower without.
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
    os.environ.pop("OMP_WAIT_POLICY", None)
    corpus, name = Corpus.read(arguments.data), arguments.model
    model = shiftright.load(name, precision="int4", draft=False)  # fills the cache
    for measure in arguments.measures:
        print(f"\n{measure}\n", flush=True)
        if measure == "quality":
            quality(model, corpus, arguments)
        elif measure == "start":
            times = [seconds_to_first_token(name) for _ in range(arguments.rounds)]
            print(f"{statistics.median(times):.2f} s to the first token")
        elif measure != "chat" or arguments.draft_gguf:
            race(workload(measure, name, model.tokenizer, corpus), measure == "chat", arguments)


if __name__ == "__main__":
    main()
