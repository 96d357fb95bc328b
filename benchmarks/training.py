"""Training speed: shiftright against a plain torch.nn.Transformer loop, in alternation.

    python benchmarks/training.py DATA

DATA holds Multi30k's train.en.gz and train.de.gz. Both loops get the tiny preset's sizes, the same
token ids, tokens per batch, dropout, label smoothing, clipping and fused AdamW. The plain loop's
batches are grouped by length, so it pads little, and it too keeps freed memory for the next step.
Two more rows add the parts of the preset that change what is computed.
"""

import argparse
import random
import statistics
import tempfile
import time
import warnings
from dataclasses import replace
from itertools import count, cycle
from pathlib import Path

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

import shiftright
from shiftright.backends.cpu.machine import default_threads
from shiftright.backends.torch.devices import DTYPES, fastest_precision
from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.training.data.corpus import Corpus
from shiftright.training.data.vocabulary import END_ID, PAD_ID
from shiftright.training.learning.learner import Learner
from shiftright.training.learning.machine import cpu_settings
from shiftright.training.learning.network import Network
from shiftright.training.learning.processes import Processes
from shiftright.training.learning.shortlist import Shortlist
from shiftright.training.preparing.inputs import Inputs
from shiftright.training.preparing.resuming import restore_corpus
from shiftright.training.recipe import PRESETS
from shiftright.training.storage.data_copy import remove_copy
from shiftright.transformer.positions import sinusoids

CPU = torch.device("cpu")
RECIPE = replace(PRESETS["tiny"], optimizer="adamw", learning_rate=1e-3, shortlist=0)


class Plain(nn.Module):
    def __init__(self, stack):
        super().__init__()
        self.embedding = nn.Embedding(stack.vocabulary, stack.width)
        nn.init.normal_(self.embedding.weight, std=stack.width**-0.5)
        self.positions = torch.from_numpy(sinusoids(stack.positions, stack.max_length, stack.width))
        self.dropout = nn.Dropout(RECIPE.dropout)
        self.transformer = nn.Transformer(
            RECIPE.width,
            RECIPE.heads,
            RECIPE.encoder_layers,
            RECIPE.decoder_layers,
            RECIPE.feed_forward,
            RECIPE.dropout,
            RECIPE.activation,
            batch_first=True,
            norm_first=RECIPE.norm_first,
        )
        # The preset drops neither attention weights nor feed-forward activations.
        for layer in *self.transformer.encoder.layers, *self.transformer.decoder.layers:
            layer.dropout = nn.Identity()
        for module in self.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.dropout = 0.0

    def forward(self, source, shifted):
        hidden = self.transformer(
            self.embed(source),
            self.embed(shifted),
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(shifted.shape[1]),
            src_key_padding_mask=source == PAD_ID,
            memory_key_padding_mask=source == PAD_ID,
            tgt_is_causal=True,
        )
        return hidden @ self.embedding.weight.T

    def embed(self, ids):
        scaled = self.embedding(ids) * RECIPE.width**0.5
        return self.dropout(scaled + self.positions[: ids.shape[1]])


def plain_steps(checkpoint, corpus, dtype):
    """Yields the target tokens of each step."""
    model, batches = Plain(checkpoint.spec.decoder), corpus.batches_per_epoch
    optimizer = torch.optim.AdamW(model.parameters(), RECIPE.learning_rate, (0.9, 0.98), fused=True)
    examples = [example for number in range(batches) for example in corpus.batch(number)]
    groups, size = [[]], 0
    for example in sorted(examples, key=lambda pair: (len(pair[1]), len(pair[0]))):
        groups[-1].append(example)
        if (size := size + max(map(len, example))) >= RECIPE.batch_tokens:
            groups, size = [*groups, []], 0
    random.Random(0).shuffle(groups)
    for group in cycle(filter(None, groups)):
        source, labels = (
            pad_sequence([torch.tensor(ids) for ids in side], True, PAD_ID)
            for side in zip(*group, strict=True)
        )
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            logits = model(source, nn.functional.pad(labels[:, :-1], (1, 0), value=END_ID))
            loss = nn.functional.cross_entropy(
                logits.flatten(0, 1),
                labels.flatten(),
                ignore_index=PAD_ID,
                label_smoothing=RECIPE.label_smoothing,
            )
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), RECIPE.clip)
        optimizer.step()
        yield int((labels != PAD_ID).sum())


def our_steps(checkpoint, corpus, dtype, recipe=RECIPE):
    counts = corpus.labels_per_batch(checkpoint.spec.decoder.vocabulary)
    shortlist = Shortlist(counts, recipe.shortlist, seed=0) if recipe.shortlist else None
    learner = Learner(Network(checkpoint, CPU, dtype), END_ID, recipe, Processes(CPU), shortlist)
    for number in count():
        tokens = corpus.target_tokens(number)
        learner.compute_gradients({number: corpus.batch(number)}, tokens)
        learner.update(number + 1, RECIPE.learning_rate)
        yield tokens


def speed(steps, how_many):
    started = time.perf_counter()
    return sum(next(steps) for _ in range(how_many)) / (time.perf_counter() - started)


def main():
    warnings.filterwarnings("ignore", "enable_nested_tensor")  # concerns inference only
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=5, help="per round")
    parser.add_argument("--threads", type=int, default=default_threads())
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, cpu_settings(given.threads):
        files = given.data / "train.en.gz", given.data / "train.de.gz"
        shiftright.train(*files, output=folder, steps=1, learning_rate=1e-9, quiet=True)
        copy = restore_corpus(Path(folder, "training-state"), Inputs())
        checkpoint = open_checkpoint(folder)
        corpus = Corpus(copy, RECIPE.batch_tokens, seed=0)
        remove_copy(copy)  # the corpus keeps its file open
        print("| Precision | Loop | Target tokens/s | Ratio |\n|---|---|---|---|")
        for precision in dict.fromkeys(["float32", fastest_precision(CPU)]):
            setting = checkpoint, corpus, DTYPES[precision]
            sampled = replace(RECIPE, shortlist=PRESETS["tiny"].shortlist)
            loops = {
                "nn.Transformer": plain_steps(*setting),
                "shiftright, same settings": our_steps(*setting),
                "with the shortlist": our_steps(*setting, sampled),
                "with the shortlist and Muon": our_steps(*setting, PRESETS["tiny"]),
            }
            rounds = [
                [speed(loop, given.steps) for loop in loops.values()]
                for _ in range(given.rounds + 1)
            ]
            speeds = [statistics.median(one[1:]) for one in zip(*rounds, strict=True)]  # warmed up
            for name, found in zip(loops, speeds, strict=True):
                print(
                    f"| {precision} | {name} | {found:,.0f} | {found / speeds[0]:.2f} |", flush=True
                )


if __name__ == "__main__":
    main()
