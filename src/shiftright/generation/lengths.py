"""Whether token ids fit a model, and how many more may follow. `label` names them in messages."""

from collections.abc import Sized

from shiftright.errors import ShiftrightError
from shiftright.options import Options
from shiftright.tokenization.tokenizer import Tokenizer
from shiftright.transformer.spec import ModelSpec, StackSpec

# An encoder-decoder that loops would otherwise run on to thousands of tokens.
_USUAL_OUTPUT_LIMIT = 1024


def check_takes_text(spec: ModelSpec) -> None:
    if spec.takes_audio:
        raise ShiftrightError("This model takes speech, not text. Use transcribe.")


def check_fit(ids: list[int], stack: StackSpec, tokenizer: Tokenizer, label: str) -> list[int]:
    if not ids:
        raise ShiftrightError(f"{label} is empty. Give at least one token.")
    if len(ids) > stack.max_length:
        raise ShiftrightError(
            f"{label} has {len(ids)} tokens, and the model's limit is "
            f"{stack.max_length}. Shorten it or split it up."
        )
    for token in min(ids), max(ids):
        if not 0 <= token < stack.vocabulary:
            piece = tokenizer.piece(token) if 0 <= token < 2**32 else ""
            raise ShiftrightError(
                f"{label} holds the token {piece or token}, but the model knows only the ids "
                f"0 to {stack.vocabulary - 1}. Remove it."
            )
    return ids


def max_steps(
    source: Sized, prompt: list[int], options: Options, decoder: StackSpec, label: str
) -> int:
    limit = decoder.max_length
    if len(prompt) >= limit:
        raise ShiftrightError(
            f"{label} fills the model's limit of {limit} tokens, which leaves no room "
            "to generate. Shorten it."
        )
    if options.max_new_tokens is not None:
        wanted = options.max_new_tokens
    elif options.max_length is not None:
        wanted = options.max_length - len(prompt)
    elif source:
        least = max(options.min_new_tokens or 0, options.min_length)
        wanted = max(_USUAL_OUTPUT_LIMIT, 2 * len(source), 2 * least)
    else:
        wanted = limit
    if wanted < 1:
        raise ShiftrightError(
            f"{label} already has {len(prompt):,} tokens, and max_length is "
            f"{options.max_length}. Set max_new_tokens instead."
        )
    return min(wanted, limit - len(prompt))
