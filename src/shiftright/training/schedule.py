"""How much of the budget is spent, and the learning rate at that point."""

from shiftright.training.recipe import Recipe

_MOST_WARMUP = 0.1  # of the budget


def spent(recipe: Recipe, steps: int, epochs: float, seconds: float) -> float:
    """From 0 to 1, by the budget that is nearest its end."""
    uses = (steps, recipe.steps), (epochs, recipe.epochs), (seconds / 60, recipe.minutes)
    return min(1.0, max(used / budget for used, budget in uses if budget))


def learning_rate(recipe: Recipe, step: int, before: float, after: float) -> float:
    """For a step, counted from 1, that takes the spent budget from `before` to `after`."""
    warmth = max(step / max(recipe.warmup_steps, 1), after / _MOST_WARMUP)  # 1 at the peak
    decay = {"linear": 1 - before, "inverse-sqrt": max(warmth, 1) ** -0.5, "constant": 1.0}
    return float(recipe.learning_rate * min(warmth, 1) * decay[recipe.schedule])


def dropout_strength(recipe: Recipe, epochs: float) -> float:
    """From 0 to 1. A model overfits only pairs that it has seen, so dropout may grow with them."""
    return min(1.0, int(epochs) / recipe.dropout_epochs) if recipe.dropout_epochs else 1.0
