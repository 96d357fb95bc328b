"""The train command."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from shiftright.training import api

_data = partial(Option, rich_help_panel="Data (any file may be gzipped)")
_run = partial(Option, rich_help_panel="Run")
_budget = partial(Option, rich_help_panel="Budget (the first one spent ends the run)")
_model = partial(Option, rich_help_panel="A new model (the preset sets the defaults)")
_learning = partial(Option, rich_help_panel="Learning (the preset sets the defaults)")
_lora = partial(Option, rich_help_panel="LoRA (with --model)")
_checks = partial(Option, rich_help_panel="Validating and saving")


@dataclass(frozen=True)
class PairFlags:
    source: Annotated[Path | None, _data(help="Sentences, one per line.")] = None
    target: Annotated[Path | None, _data(help="Their translations, line by line.")] = None
    data: Annotated[Path | None, _data(help="Or one file of pairs, messages or texts.")] = None
    prompt_column: Annotated[str | None, _data(help="The column or key with the prompts.")] = None
    completion_column: Annotated[str | None, _data(help="The one with their answers.")] = None
    text_column: Annotated[str | None, _data(help="Or the one with plain texts.")] = None
    source_language: Annotated[str | None, _data("--from", help="A code such as en.")] = None
    target_language: Annotated[str | None, _data("--to", help="A code such as de.")] = None
    encoding: Annotated[str, _data(help="Of files that have no byte-order mark.")] = "utf-8"


@dataclass(frozen=True)
class ValidationFlags:
    valid_source: Annotated[Path | None, _data(help="Sentences to measure progress on.")] = None
    valid_target: Annotated[Path | None, _data(help="Their translations.")] = None
    valid_data: Annotated[Path | None, _data(help="Or both in one file.")] = None


@dataclass(frozen=True)
class RunFlags:
    output: Annotated[Path, _run("--output", "-o", help="A new folder for the model.")]
    preset: Annotated[str | None, _run(help="tiny (default), base or tiny-decoder.")] = None
    model: Annotated[
        str | None, _run("--model", "-m", help="Fine-tune this hub name or folder instead.")
    ] = None
    revision: Annotated[str | None, _run(help="That model's branch, tag or commit.")] = None
    resume: Annotated[bool, _run("--resume", help="Continue the output folder's run.")] = False
    overwrite: Annotated[bool, _run("--overwrite", help="Replace the folder's model.")] = False
    device: Annotated[str, _run(help="cpu, cuda or mps.")] = "cpu"
    precision: Annotated[
        str | None, _run(help="Of products: float32 or bfloat16. By default, the faster.")
    ] = None
    threads: Annotated[int | None, _run(help="By default, one per usable core.")] = None
    quiet: Annotated[bool, _run("--quiet", help="Show no progress.")] = False


@dataclass(frozen=True)
class RecipeFlags:
    minutes: Annotated[float | None, _budget(help="Time, validation included.")] = None
    steps: Annotated[int | None, _budget(help="Updates of the weights.")] = None
    epochs: Annotated[float | None, _budget(help="Passes over the data.")] = None
    vocabulary: Annotated[int | None, _model(help="The most subwords to learn.")] = None
    width: Annotated[int | None, _model(help="Of each token's vector.")] = None
    feed_forward: Annotated[int | None, _model(help="The feed-forward layers' width.")] = None
    heads: Annotated[int | None, _model(help="Attention heads per layer.")] = None
    encoder_layers: Annotated[int | None, _model(help="The encoder's depth.")] = None
    decoder_layers: Annotated[int | None, _model(help="The decoder's depth.")] = None
    norm_first: Annotated[
        bool | None, _model("--norm-first/--norm-after", help="Before or after each sublayer.")
    ] = None
    activation: Annotated[str | None, _model(help="relu, gelu or silu.")] = None
    batch_tokens: Annotated[int | None, _learning(help="Tokens per batch and process.")] = None
    accumulate: Annotated[int | None, _learning(help="Batches per update.")] = None
    max_length: Annotated[int | None, _learning(help="Drop examples with more tokens.")] = None
    optimizer: Annotated[str | None, _learning(help="muon or adamw.")] = None
    learning_rate: Annotated[float | None, _learning(help="At its peak.")] = None
    schedule: Annotated[str | None, _learning(help="linear, inverse-sqrt or constant.")] = None
    warmup_steps: Annotated[int | None, _learning(help="At most a tenth of the run.")] = None
    weight_decay: Annotated[float | None, _learning(help="Of matrices.")] = None
    clip: Annotated[float | None, _learning(help="The largest gradient norm; 0 is off.")] = None
    dropout: Annotated[float | None, _learning(help="Raise it if the model overfits.")] = None
    dropout_epochs: Annotated[int | None, _learning(help="Dropout grows over this many.")] = None
    label_smoothing: Annotated[float | None, _learning(help="From 0 to below 1.")] = None
    shortlist: Annotated[
        int | None, _learning(help="Score a sample of this many tokens per batch; 0 for all.")
    ] = None
    average: Annotated[
        float | None, _learning(help="Average the weights over about this share of the run.")
    ] = None
    seed: Annotated[int | None, _learning(help="Of first weights, order and dropout.")] = None
    valid_every: Annotated[int | None, _checks(help="In steps; by default ten times.")] = None
    valid_pairs: Annotated[int | None, _checks(help="Validate on at most this many.")] = None
    keep_best: Annotated[str | None, _checks(help="By validation bleu or loss.")] = None
    save_every: Annotated[int | None, _checks(help="In steps; by default every 2 minutes.")] = None
    lora_rank: Annotated[int | None, _lora(help="Train only adapters of this rank, as 8.")] = None
    merge: Annotated[bool | None, _lora("--merge", help="Save a whole model instead.")] = None


def train(
    *, pairs: PairFlags, validation: ValidationFlags, run: RunFlags, recipe: RecipeFlags
) -> None:
    """Train a model from scratch or fine-tune one, on pairs, chats or plain text.

    Example: shiftright train --source a.en --target a.de --from en --to de --minutes 15 -o my-model

    Example: shiftright train --model my-chat-model --data chats.jsonl --lora-rank 8 -o tuned
    """
    api.train(**asdict(pairs), **asdict(validation), **asdict(run), **asdict(recipe))
