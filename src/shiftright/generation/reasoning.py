"""Bounds a model's reasoning, and keeps grammars and stop strings to the answer after it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from typing import Any

from shiftright.decoding.constraints import Constraints, Tokens
from shiftright.decoding.queries import RowProcessors
from shiftright.inputs.kinds import Kind, whole
from shiftright.options import MAX_BEAMS, MAX_LENGTH, Options
from shiftright.tokenization.detokenizer import overlap
from shiftright.tokenization.reasoning import ReasoningFormat, Split
from shiftright.tokenization.spelling import Spelling
from shiftright.tokenization.tokenizer import Tokenizer

_TOKENS_BY_EFFORT = {"none": 0, "minimal": 64, "low": 256, "medium": 1024, "high": 4096}
_TOKENS_BY_EFFORT |= {"xhigh": 16_384, "max": MAX_LENGTH}
_MAX_SHARE = 0.75  # of the token limit, so that an answer can follow
_NEAR_THE_BOUND = 0.75  # from this share of an effort's bound on, the reasoning ends with its line

EFFORT = Kind(
    f"{', '.join(_TOKENS_BY_EFFORT)}, or a number of tokens",
    lambda value: (
        value in _TOKENS_BY_EFFORT
        if isinstance(value, str)
        else whole(0, MAX_LENGTH).accepts(value)
    ),
    lambda value: _TOKENS_BY_EFFORT[value] if isinstance(value, str) else int(value),
)

GrammarMask = Callable[[Tokens], Any]  # given the tokens so far


@dataclass(frozen=True)
class Reasoning:
    """One output's reasoning: its tags, whether the prompt has opened it, and its bound."""

    form: ReasoningFormat
    is_open: bool
    max_tokens: int | None  # None if no effort is given, and only the token limit bounds it

    def split(self, output: str) -> Split:
        return self.form.split(output, self.is_open)


def reasoning_after(
    prompt: Sequence[int], tokenizer: Tokenizer, continues: bool, max_tokens: int | None
) -> Reasoning | None:
    """Return the reasoning that may follow, or None if the model has none or it has ended."""
    if (form := tokenizer.reasoning) is None:
        return None
    # Tags in earlier turns do not count, so only what follows the last control token is read.
    tags = set(form.tags)
    controls = {
        tokenizer.vocabulary.id_of(piece, True) for piece in tokenizer.control_pieces - tags
    }
    turn = list(takewhile(lambda token: token not in controls, reversed(prompt)))[::-1]
    text = tokenizer.showing(tags).decode(turn).rstrip()
    if not continues:
        text = next((tag for tag in tags if text.endswith(tag)), "")
    opened, closed = text.rfind(form.opening), text.rfind(form.closing)
    return None if closed > opened else Reasoning(form, opened > closed, max_tokens)


class ReasoningRules:
    """One search's rules. They depend on a sequence's tokens alone, so beams and drafts work."""

    def __init__(
        self, reasoning: Reasoning, options: Options, max_steps: int, spelling: Spelling
    ) -> None:
        self._reasoning, self._options, self._spelling = reasoning, options, spelling
        form, most = reasoning.form, reasoning.max_tokens
        tags = spelling.tokenizer.special_among(form.tags)
        self._special = {token: tag.encode() for token, tag in tags.items()}
        ids = (spelling.tokenizer.vocabulary.id_of(tag, True) for tag in form.tags)
        self._tag_tokens = [token for token in ids if token is not None]
        self._bound = min(MAX_LENGTH if most is None else most, int(max_steps * _MAX_SHARE))
        self._may_end_from = self._bound * (1 if most is None else _NEAR_THE_BOUND)
        self._answer_grammar: Callable[[], GrammarMask] | None = None
        self._before_answer: Tokens | None = None  # of the last sequence that got that far

    def apply(
        self, found: Constraints, opening_grammar: Callable[[], GrammarMask] | None
    ) -> Constraints:
        """Adapt an answer's constraints to reasoning. `opening_grammar` allows the opening tag."""
        if found.grammar and opening_grammar:
            self._answer_grammar = found.grammar
            found = replace(found, grammar=lambda: self._follower(opening_grammar()))
        if stops := found.stops:
            found = replace(found, stops=lambda tokens: self._has_stopped(tokens, stops))
        if found.grammar or self._reasoning.max_tokens is not None:
            return replace(found, restrict=self._restrict)
        # Without an effort, a sequence that begins its answer before the bound is left alone.
        has_answer = lru_cache(MAX_BEAMS)(lambda tokens: self._split(tokens).answer is not None)

        def restrict_if_cut(tokens: Tokens, processors: RowProcessors) -> RowProcessors:
            is_free = has_answer(tokens[: self._bound])
            return processors if is_free else self._restrict(tokens, processors)

        return replace(found, restrict=restrict_if_cut, restrict_from=self._bound)

    def _restrict(self, tokens: Tokens, processors: RowProcessors) -> RowProcessors:
        if self._is_known_answer(tokens):
            return processors._replace(banned=(*processors.banned, *self._tag_tokens))
        reasoning, answer = self._split(tokens)
        if reasoning is None:
            return processors
        if forced := self._forced_text(reasoning, answer, len(tokens)):
            token = self._first_token(forced)
            others = (0, token), (token + 1, self._spelling.vocabulary)
            return RowProcessors(banned_ranges=[(a, b) for a, b in others if a < b])
        # An answer must follow, and a model that was cut short must not start to reason again.
        banned = self._options.eos_token_id if answer is None else self._tag_tokens
        return processors._replace(banned=(*processors.banned, *banned))

    def _forced_text(self, reasoning: str, answer: str | None, length: int) -> str:
        """Return the text that must come next, if any.

        A grammar starts at a token, so under one the closing tag and the gap must end with theirs.
        """
        closing, gap = self._reasoning.form.closing, self._reasoning.form.gap
        if answer is not None:
            return gap[len(answer) :] if self._answer_grammar and gap.startswith(answer) else ""
        if self._answer_grammar and reasoning.endswith(closing[:-1]):
            return closing[-1] + gap
        if length < self._may_end_from:
            return ""
        ending = f"\n{closing}{gap}"
        written = overlap(reasoning, [ending])
        return ending[written:] if written or length >= self._bound else ""

    def _first_token(self, text: str) -> int:
        """Return the longest token that the text begins with."""
        wanted, spelling = text.encode(), self._spelling
        candidates = (*self._special, *spelling.beginning_with(wanted[:1]))
        fitting = [token for token in candidates if wanted.startswith(self._spell(token))]
        return max(fitting, key=lambda token: len(self._spell(token)))

    def _follower(self, from_start: GrammarMask) -> GrammarMask:
        assert self._answer_grammar is not None
        after_reasoning = self._answer_grammar()

        def mask(tokens: Tokens) -> Any:
            if not self._is_known_answer(tokens):
                if self._split(tokens).reasoning is None:
                    return from_start(tokens)
                if not self._is_past_gap(tokens):
                    return None
                lengths = range(len(tokens) + 1)
                first = bisect_left(lengths, True, key=lambda n: self._is_past_gap(tokens[:n]))
                self._before_answer = tokens[:first]
            return after_reasoning(tokens[len(self._before_answer or ()) :])

        return mask

    def _is_known_answer(self, tokens: Tokens) -> bool:
        known = self._before_answer
        return known is not None and tokens[: len(known)] == known

    def _is_past_gap(self, tokens: Tokens) -> bool:
        reasoning, answer = self._split(tokens)
        if reasoning is None or answer is None:
            return False
        return not self._forced_text(reasoning, answer, len(tokens))

    def _has_stopped(self, tokens: Tokens, without_reasoning: Callable[[Tokens], bool]) -> bool:
        reasoning, answer = self._split(tokens)
        if answer is None:
            return False
        if reasoning is None:
            return without_reasoning(tokens)
        return any(stop in answer.lstrip("\n") for stop in self._options.stop)

    def _split(self, tokens: Tokens) -> Split:
        spell = self._spell if self._special else self._spelling.tokens.__getitem__
        return self._reasoning.split(b"".join(map(spell, tokens)).decode(errors="replace"))

    def _spell(self, token: int) -> bytes:
        return self._special.get(token) or self._spelling.tokens[token]
