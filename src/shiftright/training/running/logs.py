"""The curves of a run: TensorBoard's event files, and a picture."""

from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from shiftright.files.writing import replacing
from shiftright.training.results import TrainingStep, Validation
from shiftright.training.storage.state import TrainingState


class EventLog:
    def __init__(self, folder: Path, step: int) -> None:
        """Open the log, and hide the steps after `step`, which a killed run may have logged."""
        self._writer = SummaryWriter(folder, purge_step=step + 1, max_queue=1000, flush_secs=10)

    def step(self, step: TrainingStep) -> None:
        self._scalars(
            "training",
            step.step,
            loss=step.loss,
            learning_rate=step.learning_rate,
            tokens_per_second=step.target_tokens / step.seconds,
        )

    def validation(self, result: Validation) -> None:
        self._scalars("validation", result.step, loss=result.loss)
        if result.bleu is None or result.exact_match is None:
            return
        self._scalars("validation", result.step, bleu=result.bleu, exact_match=result.exact_match)

    def close(self) -> None:
        self._writer.close()

    def _scalars(self, group: str, step: int, **values: float) -> None:
        for name, value in values.items():
            self._writer.add_scalar(f"{group}/{name}", value, step)


def draw_plot(path: Path, state: TrainingState) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    title = "Validation BLEU, greedy" if state.translates else "Validation exact match"
    scores = [one.bleu if state.translates else one.exact_match for one in state.validations]
    scored = [score for score in scores if score is not None]
    loss = figure.add_subplot(1, 2 if scored else 1, 1)
    loss.set(title="Cross-entropy per target token", xlabel="step")
    loss.plot(*zip(*state.losses, strict=True), label="training", linewidth=0.8)
    if state.validations:
        steps = [result.step for result in state.validations]
        loss.plot(steps, [result.loss for result in state.validations], "o-", label="validation")
        if scored:
            quality = figure.add_subplot(1, 2, 2)
            quality.set(title=title, xlabel="step")
            quality.plot(steps, scored, "o-", color="C1")
    loss.legend()
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    with replacing(path) as file:
        figure.savefig(file, format="png")
