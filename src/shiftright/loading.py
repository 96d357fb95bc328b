"""load(): from a model's name to a Model."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from shiftright.backends.choice import (
    BuildBackend,
    check_threads,
    choose_backend,
    choose_draft_backend,
    start_loading,
)
from shiftright.checkpoint.checkpoint import Checkpoint, open_checkpoint
from shiftright.checkpoint.hub import check_model_name
from shiftright.checkpoint.hub_cache import find_in_cache
from shiftright.engine.admission import Budget
from shiftright.engine.draft_model import DraftModel
from shiftright.engine.scheduler import Scheduler
from shiftright.errors import ShiftrightError
from shiftright.generation.drafts import draft_cost, sibling_of
from shiftright.inputs import kinds
from shiftright.inputs.other_names import refuse_unknown
from shiftright.model import Model
from shiftright.tokenization.tokenizer import tokenizer_of
from shiftright.transformer.ops import Backend

CACHE_MIB = Budget.idle_cache_bytes >> 20


def load(
    name: str | os.PathLike[str],
    *,
    precision: str = "float32",
    device: str = "cpu",
    threads: int | None = None,
    revision: str | None = None,
    cache_mib: int = CACHE_MIB,
    draft: bool | str | os.PathLike[str] = True,
    adapter: str | os.PathLike[str] | None = None,
    adapter_revision: str | None = None,
    draft_revision: str | None = None,
    **others: NoReturn,
) -> Model:
    """Loads a Hugging Face checkpoint by hub name or folder.

    "float32" gives transformers' answers; "int8" is several times faster and nearly the same.
    "int4" halves the memory again, for models of a billion weights or more.
    `threads` defaults to the cores that this process may use. `cache_mib` is the most memory that
    keeps earlier prompts, so that one that begins the same way is not computed again.
    `draft` may name a smaller model for speculative decoding, or be False to switch that off.
    By default it is the family's small model, if that is downloaded already.
    `adapter` names a PEFT LoRA adapter to merge in. `name` may be one too, and then finds its base.
    """
    refuse_unknown(others, load.__kwdefaults__ or (), "load", "models")
    check_model_name(name)
    if adapter is not None:
        check_model_name(adapter)
    build_backend = choose_backend(device, precision)
    check_threads(threads)
    if draft_revision is not None and isinstance(draft, bool):
        raise ShiftrightError("draft_revision is given, so name the draft model too.")
    budget = Budget.with_idle_cache(kinds.whole(0, 2**30).check("cache_mib", cache_mib) << 20)
    if draft is False or (draft is True and device != "cpu"):  # PyTorch's bits vary with the batch
        budget = replace(budget, draft_tokens=0)
    checkpoint = open_checkpoint(name, revision, adapter, adapter_revision)
    start_loading(checkpoint, device, precision)  # reading the tokenizer leaves a core free
    tokenizer = tokenizer_of(checkpoint)

    def build(checkpoint: Checkpoint, build_backend: BuildBackend) -> Backend:
        backend = build_backend(checkpoint, threads, tokenizer)
        checkpoint.parameters.tensors.check_unchanged()
        return backend

    def build_draft(small: Checkpoint) -> DraftModel:
        cost = draft_cost(small, checkpoint, tokenizer)
        backend = build(small, choose_draft_backend(checkpoint, device, precision))
        return DraftModel(backend, small.spec.decoder, checkpoint.spec.decoder, cost)

    draft_model = missing_draft = None
    if not isinstance(draft, bool):
        check_model_name(draft)
        small = open_checkpoint(draft, draft_revision)
        draft_model = build_draft(small)
        draft, draft_revision = small.origins[-1].name, small.origins[-1].revision
    elif budget.draft_tokens and (sibling := sibling_of(checkpoint)):
        with suppress(ShiftrightError, OSError):  # nobody asked for it, so it may not fail the load
            if folder := find_in_cache(sibling, "main"):
                draft_model = build_draft(open_checkpoint(folder))
            else:
                missing_draft = sibling
    backend = build(checkpoint, build_backend)

    settings: dict[str, Any] = {"precision": precision, "device": device, "threads": threads}
    settings |= {"cache_mib": cache_mib, "draft": draft, "draft_revision": draft_revision}
    base, *adapters = checkpoint.origins[-2:]  # by name and commit, which find the same files
    if adapters:
        settings |= {"adapter": adapters[0].name, "adapter_revision": adapters[0].revision}
    load_again = partial(load, base.name, revision=base.revision, **settings)
    scheduler = Scheduler(backend, budget, draft_model)
    return Model(checkpoint, tokenizer, backend, scheduler, load_again, missing_draft)
