"""From a tool's parameters to the JSON schema that its arguments are held to."""

from collections.abc import Callable, Mapping
from typing import Any

from shiftright.generation.grammar import is_enforceable

Schema = dict[str, Any]

_SUBSCHEMA_KEYS = {"items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf"}
_NAMED_SUBSCHEMA_KEYS = {"properties", "patternProperties", "$defs", "definitions"}
_COMBINE = {"allOf", "anyOf", "oneOf", "$ref"}
_ADD_PROPERTIES = {"additionalProperties", "patternProperties", *_COMBINE}


def arguments_schema(function: Mapping[str, Any]) -> Schema:
    """Return a tool's schema with its objects closed, or a model may invent keys for ever."""
    schema = _closed({"type": "object", **(function.get("parameters") or {"properties": {}})})
    if not _merges_objects(schema):
        # Within the arguments, an object that lists no keys is a free dictionary.
        schema = _rewritten(schema, lambda part: _closed(part) if part.get("properties") else part)
    return schema if function.get("strict") else _rewritten(schema, _without_unusable_pattern)


def _closed(schema: Schema) -> Schema:
    listed, required = schema.get("properties"), schema.get("required", [])
    if not isinstance(listed, dict) or _ADD_PROPERTIES & schema.keys():
        return schema
    if isinstance(required, list):  # it may name more than the properties describe
        listed = listed | {name: {} for name in map(str, required) if name not in listed}
    return schema | {"properties": listed, "additionalProperties": False}


def _merges_objects(schema: Schema) -> bool:
    """Whether an object may have its keys from several parts, which then must stay open."""
    merges = False

    def note(part: Schema) -> Schema:
        nonlocal merges
        sources = len(part.keys() & {"properties", "required", *_COMBINE})
        has_several = isinstance(part.get("allOf"), list) and len(part["allOf"]) > 1
        merges |= has_several or (sources > 1 and bool(_COMBINE & part.keys()))
        return part

    _rewritten(schema, note)
    return merges


def _without_unusable_pattern(schema: Schema) -> Schema:
    """Drop a pattern that cannot be enforced, such as pydantic's lookahead for decimals."""
    if not isinstance(pattern := schema.get("pattern"), str) or is_enforceable(pattern):
        return schema
    return {key: value for key, value in schema.items() if key != "pattern"}


def _rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """Apply the change to the schema, and to every schema in it."""
    if isinstance(schema, list):
        return [_rewritten(one, change) for one in schema]
    if not isinstance(schema, dict):
        return schema
    rewritten = dict(schema)
    for key, value in schema.items():
        if key in _SUBSCHEMA_KEYS:
            rewritten[key] = _rewritten(value, change)
        elif key in _NAMED_SUBSCHEMA_KEYS and isinstance(value, dict):
            rewritten[key] = {name: _rewritten(one, change) for name, one in value.items()}
    return change(rewritten)
