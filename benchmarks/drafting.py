"""Time speculative decoding against none: where a draft pays, and where it could only lose."""

import argparse
import secrets
import time
from dataclasses import replace

from corpus import SMOL

import shiftright

MEDIUM, LARGE = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("360M", "1.7B"))
QUESTIONS = [
    "Explain why the sky is blue.",
    "Write a Python function that merges two sorted lists.",
    "Give me three tips for a job interview.",
    "Quelle est la capitale du Canada, et pourquoi ?",
    "What are the pros and cons of renting a flat?",
    "Tell a short story about a lost key.",
]
GREEDY = {"do_sample": False, "max_new_tokens": 96}
SAMPLED = {"top_p": 0.9, "temperature": 0.8, "max_new_tokens": 96}
WILD = {"temperature": 2.0, "min_new_tokens": 96, "max_new_tokens": 96}  # no guess can be right


def rates(model, calls, options) -> list[float]:
    """Return the tokens a second, prompts included, without and with guesses.

    One loaded model takes turns, since two copies differ by several percent.
    """
    admission = model._resources.scheduler._admission
    budgets = replace(admission._budget, draft_tokens=0), admission._budget
    seconds, tokens = [0.0, 0.0], 0
    for number, call in enumerate(calls):
        found = []
        for index in (0, 1) if number % 2 else (1, 0):
            admission._budget, start = budgets[index], time.perf_counter()
            found.append(model.chat(call, seed=number, cache_salt=secrets.token_hex(), **options))
            seconds[index] += time.perf_counter() - start
        if found[0] != found[1]:
            raise SystemExit("The draft changed a result.")
        tokens += sum(len(result.token_ids) for result in found[0])
    admission._budget = budgets[1]
    return [tokens / own for own in seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", default="int4", help="of the largest model")
    precision = parser.parse_args().precision
    singly = [[question] for question in QUESTIONS]
    chats = {"greedy": (singly, GREEDY), "sampled": (singly, SAMPLED), "wild": (singly, WILD)}
    small = {"sampled": (singly * 3, SAMPLED), "four at once": ([QUESTIONS[:4]] * 12, SAMPLED)}
    print("| Model | Draft | Job | Tokens/s without | With | Speed-up |\n" + "|---" * 6 + "|")
    for name, own_precision, draft, jobs in [
        (LARGE, precision, SMOL, chats),
        (MEDIUM, "int8", SMOL, {"greedy": chats["greedy"]}),
        (SMOL, "int8", True, small),
    ]:
        model = shiftright.load(name, precision=own_precision, draft=draft)
        model.chat("Hello", max_new_tokens=1)
        for job, (calls, options) in jobs.items():
            plain, drafting = rates(model, calls, options)
            kind = "lookup" if draft is True else "model"
            figures = f"{plain:.1f} | {drafting:.1f} | {drafting / plain:.2f}"
            print(f"| {name}, {own_precision} | {kind} | {job} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
