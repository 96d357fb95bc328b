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
from shiftright.model import Model, load

Text = Annotated[str | None, Argument(help="The text. Without it, --input or standard input.")]

_model = partial(Option, rich_help_panel="Model")
_file = partial(Option, rich_help_panel="Input and output")
_decoding = partial(Option, rich_help_panel="Decoding (the checkpoint sets the defaults)")


@dataclass(frozen=True)
class ModelFlags:
    model: Annotated[str, _model("--model", "-m", help="A hub name or a folder.")]
    precision: Annotated[str, _model(help="float32 is exact; int8 is faster.")] = "float32"
    device: Annotated[str, _model(help="Where the model runs.")] = "cpu"
    threads: Annotated[int | None, _model(help="By default, one per usable core.")] = None
    revision: Annotated[str | None, _model(help="A branch, tag or commit on the hub.")] = None

    def load(self) -> Model:
        return load(
            self.model,
            precision=self.precision,
            device=self.device,
            threads=self.threads,
            revision=self.revision,
        )


@dataclass(frozen=True)
class FileFlags:
    input: Annotated[Path | None, _file("--input", "-i", help="Read the text from a file.")] = None
    output: Annotated[
        Path | None, _file("--output", "-o", help="Write a UTF-8 file, once all has succeeded.")
    ] = None
    encoding: Annotated[str, _file(help="Of input that has no byte-order mark.")] = "utf-8"
    json: Annotated[bool, _file("--json", help="Print one JSON object per result.")] = False


class EarlyStopping(StrEnum):
    true = "true"
    false = "false"
    never = "never"


@dataclass(frozen=True)
class DecodingFlags:
    num_beams: Annotated[int | None, _decoding(help="Sequences kept per step; 1 is greedy.")] = None
    length_penalty: Annotated[float | None, _decoding(help="Above 0 favours longer beams.")] = None
    early_stopping: Annotated[
        EarlyStopping | None, _decoding(help="true: stop as soon as enough beams have ended.")
    ] = None
    num_return_sequences: Annotated[int | None, _decoding(help="Results per prompt.")] = None
    temperature: Annotated[float | None, _decoding(help="Sample; lower is more careful.")] = None
    top_k: Annotated[int | None, _decoding(help="Sample from the k likeliest tokens.")] = None
    top_p: Annotated[float | None, _decoding(help="Sample from this much probability.")] = None
    do_sample: Annotated[bool | None, _decoding(help="Switch sampling on or off.")] = None
    seed: Annotated[int | None, _decoding(help="Makes sampling repeatable.")] = None
    max_new_tokens: Annotated[int | None, _decoding(help="The most tokens to generate.")] = None
    min_new_tokens: Annotated[int | None, _decoding(help="The fewest tokens to generate.")] = None
    max_length: Annotated[int | None, _decoding(help="A maximum that counts the prompt.")] = None
    min_length: Annotated[int | None, _decoding(help="A minimum that counts the prompt.")] = None
    repetition_penalty: Annotated[float | None, _decoding(help="Above 1 avoids repeats.")] = None
    no_repeat_ngram_size: Annotated[int | None, _decoding(help="Never repeat n tokens.")] = None
    forced_bos_token_id: Annotated[int | None, _decoding(help="The first token.")] = None
    forced_eos_token_id: Annotated[int | None, _decoding(help="The token at the limit.")] = None

    def options(self) -> dict[str, Any]:
        """The options that were given, checked, so that a slip shows before the model loads."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        if mode := self.early_stopping:
            given["early_stopping"] = {"true": True, "false": False}.get(mode, mode.value)
        return {name: options.checked(name, value) for name, value in given.items()}


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of each dataclass parameter, and gives the command the dataclass."""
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
