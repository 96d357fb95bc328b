"""LoRA training: shiftright against transformers with peft, in alternation.

    python benchmarks/lora.py chats.jsonl

The data is any that `shiftright train` takes. Each engine has a process of its own, and gets the
same batches of token ids, rank, target modules, precision, clipping and fused AdamW. The peer uses
PyTorch's fused attention, and pads each batch to its longest example. Tokens are those of prompts
and answers, without padding. Memory is the process's peak.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import torch

import shiftright
from shiftright.backends.cpu.machine import default_threads
from shiftright.backends.torch.devices import DTYPES, fastest_precision
from shiftright.checkpoint.folder import read_json
from shiftright.training.data.corpus import Corpus, learned_labels
from shiftright.training.learning.learner import Learner
from shiftright.training.learning.machine import cpu_settings
from shiftright.training.learning.network import Network
from shiftright.training.learning.processes import Processes
from shiftright.training.preparing.inputs import Inputs
from shiftright.training.preparing.pretrained import open_start
from shiftright.training.preparing.resuming import restore_corpus
from shiftright.training.storage.data_copy import find_copy, tidy_copies
from shiftright.training.storage.state import read_state

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
CPU = torch.device("cpu")
IGNORED = -100


def ours(folder, state, dtype):
    """Returns the function that takes one step."""
    checkpoint, labeller = open_start(folder / "training-state" / "candidate", state)
    network = Network(checkpoint, CPU, dtype, state.recipe.lora_rank)
    learner = Learner(network, labeller.start_id, state.recipe, Processes(CPU))

    def step(number, examples):
        learner.compute_gradients({number: examples}, len(learned_labels(examples)))
        learner.update(number + 1, state.recipe.learning_rate)

    return step


def peer(folder, state, dtype):
    import peft
    import transformers

    transformers.logging.disable_progress_bar()
    kind = "AutoModelForCausalLM" if not state.has_encoder else "AutoModelForSeq2SeqLM"
    base = getattr(transformers, kind).from_pretrained(state.base.name, dtype=dtype)
    config = read_json(folder / "adapter_config.json") | {"inference_mode": False}
    # Adapters in the model's own precision are peft's fastest setting.
    model = peft.get_peft_model(base, peft.LoraConfig(**config), autocast_adapter_dtype=False)
    learned = [weight for weight in model.train().parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(learned, state.recipe.learning_rate, (0.9, 0.98), fused=True)

    def padded(rows, value):
        return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), True, value)

    def step(_, examples):
        inputs, labels = zip(*examples, strict=True)
        if not state.has_encoder:
            inputs = [prompt + [max(x, ~x) for x in rest] for prompt, rest in examples]
            labels = [[IGNORED] * len(prompt) + rest for prompt, rest in examples]
        ids, labels = padded(inputs, -1), padded(labels, IGNORED)
        labels[labels < 0] = IGNORED
        batch = {"input_ids": ids.clamp(min=0), "attention_mask": ids >= 0, "labels": labels}
        model(**batch, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(learned, state.recipe.clip, foreach=True)
        optimizer.step()
        optimizer.zero_grad()

    return step


def serve(engine, folder, precision, threads, pipe):
    """Answers each number of steps with their tokens per second, and the peak memory in MB."""
    state, numbers = read_state(folder / "training-state")[0], count()
    corpus = Corpus(find_copy(state.data_copy), state.recipe.batch_tokens, 0, state.has_encoder)
    with cpu_settings(threads):
        step = engine(folder, state, DTYPES[precision])
        while steps := pipe.recv():
            batches = [(number := next(numbers), corpus.batch(number)) for _ in range(steps)]
            tokens = sum(len(side) for _, batch in batches for pair in batch for side in pair)
            started = time.perf_counter()
            for batch in batches:
                step(*batch)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
            pipe.send((tokens / (time.perf_counter() - started), peak / unit))


def compare(folder, precision, given):
    engines, pipes = {"transformers with peft": peer, "shiftright": ours}, []
    context = multiprocessing.get_context("spawn")
    for engine in engines.values():
        near, far = context.Pipe()
        arguments = engine, folder, precision, given.threads, far
        context.Process(target=serve, args=arguments, daemon=True).start()
        far.close()
        pipes.append(near)

    def measure(pipe, steps):
        pipe.send(steps)
        return pipe.recv()

    for pipe in pipes:  # to warm up
        measure(pipe, given.steps)
    rounds = [[measure(pipe, given.steps) for pipe in pipes] for _ in range(given.rounds)]
    speeds = [statistics.median(speed for speed, _ in one) for one in zip(*rounds, strict=True)]
    for name, speed, (_, peak), pipe in zip(engines, speeds, rounds[-1], pipes, strict=True):
        pipe.send(0)
        print(f"| {precision} | {name} | {speed:,.0f} | {speed / speeds[0]:.2f} | {peak:,.0f} |")


def prepare(folder, given):
    settings = {"lora_rank": given.rank, "batch_tokens": given.batch_tokens, "steps": 1}
    settings["max_length"] = given.max_length
    shiftright.train(data=given.data, model=given.model, output=folder, quiet=True, **settings)
    restore_corpus(Path(folder, "training-state"), Inputs())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--rank", type=int, default=8)
    parser.add_argument("--batch-tokens", type=int, default=1024)
    parser.add_argument("--max-length", type=int, help="plain text is cut into windows of this")
    parser.add_argument("--precision", action="append", choices=list(DTYPES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=2, help="per round")
    parser.add_argument("--threads", type=int, default=default_threads())
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # Apart, because a process inherits its parent's peak memory.
        process = multiprocessing.get_context("spawn").Process(target=prepare, args=(folder, given))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(process.exitcode)
        print("| Precision | Engine | Tokens/s | Ratio | Peak MB |\n|---|---|---|---|---|")
        for precision in given.precision or dict.fromkeys(["float32", fastest_precision(CPU)]):
            compare(Path(folder), precision, given)
        tidy_copies(Path(folder), kept=None)


if __name__ == "__main__":
    main()
