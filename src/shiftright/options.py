"""A decoding request's options: their names, ranges and defaults."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from shiftright.errors import ShiftrightError
from shiftright.inputs.kinds import (
    BIASES,
    SCHEMA,
    SEQUENCES,
    SWITCH,
    TOKEN,
    TOKENS,
    Kind,
    as_tuple,
    number,
    text,
    texts,
    whole,
)
from shiftright.inputs.other_names import unknown

MAX_BEAMS = 256
MAX_LENGTH = 10_000_000
BEAMS_FOR_PHRASES = 8  # a phrase may suit only an opening that a narrow beam would drop


@dataclass(frozen=True)
class Options:
    """Decoding options, with transformers' names. Lengths without "new" count the prompt too."""

    num_beams: int = 1
    num_return_sequences: int = 1
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False
    merge_beams: bool | None = None  # not in transformers; by default, see Request.merges_beams
    num_beam_groups: int = 1
    diversity_penalty: float = 0.0
    renormalize_logits: bool = False
    do_sample: bool = False
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    typical_p: float = 1.0
    epsilon_cutoff: float = 0.0
    seed: int | None = None
    max_new_tokens: int | None = None
    min_new_tokens: int | None = None
    max_length: int | None = None
    min_length: int = 0
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    no_repeat_ngram_size: int = 0
    logit_bias: tuple[tuple[int, float], ...] = ()
    logits_callback: Callable[[list[int], Any], Any] | None = None
    stop: tuple[str, ...] = ()
    target_prefix: str = ""
    return_alternatives: bool = False
    force_words: tuple[str, ...] = ()
    force_words_ids: tuple[tuple[int, ...], ...] = ()
    bad_words: tuple[str, ...] = ()
    bad_words_ids: tuple[tuple[int, ...], ...] = ()
    regex: str | None = None
    json_schema: str | None = None
    top_logprobs: int = 0
    suppress_tokens: tuple[int, ...] = ()
    begin_suppress_tokens: tuple[int, ...] = ()
    eos_token_id: tuple[int, ...] = ()
    forced_eos_token_id: tuple[int, ...] = ()
    forced_bos_token_id: int | None = None
    decoder_start_token_id: int | None = None
    pad_token_id: int | None = None  # has no effect, because nothing is padded
    cache_salt: str = ""  # only requests with the same one share cached tokens

    @property
    def has_grammar(self) -> bool:
        return self.regex is not None or self.json_schema is not None

    @property
    def depend_on_history(self) -> bool:
        """Whether what may come next depends on more than a sequence's length."""
        penalties = self.repetition_penalty != 1 or self.presence_penalty or self.frequency_penalty
        bans = self.bad_words or any(len(ids) > 1 for ids in self.bad_words_ids)
        rules = self.no_repeat_ngram_size or self.has_grammar or self.logits_callback
        return bool(penalties or bans or rules)

    @property
    def steering_option(self) -> str | None:
        """The name of the first option set that describes one whole output, such as its prefix."""
        return next((name for name in _STEERING if getattr(self, name)), None)


_KINDS = {
    "num_beams": whole(1, MAX_BEAMS),
    "num_return_sequences": whole(1, MAX_BEAMS),
    "length_penalty": number("from -20 to 20", lambda x: -20 <= x <= 20),
    "early_stopping": Kind('True, False or "never"', lambda x: type(x) is bool or x == "never"),
    "merge_beams": SWITCH,
    "do_sample": SWITCH,
    "num_beam_groups": whole(1, MAX_BEAMS),
    "diversity_penalty": number("from 0 to 1000", lambda x: 0 <= x <= 1000),
    "renormalize_logits": SWITCH,
    "temperature": number("of 0 or more", lambda x: 0 <= x <= sys.float_info.max),
    "top_k": whole(0, 2**31 - 1),
    "top_p": number("above 0 and at most 1", lambda x: 0 < x <= 1),
    "min_p": number("from 0 to 1", lambda x: 0 <= x <= 1),
    "typical_p": number("above 0 and at most 1", lambda x: 0 < x <= 1),
    "epsilon_cutoff": number("of 0 or more and below 1", lambda x: 0 <= x < 1),
    "seed": whole(0, 2**64 - 1),
    "max_new_tokens": whole(1, MAX_LENGTH),
    "min_new_tokens": whole(0, MAX_LENGTH),
    "max_length": whole(1, MAX_LENGTH),
    "min_length": whole(0, MAX_LENGTH),
    "repetition_penalty": number("from 0.001 to 1000", lambda x: 1e-3 <= x <= 1e3),
    "no_repeat_ngram_size": whole(0, MAX_LENGTH),
    "presence_penalty": number("from -100 to 100", lambda x: -100 <= x <= 100),
    "frequency_penalty": number("from -100 to 100", lambda x: -100 <= x <= 100),
    "logit_bias": BIASES,
    "logits_callback": Kind("a function of token ids and scores", callable),
    "stop": texts(64),
    "target_prefix": text(100_000),
    "return_alternatives": SWITCH,
    "force_words": texts(256),
    "force_words_ids": SEQUENCES,
    "bad_words": texts(10_000),
    "bad_words_ids": SEQUENCES,
    "regex": text(100_000),
    "json_schema": SCHEMA,
    "top_logprobs": whole(0, 100),
    "suppress_tokens": TOKENS,
    "begin_suppress_tokens": TOKENS,
    "eos_token_id": TOKENS,
    "forced_eos_token_id": TOKENS,
    "forced_bos_token_id": TOKEN,
    "decoder_start_token_id": TOKEN,
    "pad_token_id": whole(-(2**31), 2**31 - 1),
    "cache_salt": text(1000),
}
NAMES = frozenset(_KINDS)
CHAT_OPTIONS = (
    *("template_variables", "continue_final_message", "reasoning_effort"),
    *("tools", "tool_choice", "parallel_tool_calls"),
)
# These describe one output, so a call with several inputs may give a list with a value for each.
PER_INPUT = (
    *("target_prefix", "seed", "regex", "json_schema", "forced_bos_token_id"),
    *("max_new_tokens", "min_new_tokens", "max_length", "min_length", "decoder_start_token_id"),
)
_MAY_BE_NONE = frozenset(name for name in NAMES if getattr(Options, name) is None)
_STEERING = ("target_prefix", "force_words", "force_words_ids", "regex", "json_schema")
_SAMPLING = ("temperature", "top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff")
# None switches these off, as in transformers. For any other option it means "not given".
_CLEARED_BY_NONE = ("forced_bos_token_id", "forced_eos_token_id", "eos_token_id")


def check_option(name: str, value: Any, label: str = "") -> Any:
    """The value in its option's own type, or an error that says what the option takes."""
    if name not in _KINDS:
        if name in CHAT_OPTIONS:
            raise ShiftrightError(f"{name} is for messages. Call chat, or leave it out.")
        raise unknown(name, _KINDS, "option", "decoding")
    return _KINDS[name].check(label or name, value)


def one_text(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options for a call that gives one text per input, whatever the checkpoint sets."""
    if given.get("num_return_sequences") not in (None, 1):
        raise ShiftrightError("This call returns one text per input. For more, use generate.")
    return {**given, "num_return_sequences": 1}


def resolve(
    defaults: Mapping[str, Any],
    given: Mapping[str, Any],
    vocabulary: int,
    banned_tokens: tuple[int, ...] = (),
) -> Options:
    """Lays the caller's options over the checkpoint's, and refuses a senseless combination."""
    asked = {k: check_option(k, v) for k, v in given.items() if v is not None or k not in NAMES}
    overridden = {name for name in given if name in asked or name in _CLEARED_BY_NONE}
    overridden |= {f"{end}_new_tokens" for end in ("min", "max") if f"{end}_length" in asked}
    try:
        values = {k: check_option(k, v) for k, v in defaults.items() if k not in overridden} | asked
    except ShiftrightError as error:
        raise ShiftrightError(f"The checkpoint's {error} Give a value of your own.") from None

    # As in transformers, do_sample=False wins over the filters.
    filters = asked.get("do_sample") is not False and any(name in asked for name in _SAMPLING)
    if values.get("temperature") == 0:
        values["do_sample"] = False
    elif filters:
        values["do_sample"] = True
    if filters and "num_beams" not in asked:
        values["num_beams"] = 1

    has_phrases = values.get("force_words") or values.get("force_words_ids")
    if has_phrases and "num_beams" not in asked:
        values["num_beams"] = max(values.get("num_beams", 1), BEAMS_FOR_PHRASES)
    searches = (
        has_phrases or asked.get("return_alternatives") or asked.get("num_beam_groups", 1) > 1
    )
    if searches and not filters and "do_sample" not in asked:
        values["do_sample"] = False  # though the checkpoint may sample
    if values.get("merge_beams") and values.get("num_return_sequences", 1) > 1:
        values["merge_beams"] = False  # a merged search is sure of one result only

    values["suppress_tokens"] = (*values.get("suppress_tokens", ()), *banned_tokens)
    options = Options(**values)
    _check_combination(options, asked)
    _check_token_ids(options, vocabulary)
    return options


def change(options: Options, changes: Mapping[str, Any], vocabulary: int) -> Options:
    """Return the options with these values, which are checked but imply no other change."""
    checked: dict[str, Any] = {
        name: None if value is None and name in _MAY_BE_NONE else check_option(name, value)
        for name, value in changes.items()
    }
    changed = replace(options, **checked)
    _check_combination(changed, {k: v for k, v in checked.items() if v is not None})
    _check_token_ids(changed, vocabulary)
    return changed


def _check_combination(options: Options, asked: Mapping[str, Any]) -> None:
    beams, groups = options.num_beams, options.num_beam_groups
    has_phrases = bool(options.force_words or options.force_words_ids)
    strategies = [options.do_sample, groups > 1, has_phrases, options.return_alternatives]
    any_number = options.return_alternatives or (options.do_sample and beams == 1)
    problems = [
        (
            options.num_return_sequences > beams and not any_number,
            f"num_return_sequences is {options.num_return_sequences}, but num_beams is {beams}. "
            "Raise num_beams, or sample with one beam.",
        ),
        (
            sum(strategies) > 1,
            "Choose one of sampling, num_beam_groups, force_words and return_alternatives.",
        ),
        (beams % groups, f"num_beams ({beams}) must be a multiple of num_beam_groups ({groups})."),
        (
            groups > 1 and not options.diversity_penalty,
            "Without a diversity_penalty, all beam groups find the same. Set one, such as 1.",
        ),
        (
            groups == 1 and asked.get("diversity_penalty"),
            "diversity_penalty acts between beam groups. Set num_beam_groups to 2 or more.",
        ),
        (has_phrases and beams < 2, "force_words needs a beam search. Set num_beams to 2 or more."),
        (
            options.return_alternatives
            and not 1 < options.num_return_sequences <= MAX_BEAMS // beams,
            f"return_alternatives needs num_return_sequences from 2 to {MAX_BEAMS // beams}.",
        ),
        (
            options.regex is not None and options.json_schema is not None,
            "Give either regex or json_schema, not both.",
        ),
        (
            set(options.force_words) & set(options.bad_words),
            "The same word is in force_words and bad_words. Remove it from one.",
        ),
    ]
    for found, message in problems:
        if found:
            raise ShiftrightError(message)
    for low, high in ("min_new_tokens", "max_new_tokens"), ("min_length", "max_length"):
        if asked.get(low, 0) > asked.get(high, MAX_LENGTH):
            raise ShiftrightError(f"{low} ({asked[low]}) is above {high} ({asked[high]}).")


def _check_token_ids(options: Options, vocabulary: int) -> None:
    for name, kind in _KINDS.items():
        value = getattr(options, name)
        if value and kind in (TOKEN, TOKENS, SEQUENCES, BIASES):
            groups = [[token] for token, _ in value] if kind is BIASES else as_tuple(value)
            if (token := max(max(as_tuple(group)) for group in groups)) >= vocabulary:
                raise ShiftrightError(
                    f"{name} holds {token}, but the model's token ids end at {vocabulary - 1}."
                )
