"""One engine in a process of its own: text in, text out, timed on request.

Reads a JSON description from standard input, then runs the workload once per further line.
"""

import json
import secrets
import sys
import time
from pathlib import Path

from peer_engines import ctranslate2_engine, llama_cpp_engine, openvino_engine, transformers_engine


def shiftright_engine(job):
    import shiftright

    names = "precision", "threads", "draft", "device"
    settings = {name: job[name] for name in names if name in job}
    model = shiftright.load(job["model"], **settings)

    def options():
        """With a new salt each time, so that no round is served from the prefix cache."""
        given = job["options"] | {"cache_salt": secrets.token_hex()}
        known = shiftright.options.NAMES  # a baseline may lack some
        return {name: value for name, value in given.items() if name in known}

    def generate(texts):
        return [result.text for result in model.generate(texts, **options())]

    return {
        "translate": lambda texts: model.translate(texts, "en", "de", **options()),
        "summarize": lambda texts: model.summarize(texts, **options()),
    }.get(job["task"], generate)


ENGINES = {
    "shiftright": shiftright_engine,
    "baseline": shiftright_engine,
    "CTranslate2": ctranslate2_engine,
    "transformers": transformers_engine,
    "OpenVINO": openvino_engine,
    "llama.cpp": llama_cpp_engine,
}


def peak_megabytes() -> float:
    """Peak resident memory, mapped files included. getrusage would count the parent's too."""
    status = Path("/proc/self/status")
    if not status.exists():
        return float("nan")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024


def main() -> None:
    job = json.loads(sys.stdin.readline())
    run = ENGINES[job["engine"]](job)
    run([job["calls"][0][0][:2000]])  # warms up
    print(json.dumps({}), flush=True)
    for number, _ in enumerate(sys.stdin):
        opening = f"{number}. " if job["shares_prefix"] else ""  # new to every engine's cache
        start = time.perf_counter()
        texts = [text for call in job["calls"] for text in run([opening + one for one in call])]
        seconds = time.perf_counter() - start
        print(
            json.dumps({"seconds": seconds, "texts": texts, "peak": peak_megabytes()}), flush=True
        )


if __name__ == "__main__":
    main()
