"""Regular expressions and JSON schemas as masks of allowed tokens, through llguidance."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shiftright.errors import ShiftrightError, require_extra
from shiftright.tokenization.spelling import Spelling

# With free whitespace, small models write it for ever.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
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


def token_table(spelling: Spelling, end_tokens: Sequence[int]) -> Any:
    require_extra("A regex or json_schema", "grammar", "llguidance")
    import llguidance

    if not end_tokens:
        raise ShiftrightError("regex and json_schema need an end token. Give eos_token_id.")
    wrapper = llguidance.TokenizerWrapper(_Tokens(spelling, end_tokens[0]))
    return llguidance.LLTokenizer(wrapper, eos_token=list(end_tokens))


class Grammar:
    def __init__(
        self, table: Any, regex: str | None, schema: str | None, drops_space: bool
    ) -> None:
        """`drops_space` says that decoding removes a first space, so the model may write one."""
        from llguidance import LLMatcher, regex_to_lark

        if schema is None:
            pattern = _ANCHORS.sub(r"\1", regex or "")
            rules = f"start: /{regex_to_lark(' ?' * drops_space + f'(?:{pattern})')}/"
        else:
            described = json.dumps({"x-guidance": _LAYOUT} | json.loads(schema))
            space = '" "? ' * drops_space
            rules = f"start: {space}value\nvalue: %json {described}"
        source = LLMatcher.grammar_from_lark(f"{_HEADER}\n{rules}")
        self._start = LLMatcher(table, source, log_level=0)
        self._vocabulary = table.vocab_size
        if self._start.is_error():
            name = "json_schema" if schema else "regex"
            raise ShiftrightError(f"The {name} is not usable: {_cause(self._start.get_error())}.")

    def follower(self) -> "_Follower":
        return _Follower(self._start, self._vocabulary)


class _Follower:
    """One request's matchers: those of the current step's rows, and of their parents."""

    def __init__(self, start: Any, vocabulary: int) -> None:
        self._start = start
        self._vocabulary = vocabulary
        self._matchers: dict[tuple[int, ...], Any] = {}

    def __call__(self, tokens: tuple[int, ...]) -> NDArray[np.bool_]:
        self._matchers = {k: m for k, m in self._matchers.items() if 0 <= len(tokens) - len(k) <= 1}
        parent = self._matchers.get(tokens[:-1])
        self._matchers[tokens] = matcher = (parent or self._start).deep_copy()
        matcher.consume_tokens(list(tokens[-1:] if parent else tokens))
        bits = np.frombuffer(matcher.compute_bitmask(), np.uint8)
        if matcher.is_error():
            raise ShiftrightError(
                f"The output cannot match the regex or json_schema ({_cause(matcher.get_error())})."
                " Check that target_prefix fits it, and that the model's vocabulary can spell it."
            )
        return np.unpackbits(bits, count=self._vocabulary, bitorder="little").view(np.bool_)


def _cause(error: str) -> str:
    """llguidance's message, without the lines that quote the grammar that it was given."""
    first = re.sub(r"^at \d+\(\d+\): ", "", error).partition("\n")[0]
    detail = re.search(r"^error: (.*)", error, re.MULTILINE)
    return (detail[1] if detail else first.rpartition("(in regex): ")[2])[:200]
