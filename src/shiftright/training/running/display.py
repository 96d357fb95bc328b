"""What a run shows on standard error: a live display on a terminal, and plain lines elsewhere."""

import time
from collections import deque
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from shiftright.training.data.dropped import Dropped
from shiftright.training.evaluation.validation import SampleOutput
from shiftright.training.learning.network import Network
from shiftright.training.results import TrainingStep
from shiftright.training.storage.state import TrainingState

_REDRAW_SECONDS = 0.5
_LINE_SECONDS = 30


class Display:
    def __init__(self, quiet: bool) -> None:
        self._console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False
        )
        self._live: Live | None = None
        self._recent: deque[TrainingStep] = deque(maxlen=30)
        self._first: tuple[float, float] | None = None  # a time, and the budget spent by then
        self._shown_at = time.monotonic()
        self._samples: list[SampleOutput] = []

    def say(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)

    def dropped(self, state: TrainingState) -> None:
        for reason, count in Dropped(state.dropped, state.dropped_at).located().items():
            self.say(f"Dropped {state.counted(count)} {reason}.")

    def spent(self) -> None:
        self.say("This run has spent its budget. To train on, resume it with a larger one.")

    def start(self, state: TrainingState, network: Network, processes: int) -> None:
        size = sum(weight.numel() for weight in network.learned.values())
        where = f"{network.device} in {str(network.dtype).removeprefix('torch.')}"
        where += f", {processes} processes" if processes > 1 else ""
        doing = f"Resuming at step {state.step:,}:" if state.step else "Training"
        kind = "adapter parameters" if state.base else "parameters"
        self.say(f"{doing} {size:,} {kind} on {state.counted(state.pairs)} ({where}).")
        if state.has_encoder and not state.translates:
            self.say("The pairs are learned as given. To learn to translate, name --from and --to.")
        if "validation data" not in state.origin:
            self.say("There is no validation data, so the latest weights are kept, not the best.")

    def step(self, step: TrainingStep) -> None:
        self._recent.append(step)
        now, is_live = time.monotonic(), self._console.is_interactive
        self._first = self._first or (now, step.spent)
        if now - self._shown_at < (_REDRAW_SECONDS if is_live else _LINE_SECONDS):
            return
        self._shown_at = now
        if not is_live:
            self.say(self._status())
            return
        if self._live is None:
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
            self._live.start()
        self._live.update(self._panel(), refresh=True)

    def validation(
        self, step: int, summary: str, samples: list[SampleOutput], is_best: bool
    ) -> None:
        self._samples = samples
        when = f"Step {step:,}" if step else "Before training"
        note = " (best so far, saved)" if is_best else ""
        self.say(f"{when}: {summary}{note}")
        if samples and not self._console.is_interactive:
            self.say(f"  {_one_line(samples[0].source)} -> {_one_line(samples[0].output)}")

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _status(self) -> str:
        last, tokens = self._recent[-1], sum(step.target_tokens for step in self._recent)
        loss = sum(step.loss * step.target_tokens for step in self._recent) / tokens
        speed = tokens / sum(step.seconds for step in self._recent)
        parts = [f"{last.spent:.0%}", f"step {last.step:,}", f"epoch {last.epochs:.1f}"]
        parts += [f"loss {loss:.3f}", f"{speed:,.0f} tokens/s"]
        if self._first and last.spent > self._first[1]:
            pace = (time.monotonic() - self._first[0]) / (last.spent - self._first[1])
            parts.append(f"{timedelta(seconds=round(min(pace * (1 - last.spent), 1e10)))} left")
        return "  ".join(parts)

    def _panel(self) -> Group:
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", min_width=9)
        table.add_column()
        for sample in self._samples:
            table.add_row()
            for label, text in zip(("source", "model", "reference"), sample, strict=True):
                table.add_row(label, Text(_one_line(text), no_wrap=True, overflow="ellipsis"))
        bar = ProgressBar(total=1, completed=self._recent[-1].spent)
        return Group(bar, Text(), Text(self._status()), table)


def _one_line(text: str) -> str:
    """Shorten a text, and replace the control characters that a corpus or a model may write."""
    return "".join(c if c.isprintable() else " " for c in text[:120])
