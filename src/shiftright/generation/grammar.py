"""Regular expressions, JSON schemas and tool calls as token masks, through llguidance."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from shiftright.decoding.hypothesis import shared_length
from shiftright.errors import ShiftrightError, require_extra
from shiftright.tokenization.spelling import Spelling

# With free whitespace, small models write it for ever.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
_LENIENT = {"lenient": True, "coerce_one_of": True}
# Where only one text can follow, the model still chooses among all its spellings of it.
_HEADER = '%llguidance {"no_forcing": true}'
# The whole output must match, so these say nothing. An odd run of backslashes escapes the $.
_ANCHORS = re.compile(r"\A\^|(?<!\\)((?:\\\\)*)\$\Z")


class _GrammarVocabulary:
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
    wrapper = llguidance.TokenizerWrapper(_GrammarVocabulary(spelling, end_tokens[0]))
    return llguidance.LLTokenizer(wrapper, eos_token=list(end_tokens))


def json_rule(schema: Mapping[str, Any], is_lenient: bool = False) -> str:
    """Return the Lark rule for a schema. A lenient one ignores what cannot be enforced."""
    settings = _LAYOUT | _LENIENT if is_lenient else _LAYOUT
    return f"%json {json.dumps({'x-guidance': settings, **schema})}"


def is_enforceable(pattern: str) -> bool:
    """Return whether llguidance can enforce this `pattern` of a JSON schema's string."""
    _require_library()
    from llguidance import LLMatcher

    source = LLMatcher.grammar_from_json_schema({"type": "string", "pattern": pattern})
    return not LLMatcher.validate_grammar(source)


def text_rules(regex: str | None, schema: str | None, drops_space: bool) -> str:
    """Return the rules for `text`. With `drops_space`, it may start with a space."""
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
        self._name = name
        if self._start.is_error():
            raise ShiftrightError(f"The {name} is not usable: {_cause(self._start.get_error())}.")
        _allowed(self._start, name)  # fails early, and leaves its tables for all copies

    def follower(self) -> "_Follower":
        return _Follower(self._start, self._name)


class _Follower:
    """One request's matchers, by the tokens that they have read. Each moves along with its row."""

    def __init__(self, start: Any, name: str) -> None:
        self._start, self._name = start, name
        self._matchers: dict[tuple[int, ...], Any] = {}

    def __call__(self, tokens: tuple[int, ...]) -> bytes:
        """Return a bit for each token, which is set if it may come next."""
        if tokens and (matcher := self._matchers.pop(tokens[:-1], None)):
            if not matcher.try_consume_tokens([tokens[-1]]):
                self._matchers[tokens[:-1]] = matcher  # a draft's wrong guess need not spoil it
                matcher = self._branch(tokens)
        else:
            matcher = self._branch(tokens)
            self._matchers = {
                read: one
                for read, one in self._matchers.items()
                if 0 <= len(tokens) - len(read) <= 1
            }
        allowed = _allowed(matcher, self._name)
        self._matchers[tokens] = matcher
        return allowed

    def _branch(self, tokens: tuple[int, ...]) -> Any:
        """Return a new matcher that has read the tokens, made from the nearest one."""
        parent = tokens[:-1]
        nearest = next((read for read in self._matchers if read[: len(parent)] == parent), None)
        nearest = nearest or max(self._matchers, key=partial(shared_length, tokens), default=())
        shared = shared_length(nearest, tokens)
        matcher = self._matchers.get(nearest, self._start).deep_copy()
        if shared < len(nearest) and not matcher.rollback(len(nearest) - shared):
            matcher, shared = self._start.deep_copy(), 0
        matcher.consume_tokens(list(tokens[shared:]))
        return matcher


def _allowed(matcher: Any, name: str) -> bytes:
    bits: bytes = matcher.compute_bitmask()
    if matcher.is_error():
        raise ShiftrightError(
            f"The output cannot match the {name} ({_cause(matcher.get_error())})."
            " Check that target_prefix fits it, and that the model's vocabulary can spell it."
        )
    return bits


def _cause(error: str) -> str:
    """Return llguidance's message, without the lines that quote the grammar."""
    first = re.sub(r"^at \d+\(\d+\): ", "", error).partition("\n")[0]
    detail = re.search(r"^error: (.*)", error, re.MULTILINE)
    return (detail[1] if detail else first.rpartition("(in regex): ")[2])[:200]
