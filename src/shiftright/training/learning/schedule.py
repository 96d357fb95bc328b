"""How much of the budget is spent, and the learning rate at that point."""

from shiftright.training.recipe import Recipe

_MAX_WARMUP = 0.1  # of the budget


def spent(recipe: Recipe, steps: int, epochs: float, seconds: float) -> float:
    """Return the share of the budget that is spent, from 0 to 1, by the limit nearest its end."""
    uses = (steps, recipe.steps), (epochs, recipe.epochs), (seconds / 60, recipe.minutes)
    return min(1.0, max(used / budget for used, budget in uses if budget))


def learning_rate(recipe: Recipe, step: int, before: float, after: float) -> float:
    """Return the rate for a step, from 1, that takes the spent budget from `before` to `after`."""
    warmup = max(step / max(recipe.warmup_steps, 1), after / _MAX_WARMUP)  # 1 at the peak
    decay = {"linear": 1 - before, "inverse-sqrt": max(warmup, 1) ** -0.5, "constant": 1.0}
    return float(recipe.learning_rate * min(warmup, 1) * decay[recipe.schedule])


def dropout_strength(recipe: Recipe, epochs: float) -> float:
    """Return the share of the full dropout. It grows by epoch, as only seen data is overfitted."""
    return min(1.0, int(epochs) / recipe.dropout_epochs) if recipe.dropout_epochs else 1.0
