"""Restates the options that speak of text as Constraints on tokens."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

from shiftright.decoding.constraints import Constraints, Tokens
from shiftright.errors import ShiftrightError
from shiftright.generation.bad_words import BadWords
from shiftright.generation.grammar import Grammar, text_rules, token_table
from shiftright.generation.reasoning import Reasoning, ReasoningRules
from shiftright.generation.tool_grammar import literal
from shiftright.options import Options
from shiftright.tokenization.detokenizer import ends_at_stop
from shiftright.tokenization.scripts import is_word_character
from shiftright.tokenization.spelling import Spelling
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.transformer.spec import ModelSpec


class ConstraintCompiler:
    def __init__(self, tokenizer: Tokenizer, spec: ModelSpec) -> None:
        self.spelling = Spelling(tokenizer, spec.decoder.vocabulary)
        self._tokenizer = tokenizer
        self._has_encoder = spec.encoder is not None
        # A batch, or a server's clients, ask for the same ones again and again.
        self._bad_words = lru_cache(8)(partial(BadWords, spelling=self.spelling))
        self._token_table = lru_cache(2)(partial(token_table, self.spelling))
        self._grammar = lru_cache(8)(self._new_grammar)

    def compile(
        self,
        options: Options,
        prompt: Sequence[int],
        max_steps: int,
        tool_rules: str | None = None,
        reasoning: Reasoning | None = None,
    ) -> Constraints:
        """Return a search's constraints. `tool_rules` define an `answer` that may call tools."""
        found = Constraints()
        if options.stop:
            # Special tokens leave no text behind, so one that is named as a stop is an end token.
            special = self._tokenizer.vocabulary.special_pieces().intersection(options.stop)
            ends = tuple(token for piece in sorted(special) for token in self._encode(piece))
            after = () if self._has_encoder else prompt
            stops = partial(ends_at_stop, self._tokenizer, options.stop, after=after)
            found = replace(found, stops=stops, end_tokens=ends)
        if options.target_prefix:
            prefix = self._encode(options.target_prefix)
            if not prefix:
                raise ShiftrightError(
                    "The model's vocabulary cannot spell target_prefix. Change it."
                )
            found = replace(found, prefix=prefix)
        if words := options.force_words:
            found = replace(
                found,
                phrases=list(map(self._phrase, words)),
                may_follow_phrase=self.spelling.starts_no_word_part,
                open_phrases=frozenset(
                    i for i, w in enumerate(words) if not is_word_character(w[-1])
                ),
            )
        if options.bad_words:
            found = replace(found, banned=self._bad_words(options.bad_words))
        opening_grammar = None
        if options.has_grammar or tool_rules:
            asked = options.regex, options.json_schema, tool_rules, options.eos_token_id
            found = replace(found, grammar=self._grammar(*asked, "").follower)
            if reasoning:
                may_open = not reasoning.is_open and reasoning.max_tokens != 0
                opening = reasoning.form.opening if may_open else ""
                opening_grammar = self._grammar(*asked, opening).follower
        if reasoning is None:
            return found
        rules = ReasoningRules(reasoning, options, max_steps, self.spelling)
        return rules.apply(found, opening_grammar)

    def _encode(self, text: str) -> Tokens:
        """Return the text's tokens, or none if the model lacks one of them."""
        tokens = tuple(self._tokenizer.encode_target(text, special_tokens=False))
        known = self._tokenizer.unknown_id not in tokens or "<unk>" in text
        return tokens if known and max(tokens, default=0) < self.spelling.vocabulary else ()

    def _phrase(self, word: str) -> Tokens:
        """Encode a phrase as in running text: after a space, in scripts that have spaces."""
        word = word.strip()
        spaced = is_word_character(word[:1]) or word.isascii()
        tokens = self._encode(word)
        if spaced and tokens and not self.spelling.tokens[tokens[0]].startswith(b" "):
            return self._encode(f" {word}")
        lone_space = bool(tokens) and self.spelling.tokens[tokens[0]] == b" "
        return tokens[1:] if lone_space and not spaced else tokens

    def _new_grammar(
        self,
        regex: str | None,
        schema: str | None,
        tool_rules: str | None,
        ends: Tokens,
        opening: str,
    ) -> Grammar:
        """Compile the answer's grammar. Reasoning's `opening` tag, if given, may come instead."""
        table, starts = self._token_table(ends), ["answer" if tool_rules else "text"]
        if opening:
            special = self._tokenizer.special_among([opening])
            starts.append(literal(opening, {piece: token for token, piece in special.items()}))
        rules = [f"start: {' | '.join(starts)}", tool_rules or ""]
        names = ["schema of a tool"] if tool_rules else []
        if regex is not None or schema is not None:
            rules.append(text_rules(regex, schema, self._drops_first_space()))
            names.append("json_schema" if schema else "regex")
        return Grammar(table, "\n".join(rules), " or the ".join(names))

    def _drops_first_space(self) -> bool:
        tokens = self._encode("a")
        return self._has_encoder and bool(tokens) and self.spelling.tokens[tokens[0]][:1] == b" "
