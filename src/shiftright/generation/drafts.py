"""Which checkpoint can draft for another, and what that costs."""

from shiftright.checkpoint.checkpoint import Checkpoint
from shiftright.errors import ShiftrightError
from shiftright.families.siblings import find_sibling
from shiftright.tokenization.tokenizer import Tokenizer, tokenizer_of

_MAX_COST = 0.6
_MAX_DEFAULT_COST = 0.2  # a larger sibling saves too little to be worth its memory unasked
_SAMPLED_TOKENS = 200
_MIN_AGREEMENT = 0.95  # fine-tuning renames and adds a few tokens


def sibling_of(checkpoint: Checkpoint) -> str | None:
    """Return the hub name of the model's default draft, if it has one."""
    spec = checkpoint.spec
    sibling = find_sibling(checkpoint.config["model_type"], spec.decoder.vocabulary)
    is_small = sibling and sibling.weights <= _MAX_DEFAULT_COST * spec.weight_count
    return sibling.name if sibling and is_small else None


def draft_cost(draft: Checkpoint, checkpoint: Checkpoint, tokenizer: Tokenizer) -> float:
    """Estimate the draft's share of the model's time per token, or refuse one that cannot serve."""
    small, large = draft.spec, checkpoint.spec
    if small.encoder or large.encoder:
        raise ShiftrightError("A draft model and its model must be decoder-only. Leave draft out.")
    size, other = max(small.decoder.vocabulary, large.decoder.vocabulary), tokenizer_of(draft)
    sample = range(0, size, max(size // _SAMPLED_TOKENS, 1))
    agreeing = sum(other.piece(token) == tokenizer.piece(token) for token in sample)
    if agreeing < _MIN_AGREEMENT * len(sample):
        raise ShiftrightError(
            "The draft model has another vocabulary. Choose a smaller model of the same family."
        )
    if (cost := small.weight_count / large.weight_count) > _MAX_COST:
        raise ShiftrightError("The draft model is too large to save time. Choose a smaller one.")
    return cost
