"""The grammar of an answer that calls tools, in llguidance's dialect of Lark."""

import json
import re
from collections.abc import Mapping

from shiftright.generation.grammar import json_rule
from shiftright.generation.tool_schemas import arguments_schema
from shiftright.inputs.tools import ToolOffer
from shiftright.tokenization.tools.call_format import ID_FIELD, CallFormat


def tool_rules(
    offer: ToolOffer, form: CallFormat, special: Mapping[str, int], has_text_rule: bool
) -> str | None:
    """Return the rules for `answer`, or None if any will do. They may use the rule `text`.

    `special` has the id of each special token that the format spells out.
    """
    marker = form.start_marker
    calls = f'" "? {literal(form.opening, special)} calls'
    if offer.is_required:
        rules = [f"answer: {calls}"]
    elif has_text_rule:
        rules = [f"answer: {calls} | text"]
    elif not offer.is_strict:
        return None
    elif marker:  # free text, up to the marker if that comes
        lazy = "" if marker in special else "[lazy]"
        rest = literal(form.opening.removeprefix(marker), special)
        lead = f"lead{lazy}: FREE {literal(marker, special)}"
        rules = [f"answer: FREE | lead {rest} calls", lead, r"FREE: /(.|\n)*/"]
    else:  # free text, up to a line that opens as a call does
        lead = f"lead[lazy]: LINES {json.dumps(form.opening)}"
        rules = ["answer: FREE | lead calls", lead, r"FREE: /(.|\n)*/", r"LINES: /((.|\n)*\n)?/"]

    more = ""
    if form.separator is not None and not offer.is_single:
        more = f"({literal(form.separator, special)} call)*"
    rules.append(f"calls: call {more} {literal(form.closing, special)}")
    choices = []
    for index, (name, function) in enumerate(offer.callable.items()):
        choices.append(f"{literal(name + form.middle, special)} arguments_{index}")
        rule = json_rule(arguments_schema(function), is_lenient=not function.get("strict"))
        rules.append(f"arguments_{index}: {rule}")
    return "\n".join([*rules, f"call: {' | '.join(choices)}"])


def literal(part: str, special: Mapping[str, int]) -> str:
    """Write a text in Lark, without any call's id, which the model need not make up."""
    tokens = "|".join(map(re.escape, sorted(special, key=len, reverse=True)))
    text = ID_FIELD.sub("", part)
    pieces = filter(None, re.split(f"({tokens})", text) if special else [text])
    return " ".join(
        f"<[{special[piece]}]>" if piece in special else json.dumps(piece, ensure_ascii=False)
        for piece in pieces
    )
