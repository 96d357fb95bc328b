"""A trace as plain text, for a terminal."""

from collections.abc import Sequence

from rich.cells import cell_len

from shiftright.explain.labels import visible
from shiftright.explain.output import RankedToken, TracedStep
from shiftright.explain.trace import Trace, TracedAttempt, TracedSentence, TracedTranslation

_OTHER_TOKENS = 3


def render_table(trace: Trace, translation: TracedTranslation | None) -> str:
    if translation is None or translation.is_plain:
        parts = _decode(trace)
    else:
        numbered = enumerate(translation.sentences, 1)
        parts = [part for number, sentence in numbered for part in _sentence(number, sentence)]
        parts.append("\n".join(["Translation:", *map(_line, translation.text.splitlines())]))
    if trace.forced:
        parts.append(_forced_table(trace))
    return "\n\n".join(parts)


def _sentence(number: int, sentence: TracedSentence) -> list[str]:
    lines = [f"Sentence {number}: {_line(sentence.source)}"]
    for attempt in sentence.attempts:
        lines.append(f"  read   {_line(attempt.input)}")
        lines.append(f"  wrote  {_line(attempt.output)}  ({_verdict(attempt)})")
    lines.append(f"  gives  {_line(sentence.translation)}")
    lines += [f"  It {_line(warning)}." for warning in sentence.warnings]
    traces = dict.fromkeys(attempt.trace for attempt in sentence.attempts if attempt.trace)
    return ["\n".join(lines), *(part for trace in traces for part in _decode(trace))]


def _verdict(attempt: TracedAttempt) -> str:
    if attempt.fault:
        return f"rejected: it {attempt.fault}"
    return "kept" if attempt.is_kept else "not used"


def _decode(trace: Trace) -> list[str]:
    parts = [_steps(trace), _summary(trace)]
    if any(node.status == "finished" for node in trace.tree):
        parts.append(_finished_table(trace))
    if trace.comparisons:
        parts.append(_compared_table(trace))
    return parts


def _steps(trace: Trace) -> str:
    is_sampled = any(step.method == "draw" for step in trace.steps)
    heading = "prob → after filters" if is_sampled else "prob"
    rows = [("step", "token", "id", heading, "the model's other favourites")]
    for number, step in enumerate(trace.steps, 1):
        chosen = next(one for one in step.candidates if one.token.id == step.token.id)
        others = [one for one in step.candidates if one is not chosen]
        others = sorted(others, key=lambda one: -one.probability)[:_OTHER_TOKENS]
        listed = "  ".join(
            f"{one.token.text} {_probability(one, step)}{' (banned)' * (one.score is None)}"
            for one in others
        )
        note = step.token.part or "forced" * (step.method == "forced")
        text = f"{step.token.text} ({note})" if note else step.token.text
        rows.append((str(number), text, str(step.token.id), _probability(chosen, step), listed))
    more = len(trace.result.token_ids) - len(trace.steps)
    return _columns(rows, "><>><") + (f"\n(and {more} more steps)" if more else "")


def _probability(token: RankedToken, step: TracedStep) -> str:
    """Format the model's own probability, and in a draw also the one after the filters."""
    if step.method != "draw":
        return f"{token.probability:.3f}"
    low, high = token.interval or (0, 0)
    return f"{token.probability:.3f} → {high - low:.3f}"


def _summary(trace: Trace) -> str:
    ending = "stopped" if trace.result.finish_reason == "stop" else "cut at the length limit"
    seed = f", seed {trace.options.seed}" * trace.options.do_sample
    missing = "".join(f", no room for {_line(word)}" for word in trace.result.missing_words)
    return f"{_line(trace.result.text)}\n(score {trace.result.score:.3f}, {ending}{seed}{missing})"


def _finished_table(trace: Trace) -> str:
    rows = [("score", "", "finished hypothesis")]
    ends = [(node.final_score, node) for node in trace.tree if node.final_score is not None]
    for score, end in sorted(ends, key=lambda pair: -pair[0]):
        rows.append((f"{score:.3f}", "*" * end.winner, _line(end.text or "")))
    return _columns(rows, "><<")


def _forced_table(trace: Trace) -> str:
    rows = [("reads", "true token", "prob", "loss", "would have said")]
    for step in trace.forced:
        said = f"{step.prediction.text} {step.prediction_probability:.3f}" if step.rank else "same"
        numbers = f"{step.probability:.3f}", f"{step.loss:.3f}"
        rows.append((step.read.text, step.label.text, *numbers, said))
    mean = sum(step.loss for step in trace.forced) / len(trace.forced)
    return f"{_columns(rows, '<<>><')}\n(mean loss {mean:.3f})"


def _compared_table(trace: Trace) -> str:
    rows = [("method", "log-prob", "text")]
    for one in trace.comparisons:
        if one.result:
            rows.append((one.name, f"{sum(one.result.logprobs):.3f}", _line(one.result.text)))
        else:
            rows.append((one.name, "", one.refusal))
    return f"{_columns(rows, '<><')}\n(seed {trace.options.seed})"


def _line(text: str) -> str:
    return " ".join(map(visible, text.split(" ")))


def _columns(rows: Sequence[Sequence[str]], sides: str) -> str:
    """Lay rows out as columns, padded by terminal cells. A Chinese character takes two."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, width: int, side: str) -> str:
        return format(text, f"{side}{width - cell_len(text) + len(text)}")

    return "\n".join("  ".join(map(padded, row, widths, sides)).rstrip() for row in rows)
