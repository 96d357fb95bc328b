"""The grammar of an answer that calls tools, in llguidance's dialect of Lark."""

import json
import re
from collections.abc import Mapping
from typing import Any

from shiftright.generation.grammar import is_enforceable, json_rule
from shiftright.inputs.tools import ToolOffer
from shiftright.tokenization.tools.call_format import ID_FIELD, CallFormat

_ADD_PROPERTIES = {"additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref"}


def tool_rules(
    offer: ToolOffer, form: CallFormat, special: Mapping[str, int], has_text_rule: bool
) -> str | None:
    """Rules for `answer`, or None if any will do. It may use the caller's rule `text`.

    `special` has the id of each special token that the format spells out.
    """
    marker = form.start_marker
    calls = f'" "? {_literal(form.opening, special)} calls'
    if offer.is_required:
        rules = [f"answer: {calls}"]
    elif has_text_rule:
        rules = [f"answer: {calls} | text"]
    elif not offer.is_strict:
        return None
    elif marker:  # free text, up to the marker if that comes
        lazy = "" if marker in special else "[lazy]"
        rest = _literal(form.opening.removeprefix(marker), special)
        lead = f"lead{lazy}: FREE {_literal(marker, special)}"
        rules = [f"answer: FREE | lead {rest} calls", lead, r"FREE: /(.|\n)*/"]
    else:  # free text, up to a line that opens as a call does
        lead = f"lead[lazy]: LINES {json.dumps(form.opening)}"
        rules = ["answer: FREE | lead calls", lead, r"FREE: /(.|\n)*/", r"LINES: /((.|\n)*\n)?/"]

    more = ""
    if form.separator is not None and not offer.is_single:
        more = f"({_literal(form.separator, special)} call)*"
    rules.append(f"calls: call {more} {_literal(form.closing, special)}")
    choices = []
    for index, (name, function) in enumerate(offer.callable.items()):
        choices.append(f"{_literal(name + form.middle, special)} arguments_{index}")
        schema = _arguments_schema(function.get("parameters") or {"properties": {}})
        is_lenient = not function.get("strict")
        schema = _with_enforceable_patterns(schema) if is_lenient else schema
        rules.append(f"arguments_{index}: {json_rule(schema, is_lenient)}")
    return "\n".join([*rules, f"call: {' | '.join(choices)}"])


def _arguments_schema(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A function takes only the parameters that it lists, unless it says otherwise."""
    schema = {"type": "object", **parameters}
    listed, required = schema.get("properties"), schema.get("required", [])
    if not isinstance(listed, dict) or _ADD_PROPERTIES & schema.keys():
        return schema
    if isinstance(required, list):  # it may name more than the properties describe
        listed = listed | {name: {} for name in map(str, required) if name not in listed}
    return schema | {"properties": listed, "additionalProperties": False}


def _with_enforceable_patterns(schema: Any) -> Any:
    """Without those that look ahead, say, as pydantic's for decimals and zod's for emails do."""
    if isinstance(schema, list):
        return list(map(_with_enforceable_patterns, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key in ("const", "enum") else _with_enforceable_patterns(value)
        for key, value in schema.items()
        if key != "pattern" or not isinstance(value, str) or is_enforceable(value)
    }


def _literal(part: str, special: Mapping[str, int]) -> str:
    """Without the call's id, which the model need not make up."""
    tokens = "|".join(map(re.escape, sorted(special, key=len, reverse=True)))
    text = ID_FIELD.sub("", part)
    pieces = filter(None, re.split(f"({tokens})", text) if special else [text])
    return " ".join(
        f"<[{special[piece]}]>" if piece in special else json.dumps(piece, ensure_ascii=False)
        for piece in pieces
    )
