"""Time speculative decoding against none: with a draft model, and by lookup in free text."""

import secrets
import statistics
import time

from corpus import SMOL, Corpus, argument_parser
from workloads import workloads

import shiftright

LARGER = "HuggingFaceTB/SmolLM2-360M-Instruct"
QUESTIONS = [
    "Explain why the sky is blue.",
    "Write a Python function that merges two sorted lists.",
    "Give me three tips for a job interview.",
    "Quelle est la capitale du Canada, et pourquoi ?",
]


def speed_up(run, name: str, draft: str | bool, rounds: int) -> float:
    models = [shiftright.load(name, precision="int8", draft=one) for one in (False, draft)]
    ratios = []
    for _ in range(rounds):
        seconds, texts = [], []
        for model in models:
            start = time.perf_counter()
            texts.append(run(model, seed=1, cache_salt=secrets.token_hex()))
            seconds.append(time.perf_counter() - start)
        if texts[0] != texts[1]:
            raise SystemExit("The draft changed a result.")
        ratios.append(seconds[0] / seconds[1])
    return statistics.median(ratios)


def chatting(**options):
    return lambda model, **own: [
        model.chat(question, max_new_tokens=96, **options, **own) for question in QUESTIONS
    ]


def generating(workload):
    return lambda model, **own: [
        model.generate(call, **workload.options, **own) for call in workload.calls
    ]


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    known = workloads(Corpus.read(arguments.data), arguments.work)
    print("| Job | Draft | Speed-up |\n|---|---|---|")
    for job, run, name, draft, rounds in [
        ("chat, greedy", chatting(do_sample=False), LARGER, SMOL, 3),
        ("chat, sampled", chatting(top_p=0.9, temperature=0.8), LARGER, SMOL, 3),
        ("one", generating(known["one"]), SMOL, True, 7),
        ("sixteen", generating(known["sixteen"]), SMOL, True, 7),
    ]:
        kind = "lookup" if draft is True else "model"
        print(f"| {job} | {kind} | {speed_up(run, name, draft, rounds):.2f} |", flush=True)


if __name__ == "__main__":
    main()
