"""What all requests to one loaded model share."""

from dataclasses import dataclass

from shiftright.checkpoint.identity import WeightsIdentity
from shiftright.checkpoint.settings import Settings
from shiftright.engine.scheduler import Scheduler
from shiftright.generation.constraints import ConstraintCompiler
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.transformer.ops import Backend
from shiftright.transformer.spec import ModelSpec


@dataclass(frozen=True)
class Resources:
    spec: ModelSpec
    settings: Settings
    tokenizer: Tokenizer
    constraints: ConstraintCompiler
    scheduler: Scheduler
    weights: WeightsIdentity
    backend: Backend
    adapter_digests: tuple[str, ...] = ()
