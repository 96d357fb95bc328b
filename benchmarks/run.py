"""Run the workloads on shiftright and its peers in turn, and print their speeds and ratios.

OpenVINO needs an environment with optimum-intel[openvino] and openvino-genai. First run
`opt_in_out --opt_out` there, which stops its telemetry. For llama.cpp, install llama-cpp-python
from source, and convert SmolLM2 with `convert_hf_to_gguf.py --outtype q8_0`.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path

import sacrebleu
import tokenizers
from corpus import Corpus, argument_parser
from peers import converted_for_ctranslate2, exported_for_openvino, tokenizer_file
from workloads import Workload, workloads

from shiftright.backends.cpu import machine

PEERS = ["CTranslate2", "transformers"]
HELD_TO_AVX2 = {
    "SHIFTRIGHT_ISA": "avx2",
    "CT2_FORCE_CPU_ISA": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


class Contestant:
    def __init__(
        self, workload: Workload, engine: str, precision: str, python=sys.executable, **setup
    ) -> None:
        self.workload, self.engine, self.precision = workload, engine, precision
        self.label = engine
        if workers := setup.get("workers"):
            self.label += f", {workers} × {setup['threads'] // workers} threads"
        self.rates: list[float] = []
        self.process = subprocess.Popen(
            [python, Path(__file__).with_name("engines.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if engine == "llama.cpp" else None,
            text=True,
        )
        setup |= {"engine": engine, "precision": precision}
        self._ask(asdict(workload) | setup | {"tokenizer": tokenizer_file(workload.model)})

    def _ask(self, message: dict) -> dict:
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def run(self) -> None:
        time.sleep(0.3)  # lets the last engine's threads go to sleep
        self.last = self._ask({})
        texts = self.last["texts"]
        if self.workload.options.get("max_new_tokens") == 1:  # a prefill counts its prompts
            tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file(self.workload.model))
            tokens = sum(len(tokenizer.encode(call[0])) for call in self.workload.calls)
        elif "min_new_tokens" in self.workload.options:
            tokens = len(texts) * self.workload.options["max_new_tokens"]
        else:  # counted the same way for all: the text's tokens, with its end token
            tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file(self.workload.model))
            tokens = sum(map(len, tokenizer.encode_batch(texts)))
        self.rates.append(tokens / self.last["seconds"])

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)

    @property
    def bleu(self) -> str:
        references = self.workload.references
        if not references:
            return ""
        return f"{sacrebleu.corpus_bleu(self.last['texts'], [references]).score:.2f}"


def contestants(workload: Workload, precision: str, arguments) -> list[Contestant]:
    threads, peers = arguments.threads, arguments.peers
    enter = partial(Contestant, workload, precision=precision, device=arguments.device)
    field = [enter("shiftright", threads=threads)]
    if arguments.baseline:
        field.append(enter("baseline", python=arguments.baseline, threads=threads))
    if "CTranslate2" in peers:
        converted = converted_for_ctranslate2(workload.model, precision, arguments.work)
        # One worker with all threads, against a worker per thread, or for one input, a lone thread.
        other = (threads, threads) if len(workload.calls[0]) > 1 else (1, 1)
        for workers, total in sorted({(1, threads), other}):
            field.append(enter("CTranslate2", converted=converted, workers=workers, threads=total))
    if precision in ("float32", "bfloat16") and "transformers" in peers:
        field.append(enter("transformers", threads=threads))
    if precision == "int8" and workload.task == "generate" and arguments.gguf:
        field.append(enter("llama.cpp", threads=threads, converted=str(arguments.gguf)))
    if precision == "int8" and workload.task in ("translate", "generate") and arguments.openvino:
        exported = exported_for_openvino(workload.model, arguments.openvino, arguments.work)
        field.append(
            enter("OpenVINO", python=arguments.openvino, threads=threads, converted=exported)
        )
    return field


def race(name: str, workload: Workload, precision: str, arguments) -> None:
    field = contestants(workload, precision, arguments)
    for contestant in field:
        contestant.run()
    # A peer that is clearly not the fastest runs only once.
    peers = [one for one in field if one.engine not in ("shiftright", "baseline")]
    floor = 0.8 * max((one.rate for one in peers), default=0)
    again = [one for one in field if one not in peers or one.rate >= floor]
    for contestant in again * (arguments.rounds - 1):
        contestant.run()
    for contestant in field:
        contestant.process.communicate()

    best = {one.engine: one for one in sorted(field, key=lambda one: one.rate)}
    for engine in dict.fromkeys(one.engine for one in field):
        one = best[engine]
        cells = [name, precision, one.label, f"{one.rate:.0f}", f"{field[0].rate / one.rate:.2f}"]
        print("|", " | ".join([*cells, f"{one.last['peak']:.0f}", one.bleu]), "|", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--workloads", nargs="+", help="by default, all of workloads.py")
    parser.add_argument("--precisions", nargs="+", default=["int8", "float32"])
    parser.add_argument("--rounds", type=int, default=3, help="the median counts")
    parser.add_argument("--threads", type=int, default=machine.default_threads())
    parser.add_argument("--device", default="cpu", help="for shiftright and transformers")
    parser.add_argument("--avx2", action="store_true", help="hold both engines to AVX2")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    parser.add_argument("--baseline", help="a Python that has another version of shiftright")
    parser.add_argument("--openvino", help="a Python that has optimum-intel and openvino-genai")
    parser.add_argument("--gguf", type=Path, help="SmolLM2 in Q8_0, to run llama.cpp too")
    arguments = parser.parse_args()
    if arguments.avx2:
        os.environ.update(HELD_TO_AVX2)

    known = workloads(Corpus.read(arguments.data), arguments.work)
    print(f"{machine.instruction_set()}, {arguments.threads} threads\n")
    print("| Workload | Precision | Engine | Tokens/s | Ours over it | Peak MB | BLEU |")
    print("|---" * 7 + "|")
    for name in arguments.workloads or known:
        for precision in arguments.precisions:
            race(name, known[name], precision, arguments)


if __name__ == "__main__":
    main()
