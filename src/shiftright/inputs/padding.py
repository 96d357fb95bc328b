"""Takes the padding out of a tokenizer's output, and refuses padding that comes without a mask."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from shiftright.errors import ShiftrightError
from shiftright.inputs.kinds import TOKEN, as_python, as_tuple
from shiftright.inputs.texts import check_prompt, check_token_ids, is_one_prompt

_BATCH_KEYS = ("input_ids", "attention_mask", "token_type_ids")


@dataclass(frozen=True)
class Padding:
    """The tokens that a caller may have padded with."""

    pad_ids: frozenset[int]  # that have no other use
    shared_ids: frozenset[int]  # that have one, as GPT-2's end token does

    @classmethod
    def of(
        cls,
        settings: Sequence[Mapping[str, Any]],
        named_ids: Callable[[str], set[int]],
        special_ids: Container[int | None],
        has_encoder: bool,
    ) -> "Padding":
        """Collect the ids from settings such as pad_token_id, and from the tokenizer."""

        def ids(key: str) -> set[int]:
            found = (token for values in settings for token in as_tuple(values.get(key)))
            return set(map(int, filter(TOKEN.accepts, found)))

        pads = ids("pad_token_id") | named_ids("pad_token")
        ends = ids("eos_token_id") | named_ids("eos_token")
        in_use = ends | ids("bos_token_id") | named_ids("unk_token")
        own = {token for token in pads - in_use if token in special_ids}
        # Most decoder-only models are padded with their end token.
        return cls(frozenset(own), frozenset(pads if has_encoder else pads | ends))

    def strip(self, given: Any, mask: Any = None, is_target: bool = False) -> Any:
        """Return one prompt or many without their padding. A tokenizer's output has its own mask.

        What is neither is returned as it is, for the checks on prompts to refuse.
        """
        if isinstance(given, Mapping) and "input_ids" in given:
            if mask is not None and given.get("attention_mask") is not None:
                raise ShiftrightError("The input has an attention_mask already. Give only one.")
            _check_one_type(given.get("token_type_ids"))
            given, mask = given["input_ids"], given.get("attention_mask", mask)
        if mask is not None:
            return _apply_mask(as_python(given), as_python(mask))
        if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
            return given
        if is_one_prompt(given := as_python(given)):
            self._refuse_padded([given], is_target)
            return given
        if not isinstance(given, Iterable):
            return given
        rows = list(map(as_python, given))
        self._refuse_padded([row for row in rows if _is_ids(row)], is_target)
        return [self.strip(row) if isinstance(row, Mapping) else row for row in rows]

    def check_prompt(self, given: Any, label: str) -> Any:
        """Check one input of many, and strip it."""
        try:
            given = self.strip(given)
        except ShiftrightError as error:
            raise ShiftrightError(f"{label}: {error}") from None
        return check_prompt(given, label)

    def _refuse_padded(self, rows: list[Any], is_target: bool) -> None:
        is_rectangular = len(set(map(len, rows))) == 1
        for edge, inner in (0, 1), (-1, -2):
            for row in rows:
                token = row[edge]
                if not isinstance(token, Integral) or token not in self.pad_ids | self.shared_ids:
                    continue
                is_repeated = len(row) > 1 and row[inner] == token
                # One such token is padding if it evens out the rows. A target may well end in it.
                evens_out = is_rectangular and any(other[edge] != token for other in rows)
                if token in self.pad_ids or is_repeated or (evens_out and not (is_target and edge)):
                    raise ShiftrightError(
                        f"The token ids seem to be padded with {token}. Give the tokenizer's whole "
                        "output, with input_ids and attention_mask. If they are not padded, give "
                        "a mask of ones."
                    )


def take_batch(given: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    """Return the input and its mask, and remove a tokenizer's keywords from `options`."""
    ids, mask, types = (options.pop(key, None) for key in _BATCH_KEYS)
    if (given is None) == (ids is None):
        raise ShiftrightError("Give one input: a string, a list of strings, or input_ids.")
    _check_one_type(types)
    return (ids if given is None else given), mask


def _apply_mask(ids: Any, mask: Any) -> Any:
    if _is_ids(ids):
        return _unmasked(ids, mask, "The input")
    are_lists = isinstance(ids, list | tuple) and isinstance(mask, list | tuple)
    if not are_lists or len(ids) != len(mask):
        raise ShiftrightError("attention_mask goes with token ids, and must have their shape.")
    rows = enumerate(zip(ids, mask, strict=True), 1)
    return [_unmasked(row, as_python(own), f"Input {n} of {len(ids)}") for n, (row, own) in rows]


def _unmasked(row: Any, mask: Any, label: str) -> list[int]:
    ids = check_token_ids(row, label)
    fits = isinstance(mask, list | tuple) and len(mask) == len(ids)
    if not fits or any(flag not in (0, 1) for flag in mask):
        raise ShiftrightError(f"{label} needs an attention_mask with a 0 or 1 for each token.")
    if not any(mask):
        raise ShiftrightError(f"{label} is all padding. Its attention_mask needs at least one 1.")
    return [token for token, flag in zip(ids, mask, strict=True) if flag]


def _check_one_type(types: Any) -> None:
    """Refuse token_type_ids other than 0, which some tokenizers add."""
    if isinstance(types := as_python(types), list | tuple):
        for item in types:
            _check_one_type(item)
    elif types:
        raise ShiftrightError("token_type_ids other than 0 are not supported. Leave them out.")


def _is_ids(row: Any) -> bool:
    return not isinstance(row, str) and is_one_prompt(row)
