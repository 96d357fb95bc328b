"""Regular expressions, JSON schemas and tool calls as token masks, through llguidance."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftright.errors import ShiftrightError, require_extra
from shiftright.tokenization.spelling import Spelling

# With free whitespace, small models write it for ever.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_LENIENT = {"lenient": True, "coerce_one_of": True}
# Where only one text can follow, the model still chooses among all its spellings of it.
_HEADER = '%llguidance {"no_forcing": true}'
# The whole output must match, so these say nothing. An odd run of backslashes escapes the $.
_ANCHORS = re.compile(r"\A\^|(?<!\\)((?:\\\\)*)\$\Z")


class _Tokens:
    """A vocabulary in the shape that llguidance's TokenizerWrapper reads."""

    bos_token_id = None

    def __init__(self, spelling: Spelling, end_token: int) -> None:
        self.eos_token_id = end_token
        self.special_token_ids = sorted(
            {i for i, t in enumerate(spelling.tokens) if not t} | {end_token}
        )
        self.tokens = [token or b"<%d>" % i for i, token in enumerate(spelling.tokens)]

    def __call__(self, text: bytes) -> list[int]:
        return []  # only asked for text that is forced; see _HEADER


def _require_library() -> None:
    require_extra("A regex, a json_schema or an enforced tool call", "grammar", "llguidance")


def token_table(spelling: Spelling, end_tokens: Sequence[int]) -> Any:
    _require_library()
    import llguidance

    if not end_tokens:
        raise ShiftrightError("regex and json_schema need an end token. Give eos_token_id.")
    wrapper = llguidance.TokenizerWrapper(_Tokens(spelling, end_tokens[0]))
    return llguidance.LLTokenizer(wrapper, eos_token=list(end_tokens))


def json_rule(schema: Mapping[str, Any], is_lenient: bool = False) -> str:
    """A lenient one passes over the keywords that cannot be enforced, and refuses none."""
    settings = _LAYOUT | _LENIENT if is_lenient else _LAYOUT
    return f"%json {json.dumps({'x-guidance': settings, **schema})}"


def is_enforceable(pattern: str) -> bool:
    """For the `pattern` of a string in a JSON schema."""
    _require_library()
    from llguidance import LLMatcher

    source = LLMatcher.grammar_from_json_schema({"type": "string", "pattern": pattern})
    return not LLMatcher.validate_grammar(source)


def text_rules(regex: str | None, schema: str | None, drops_space: bool) -> str:
    """Rules for `text`. With `drops_space`, decoding removes a first space, so one may come."""
    from llguidance import regex_to_lark

    if schema is None:
        pattern = _ANCHORS.sub(r"\1", regex or "")
        return f"text: /{regex_to_lark(' ?' * drops_space + f'(?:{pattern})')}/"
    space = '" "? ' * drops_space
    return f"text: {space}value\nvalue: {json_rule(json.loads(schema))}"


class Grammar:
    def __init__(self, table: Any, rules: str, name: str) -> None:
        """`rules` define `start`. `name` says in errors what they were made from."""
        from llguidance import LLMatcher

        source = LLMatcher.grammar_from_lark(f"{_HEADER}\n{rules}")
        self._start = LLMatcher(table, source, log_level=0)
        self._vocabulary, self._name = table.vocab_size, name
        if self._start.is_error():
            raise ShiftrightError(f"The {name} is not usable: {_cause(self._start.get_error())}.")

    def follower(self) -> "_Follower":
        return _Follower(self._start, self._vocabulary, self._name)


class _Follower:
    """One request's matchers: those of the current step's rows, and of their parents."""

    def __init__(self, start: Any, vocabulary: int, name: str) -> None:
        self._start = start
        self._vocabulary, self._name = vocabulary, name
        self._matchers: dict[tuple[int, ...], Any] = {}

    def __call__(self, tokens: tuple[int, ...]) -> NDArray[np.bool_]:
        self._matchers = {k: m for k, m in self._matchers.items() if 0 <= len(tokens) - len(k) <= 1}
        parent = self._matchers.get(tokens[:-1])
        self._matchers[tokens] = matcher = (parent or self._start).deep_copy()
        matcher.consume_tokens(list(tokens[-1:] if parent else tokens))
        bits = np.frombuffer(matcher.compute_bitmask(), np.uint8)
        if matcher.is_error():
            raise ShiftrightError(
                f"The output cannot match the {self._name} ({_cause(matcher.get_error())})."
                " Check that target_prefix fits it, and that the model's vocabulary can spell it."
            )
        return np.unpackbits(bits, count=self._vocabulary, bitorder="little").view(np.bool_)


def _cause(error: str) -> str:
    """llguidance's message, without the lines that quote the grammar that it was given."""
    first = re.sub(r"^at \d+\(\d+\): ", "", error).partition("\n")[0]
    detail = re.search(r"^error: (.*)", error, re.MULTILINE)
    return (detail[1] if detail else first.rpartition("(in regex): ")[2])[:200]
