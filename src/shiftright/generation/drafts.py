"""Whether a checkpoint can draft for another, and what that costs."""

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError
from shiftright.tokenization.tokenizer import Tokenizer, tokenizer_of
from shiftright.transformer.spec import StackSpec

_LARGEST_COST = 0.6


def draft_cost(draft: Checkpoint, checkpoint: Checkpoint, tokenizer: Tokenizer) -> float:
    """The draft's share of the model's time per token. A draft that cannot serve is refused."""
    small, large = draft.spec, checkpoint.spec
    if small.encoder or large.encoder:
        raise ShiftrightError("A draft model and its model must be decoder-only. Leave draft out.")
    has_same_size = small.decoder.vocabulary == large.decoder.vocabulary
    if not has_same_size or tokenizer_of(draft).vocabulary.ids() != tokenizer.vocabulary.ids():
        raise ShiftrightError(
            "The draft model has another vocabulary. Choose a smaller model of the same family."
        )
    if (cost := _weights(small.decoder) / _weights(large.decoder)) > _LARGEST_COST:
        raise ShiftrightError("The draft model is too large to save time. Choose a smaller one.")
    return cost


def _weights(stack: StackSpec) -> int:
    """Roughly. One sequence's pass takes as long as reading them."""
    attention = 2 * (stack.attention.heads + stack.attention.key_heads) * stack.attention.head_size
    feed_forward = (3 if stack.feed_forward.gated else 2) * stack.feed_forward.width
    return stack.width * (stack.layers * (attention + feed_forward) + stack.vocabulary)
