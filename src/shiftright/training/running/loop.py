"""The training loop: update, validate, save, until the budget is spent."""

import math
import signal
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import Tensor

from shiftright.errors import ShiftrightError
from shiftright.training.data.corpus import Corpus
from shiftright.training.evaluation.validation import Validator, ranking_key, summary
from shiftright.training.learning import schedule
from shiftright.training.learning.learner import Learner
from shiftright.training.learning.network import Network
from shiftright.training.learning.processes import Processes
from shiftright.training.learning.shortlist import Shortlist
from shiftright.training.preparing.pretrained import open_start
from shiftright.training.results import Trained, TrainingStep
from shiftright.training.running.display import Display
from shiftright.training.running.interrupts import deferred_signals
from shiftright.training.running.logs import EventLog, draw_plot
from shiftright.training.storage.adapter import write_adapter
from shiftright.training.storage.data_copy import remove_copy
from shiftright.training.storage.run_folder import RunFolder
from shiftright.training.storage.state import TrainingState, write_state

_VALIDATIONS = 10  # per run, by default
_TRAINING_RATIO = 5  # tokens trained on per token validated, at least
_SAVE_SECONDS = 120
_PLOT_SECONDS = 60
_MAX_LOSSES = 2000  # kept for the plot


class TrainingRun:
    def __init__(
        self,
        output: RunFolder,
        copy: Path,
        state: TrainingState,
        tensors: Mapping[str, Tensor],
        processes: Processes,
        dtype: torch.dtype,
        display: Display,
    ) -> None:
        self._output, self._state, self._recipe = output, state, state.recipe
        self._copy, self._processes, self._display = copy, processes, display
        recipe = state.recipe
        checkpoint, labeller = open_start(output.candidate, state)
        self._corpus = Corpus(copy, recipe.batch_tokens, recipe.seed, state.has_encoder)
        state.batches_per_epoch = self._corpus.batches_per_epoch
        network = Network(checkpoint, processes.device, dtype, recipe.lora_rank, recipe.seed)
        shortlist = None
        if recipe.shortlist:
            counts = self._corpus.labels_per_batch(checkpoint.spec.decoder.vocabulary)
            shortlist = Shortlist(counts, recipe.shortlist, recipe.seed)
        self._learner = Learner(network, labeller.start_id, recipe, processes, shortlist)
        self._learner.restore(tensors)
        self._validator = None
        if processes.is_first and "validation data" in state.origin:
            self._validator = Validator(copy, output.candidate, checkpoint.spec, labeller, state)
        self._log = EventLog(output.logs, state.step) if processes.is_first else None
        self._start_id = labeller.start_id
        self._validation_seconds = 0.0
        self._drawn_at = time.monotonic()

    def train(self, on_step: Callable[[TrainingStep], None] | None) -> Trained:
        self._display.dropped(self._state)
        if self._spent() == 1:
            self._display.spent()
        else:
            self._display.start(self._state, self._learner.network, self._processes.count)
        try:
            with deferred_signals(ignores_repeats=self._processes.count > 1) as received:
                stop = self._loop(received, on_step)
        finally:
            self._corpus.close()
            self._display.close()
            if self._log:
                self._log.close()
        if stop:
            self._display.say(
                f"Stopped and saved at step {self._state.step:,}. Add --resume to continue."
            )
            signal.raise_signal(stop)  # now it does what it would have done
            raise KeyboardInterrupt
        self._processes.barrier()
        if self._processes.is_first and self._state.data_paths:  # format 1 did not note them
            remove_copy(self._copy)
        return report(self._state, self._output.folder, self._display)

    def _loop(
        self, received: Callable[[], int], on_step: Callable[[TrainingStep], None] | None
    ) -> int:
        """Train until the budget is spent or a signal comes. Return that signal, or 0."""
        state, recipe = self._state, self._recipe
        if self._spent() == 1:
            return 0
        self._processes.barrier()  # all have read the files before the first replaces any
        if not state.step:
            self._save()  # later candidates replace the file that holds the first weights
            if state.origin["model"]:
                self._validate()
        began, saved_at, stop = time.monotonic() - state.seconds, state.seconds, 0.0
        while (before := self._spent()) < 1 and not stop:
            step = self._update(before)
            # The clock runs one validation ahead, so that the last one ends within the budget.
            ahead = min(self._validation_seconds, (recipe.minutes or 0) * 60 / _VALIDATIONS)
            seconds = max(time.monotonic() - began + ahead, state.seconds)
            state.seconds, stop = self._processes.all_max(seconds, received())
            is_validated = self._is_time_to_validate(before)
            if is_validated:
                self._validate()
            if is_validated or stop or self._is_time_to_save(saved_at):
                if not is_validated and state.best_step is None:
                    self._publish_latest()
                self._save()
                saved_at = state.seconds
            if on_step:
                on_step(step)
        return int(stop) if self._spent() < 1 else 0

    def _is_time_to_validate(self, before: float) -> bool:
        state, after = self._state, self._spent()
        if after == 1:
            return True
        if self._validator is None:
            return False
        if self._recipe.valid_every:
            return state.step % self._recipe.valid_every == 0
        is_worth_it = (
            state.tokens - state.validated_tokens >= _TRAINING_RATIO * self._validator.tokens
        )
        return is_worth_it and int(after * _VALIDATIONS) > int(before * _VALIDATIONS)

    def _is_time_to_save(self, saved_at: float) -> bool:
        if self._recipe.save_every:
            return self._state.step % self._recipe.save_every == 0
        return self._state.seconds - saved_at > _SAVE_SECONDS

    def _update(self, before: float) -> TrainingStep:
        state, corpus, processes = self._state, self._corpus, self._processes
        started = time.perf_counter()
        numbers = range(state.batches, state.batches + state.recipe.accumulate * processes.count)
        batches, tokens = {}, 0
        for index, number in enumerate(numbers):
            tokens += corpus.target_tokens(number)
            if index % processes.count == processes.rank:
                batches[number] = corpus.batch(number)
        dropout = schedule.dropout_strength(state.recipe, self._state.epochs)
        loss = self._learner.compute_gradients(batches, tokens, dropout)
        if not math.isfinite(loss):
            raise self._diverged()
        state.step += 1
        state.batches = numbers.stop
        state.tokens += tokens
        rate = schedule.learning_rate(state.recipe, state.step, before, self._spent())
        self._learner.update(state.step, rate)
        seconds = time.perf_counter() - started
        step = TrainingStep(state.step, state.epochs, loss, rate, tokens, seconds, self._spent())
        self._log_step(step)
        return step

    def _log_step(self, step: TrainingStep) -> None:
        losses = self._state.losses
        if len(losses) < 2 or step.step - losses[-1][0] >= losses[1][0] - losses[0][0]:
            losses.append((step.step, step.loss))
        if len(losses) > _MAX_LOSSES:
            del losses[1::2]
        self._display.step(step)
        if self._log:
            self._log.step(step)

    def _validate(self) -> None:
        """Validate the averaged weights, and publish them if they are the best so far."""
        if self._validator is None or self._log is None:
            self._publish_latest()
            return
        state, started = self._state, time.monotonic()
        with self._learner.averaged() as network:
            loss = self._validator.loss(network)
            self._check_finite(loss)
            self._write_candidate(network)
        device, threads = str(self._processes.device), torch.get_num_threads()
        result, samples = self._validator.test_candidate(state.step, loss, device, threads)
        best, keep = self._state.best, state.recipe.keep_best
        is_best = bool(state.step) and (
            best is None or ranking_key(result, keep) >= ranking_key(best, keep)
        )
        if is_best:
            self._output.publish()
            state.best_step = state.step
        state.validations.append(result)
        self._display.validation(state.step, summary(result, state.translates), samples, is_best)
        self._log.validation(result)
        state.validated_tokens, self._validation_seconds = state.tokens, time.monotonic() - started

    def _publish_latest(self) -> None:
        """Publish the averaged weights without validating them."""
        if self._processes.is_first:
            with self._learner.averaged() as network:
                # Finite weights can still be large enough to overflow.
                batch = self._corpus.batch(self._state.batches)
                self._check_finite(float(network.loss(batch, self._start_id)[1]))
                self._write_candidate(network)
            self._output.publish()

    def _write_candidate(self, network: Network) -> None:
        folder, base = self._output.candidate, self._state.base
        if base and not self._recipe.merge:
            write_adapter(folder, network.architecture, network.updates, base)
        else:
            network.save(folder)

    def _check_finite(self, loss: float = 0.0) -> None:
        if not math.isfinite(loss) or not self._learner.is_finite():
            raise self._diverged()

    def _save(self) -> None:
        if not self._processes.is_first:
            return
        self._check_finite()
        write_state(self._output.state, self._state, self._learner.state())
        is_last = self._spent() == 1
        if self._state.step and (is_last or time.monotonic() - self._drawn_at > _PLOT_SECONDS):
            draw_plot(self._output.plot, self._state)
            self._drawn_at = time.monotonic()

    def _spent(self) -> float:
        return schedule.spent(
            self._recipe, self._state.step, self._state.epochs, self._state.seconds
        )

    def _diverged(self) -> ShiftrightError:
        return ShiftrightError(
            f"Training diverged: after step {self._state.step:,}, the loss or the weights are "
            "not finite. Nothing saved was replaced by them. Run again with a lower "
            f"--learning-rate than {self._recipe.learning_rate:g}, and --resume or --overwrite."
        )


def report(state: TrainingState, folder: Path, display: Display) -> Trained:
    """Print and return the result of a run that has spent its budget."""
    best = state.best
    kept = f" Kept step {best.step:,}, with {summary(best, state.translates)}." if best else ""
    display.say(
        f"Trained for {state.step:,} step{'s' * (state.step != 1)} ({state.epochs:.1f} epochs)."
        f"{kept} The model is in {folder}."
    )
    return Trained(
        folder,
        state.step,
        state.epochs,
        state.tokens,
        state.seconds,
        state.pairs,
        state.dropped,
        state.validations,
        best,
        state.dropped_at,
    )
