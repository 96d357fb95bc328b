"""Takes checked values out of a request's fields."""

from collections.abc import Mapping
from typing import Any, TypeVar

from shiftright import options
from shiftright.errors import ShiftrightError
from shiftright.server.errors import Refusal
from shiftright.server.parsing.bodies import Fields
from shiftright.server.resources.limits import Limits

T = TypeVar("T")

ENGINE_OPTIONS = options.NAMES - {"logits_callback"}
TEXT_OPTIONS = ("cache_salt", "target_prefix", "regex")  # in a form, even if they read as JSON
_KINDS = {bool: "true or false", int: "a whole number", str: "a string", dict: "an object"}


def take(fields: Fields, name: str, kind: type[T], default: T | None = None) -> T:
    """Remove a field and return its checked value. Without a default, it is required."""
    value = fields.pop(name, None)
    if value is None:
        if default is None:
            raise Refusal(f"The request has no {name}.", name)
        return default
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise Refusal(f"{name} must be {_KINDS.get(kind, 'a list')}.", name)
    return value


def engine_options(
    fields: Fields, limits: Limits, aliases: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Check the fields as decoding options. `aliases` maps a protocol's names to the engine's."""
    found: dict[str, Any] = {}
    for field, value in fields.items():
        name = (aliases or {}).get(field, field)
        if name == "logit_bias" and isinstance(value, dict):  # JSON's keys are strings
            value = {int(k) if k.isdecimal() and len(k) < 10 else k: v for k, v in value.items()}
        if name == "max_new_tokens" and type(value) is int:
            value = min(value, limits.output_tokens)
        try:
            value = options.check_option(name, value, label=field)
        except (ShiftrightError, OverflowError) as error:
            raise Refusal(str(error), field) from None
        limits.check_option(name, value, field)
        if found.setdefault(name, value) != value:
            raise Refusal(f"{field} contradicts another field that sets {name}.", field)
    return found
