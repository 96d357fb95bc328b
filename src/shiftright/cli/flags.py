"""The flags that commands share, in groups. Each field of a group is one flag."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from enum import StrEnum
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from shiftright import options
from shiftright.checkpoint.identity import WeightsIdentity
from shiftright.checkpoint.origins import find_origins
from shiftright.errors import ShiftrightError
from shiftright.files.reading import Input
from shiftright.loading import CACHE_MIB, load
from shiftright.model import Model

TextArgument = Annotated[
    str | None, Argument(help="The text. Without it, --input or standard input.")
]
Lines = Annotated[
    bool, Option("--lines", help="Take each line as an input, and print one for each.")
]
From = Annotated[str | None, Option("--from", help="As a translation from this language.")]
To = Annotated[str | None, Option("--to", help="As a translation into this language.")]

_model = partial(Option, rich_help_panel="Model")
_file = partial(Option, rich_help_panel="Input and output")
_beams = partial(Option, rich_help_panel="Beam search (the checkpoint sets all defaults)")
_sampling = partial(Option, rich_help_panel="Sampling")
_length = partial(Option, rich_help_panel="Length and repetition")
_control = partial(Option, rich_help_panel="Wording and format")
_ids = partial(Option, rich_help_panel="Token ids")

Overwrite = Annotated[
    bool, _file("--overwrite", help="Replace the output, even if it holds a person's work.")
]


@dataclass(frozen=True)
class ModelFlags:
    model: Annotated[str, _model("--model", "-m", help="A hub name or a folder.")]
    precision: Annotated[str, _model(help="float32 is exact; int8 and int4 are faster.")] = (
        "float32"
    )
    device: Annotated[str, _model(help="Where the model runs.")] = "cpu"
    threads: Annotated[int | None, _model(help="By default, one per usable core.")] = None
    revision: Annotated[str | None, _model(help="A branch, tag or commit on the hub.")] = None
    cache_mib: Annotated[int, _model(help="Memory that keeps earlier prompts for reuse.")] = (
        CACHE_MIB
    )

    draft: Annotated[
        str | None, _model(help="A smaller model of the same family, to guess tokens ahead.")
    ] = None
    no_draft: Annotated[bool, _model("--no-draft", help="Guess no tokens ahead.")] = False
    adapter: Annotated[
        str | None, _model(help="A PEFT LoRA adapter to merge in: a hub name or a folder.")
    ] = None
    adapter_revision: Annotated[str | None, _model(help="Like --revision, for --adapter.")] = None

    def weights_digest(self) -> str:
        """Identify the model and its adapters without loading them."""
        origins = find_origins(self.model, self.revision, self.adapter, self.adapter_revision)
        return WeightsIdentity([origin.folder for origin in origins]).digest

    def load(self) -> Model:
        if self.draft and self.no_draft:
            raise ShiftrightError("Give either --draft or --no-draft.")
        return load(
            self.model,
            precision=self.precision,
            device=self.device,
            threads=self.threads,
            revision=self.revision,
            cache_mib=self.cache_mib,
            draft=self.draft or not self.no_draft,
            adapter=self.adapter,
            adapter_revision=self.adapter_revision,
        )


@dataclass(frozen=True)
class FileFlags:
    input: Annotated[Path | None, _file("--input", "-i", help="Read the text from a file.")] = None
    output: Annotated[
        Path | None, _file("--output", "-o", help="Write a UTF-8 file, once all has succeeded.")
    ] = None
    encoding: Annotated[str, _file(help="Of input that has no byte-order mark.")] = "utf-8"
    json: Annotated[bool, _file("--json", help="Print one JSON object per result.")] = False
    overwrite: Overwrite = False


@dataclass(frozen=True)
class TableFlags:
    column: Annotated[
        str | None, _file(help="Take each row of a JSONL or CSV file, and this field as its input.")
    ] = None
    output_column: Annotated[
        str | None, _file(help="The field to add to each row: completion, or score.")
    ] = None


class EarlyStopping(StrEnum):
    true = "true"
    false = "false"
    never = "never"


@dataclass(frozen=True)
class DecodingFlags:
    num_beams: Annotated[int | None, _beams(help="Sequences kept per step; 1 is greedy.")] = None
    length_penalty: Annotated[float | None, _beams(help="Above 0 favours longer beams.")] = None
    early_stopping: Annotated[
        EarlyStopping | None, _beams(help="true: stop as soon as enough beams have ended.")
    ] = None
    merge_beams: Annotated[
        bool | None, _beams(help="For one result, skip beams that cannot win. int8 does.")
    ] = None
    num_return_sequences: Annotated[int | None, _beams(help="Results per prompt.")] = None
    num_beam_groups: Annotated[int | None, _beams(help="Groups of beams that differ.")] = None
    diversity_penalty: Annotated[float | None, _beams(help="Keeps the groups apart.")] = None
    renormalize_logits: Annotated[bool | None, _beams(help="After bans and penalties.")] = None

    temperature: Annotated[float | None, _sampling(help="Sample; lower is more careful.")] = None
    top_k: Annotated[int | None, _sampling(help="Sample from the k likeliest tokens.")] = None
    top_p: Annotated[float | None, _sampling(help="Sample from this much probability.")] = None
    min_p: Annotated[float | None, _sampling(help="Drop tokens below p times the best.")] = None
    typical_p: Annotated[float | None, _sampling(help="Sample from typical tokens.")] = None
    epsilon_cutoff: Annotated[float | None, _sampling(help="Drop tokens less likely.")] = None
    do_sample: Annotated[bool | None, _sampling(help="Switch sampling on or off.")] = None
    seed: Annotated[int | None, _sampling(help="Makes sampling repeatable.")] = None

    max_new_tokens: Annotated[int | None, _length(help="The most tokens to generate.")] = None
    min_new_tokens: Annotated[int | None, _length(help="The fewest tokens to generate.")] = None
    max_length: Annotated[int | None, _length(help="A maximum that counts the prompt.")] = None
    min_length: Annotated[int | None, _length(help="A minimum that counts the prompt.")] = None
    stop: Annotated[list[str] | None, _length(help="End before this text. Repeatable.")] = None
    repetition_penalty: Annotated[float | None, _length(help="Above 1 avoids repeats.")] = None
    presence_penalty: Annotated[float | None, _length(help="Cost of any repeat.")] = None
    frequency_penalty: Annotated[float | None, _length(help="Cost per earlier use.")] = None
    no_repeat_ngram_size: Annotated[int | None, _length(help="Never repeat n tokens.")] = None

    target_prefix: Annotated[str | None, _control(help="The output begins with this.")] = None
    return_alternatives: Annotated[
        bool | None, _control("--return-alternatives", help="Results differ after the prefix.")
    ] = None
    force_words: Annotated[list[str] | None, _control(help="A required phrase. Repeatable.")] = None
    bad_words: Annotated[list[str] | None, _control(help="A banned phrase. Repeatable.")] = None
    regex: Annotated[str | None, _control(help="The output matches this.")] = None
    json_schema: Annotated[str | None, _control(help="As JSON text, or a file's name.")] = None
    top_logprobs: Annotated[int | None, _control(help="Runners-up per token, in --json.")] = None

    logit_bias: Annotated[
        list[str] | None, _ids(metavar="ID=BIAS", help="Add to a token's score. Repeatable.")
    ] = None
    suppress_tokens: Annotated[list[int] | None, _ids(help="A banned token. Repeatable.")] = None
    eos_token_id: Annotated[list[int] | None, _ids(help="An end token. Repeatable.")] = None
    forced_bos_token_id: Annotated[int | None, _ids(help="The first token.")] = None
    forced_eos_token_id: Annotated[int | None, _ids(help="The token at the limit.")] = None

    def options(self) -> dict[str, Any]:
        """Return the options that were given, checked before the model loads."""
        given = {name: value for name, value in asdict(self).items() if value not in (None, [])}
        if mode := self.early_stopping:
            given["early_stopping"] = {"true": True, "false": False}.get(mode, mode.value)
        if self.logit_bias:
            given["logit_bias"] = dict(map(_bias, self.logit_bias))
        if self.json_schema and not self.json_schema.lstrip().startswith("{"):
            given["json_schema"] = Input(None, Path(self.json_schema), "utf-8").read()
        return {name: options.check_option(name, value) for name, value in given.items()}


def _bias(text: str) -> tuple[int, float]:
    token, _, bias = text.partition("=")
    try:
        return int(token), float(bias)
    except ValueError:
        raise ShiftrightError(
            f"--logit-bias takes a token id and a number, as in 13=-2.5, not {text!r}."
        ) from None


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that typer sees each field of its dataclass parameters as a flag."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**values: Any) -> None:
        filled = {n: g(**{f: values.pop(f) for f in fields[n]}) for n, g in groups.items()}
        command(**values, **filled)

    flat = [p for name in own for p in fields.get(name, {name: own[name]}).values()]
    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in flat])
    run.__dict__["__signature__"] = signature
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run
