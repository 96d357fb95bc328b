"""The serve command."""

import sys
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from typer import Option

from shiftright.checkpoint import hub
from shiftright.errors import ShiftrightError, require_extra
from shiftright.loading import CACHE_MIB, load
from shiftright.server.resources.limits import Limits

_LIBRARIES = ("fastapi", "uvicorn", "prometheus_client", "python_multipart", "py3langid")

_model = partial(Option, rich_help_panel="Models")
_access = partial(Option, rich_help_panel="Access")
_limit = partial(Option, rich_help_panel="Limits", min=1)


@dataclass(frozen=True)
class AccessFlags:
    host: Annotated[str, _access(help="The address to listen on.")] = "127.0.0.1"
    port: Annotated[int, _access(min=0, max=65535, help="0 picks a free one.")] = 8000
    api_key: Annotated[
        list[str] | None,
        _access(envvar="SHIFTRIGHT_API_KEY", help="What clients must send. Repeat it for more."),
    ] = None
    no_api_key: Annotated[
        bool, _access("--no-api-key", help="Let anyone who reaches --host use the server.")
    ] = False
    share_cache: Annotated[
        bool, _access("--share-cache", help="Let all clients share cached prompts, if trusted.")
    ] = False
    allow_host: Annotated[
        list[str] | None, _access(help="A further name that clients reach the server by.")
    ] = None
    allow_origin: Annotated[
        list[str] | None, _access(help="A site whose pages may call it: https://example.org.")
    ] = None


@dataclass(frozen=True)
class LimitFlags:
    max_body_bytes: Annotated[int, _limit(help="Of a request or document.")] = Limits.body_bytes
    max_input_tokens: Annotated[int, _limit(help="Of a prompt or conversation.")] = (
        Limits.input_tokens
    )
    max_output_tokens: Annotated[int, _limit(help="Of one choice.")] = Limits.output_tokens
    max_beams: Annotated[int, _limit(help="The largest num_beams.")] = Limits.beams
    max_n: Annotated[int, _limit(help="Choices per prompt.")] = Limits.n
    max_texts: Annotated[int, _limit(help="Texts or choices per request.")] = Limits.texts
    max_requests: Annotated[int, _limit(help="At one time; more get 429.")] = Limits.requests
    max_audio_bytes: Annotated[int, _limit(help="Of an uploaded recording.")] = Limits.audio_bytes
    max_audio_seconds: Annotated[int, _limit(help="Of a recording.")] = Limits.audio_seconds
    max_working_mib: Annotated[
        int, _limit(help="Memory for all requests together; more wait their turn.")
    ] = Limits.working_mib


def serve(
    *,
    model: Annotated[
        list[str],
        _model("--model", "-m", help="A hub name or a folder, or NAME=PATH. Repeat it for more."),
    ],
    precision: Annotated[str, _model(help="float32 is exact; int8 or int4 is faster.")] = "float32",
    device: Annotated[str, _model(help="Where the models run.")] = "cpu",
    threads: Annotated[int | None, _model(help="Per model. By default, one per core.")] = None,
    revision: Annotated[str | None, _model(help="A branch, tag or commit on the hub.")] = None,
    cache_mib: Annotated[int, _model(help="Per model, to keep earlier prompts.")] = CACHE_MIB,
    adapter: Annotated[
        str | None, _model(help="A PEFT LoRA adapter for the one model. --model may name one too.")
    ] = None,
    adapter_revision: Annotated[str | None, _model(help="Like --revision, for --adapter.")] = None,
    draft: Annotated[
        str | None, _model(help="A smaller model of the one model's family, to guess tokens ahead.")
    ] = None,
    no_draft: Annotated[bool, _model("--no-draft", help="Guess no tokens ahead.")] = False,
    access: AccessFlags,
    limits: LimitFlags,
    drain_seconds: Annotated[int, _limit(help="For running requests, after SIGTERM.")] = 30,
) -> None:
    """Serve models to OpenAI and LibreTranslate clients, with a playground at /.

    Example: shiftright serve -m google-t5/t5-small -m HuggingFaceTB/SmolLM2-135M-Instruct
    """
    require_extra("shiftright serve", "serve", *_LIBRARIES)
    from shiftright.server.access import Access, is_loopback
    from shiftright.server.app import create_app
    from shiftright.server.transport import listening

    is_local = is_loopback(access.host)
    if not is_local and access.api_key is None and not access.no_api_key:
        raise ShiftrightError(
            f"On {access.host}, other machines may reach the server. Set a key with "
            "SHIFTRIGHT_API_KEY or --api-key, or let anyone in with --no-api-key."
        )
    if access.api_key is not None and access.no_api_key:
        raise ShiftrightError("An API key is set, so leave out --no-api-key.")
    paths = model_paths(model)
    if adapter is not None and len(set(paths.values())) > 1:
        raise ShiftrightError(
            "--adapter goes with one model. To serve several, name each adapter with --model."
        )
    if draft is not None and len(set(paths.values())) > 1:
        raise ShiftrightError("--draft goes with one model. Start a server for each.")
    if draft and no_draft:
        raise ShiftrightError("Give either --draft or --no-draft.")
    hosts, origins = access.allow_host or (), access.allow_origin or ()
    allowed = Access(access.api_key, hosts, origins, is_local, access.share_cache)
    given = {name.removeprefix("max_"): value for name, value in vars(limits).items()}
    with listening.bind(access.host, access.port) as bound:
        loaded = {
            path: load(
                path,
                precision=precision,
                device=device,
                threads=threads,
                revision=revision,
                cache_mib=cache_mib,
                draft=draft or not no_draft,
                adapter=adapter,
                adapter_revision=adapter_revision,
            )
            for path in dict.fromkeys(paths.values())
        }
        first, *others = loaded.values()
        if first.draft_hint and not others:  # it names --draft, which goes with one model
            print(first.draft_hint, file=sys.stderr)
        models = {name: loaded[path] for name, path in paths.items()}
        if any(one.spec.takes_audio for one in models.values()):
            require_extra("Serving a speech model", "speech", "av")
        listening.serve(create_app(models, allowed, Limits(**given)), bound, drain_seconds)


def model_paths(given: list[str]) -> dict[str, str]:
    """Return each model's folder or hub name, by the id that clients use."""
    paths: dict[str, str] = {}
    for text in given:
        name, sign, path = text.partition("=")
        if not sign or hub.is_local(text):  # a folder may be called lr=0.1
            name = path = text
        if not name or not path:
            raise ShiftrightError(f"--model {text} needs both parts, as in --model tuned=./run-3.")
        if paths.setdefault(name, path) != path:
            raise ShiftrightError(f"Two models are named {name}. Give each its own name.")
    return paths
