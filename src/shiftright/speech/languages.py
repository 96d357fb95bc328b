"""Which language a window is in, and where in it the language changes."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from shiftright.speech.fallback import Decoded
from shiftright.speech.recognizer import Recognizer, WindowInfo, Work
from shiftright.speech.windows import Window, to_frames

Probabilities = Mapping[str, float]

_SURE, _RULED_OUT = 0.8, 0.05
_ENOUGH_TO_TELL = 2.0  # seconds of voice
_FLUENT = -0.2  # a mean log-probability
_PROBE_FRAMES = to_frames(4)
_TURN_PAUSE = to_frames(0.3)


def choose_language(
    window: Window, heard: Mapping[str, float], probabilities: Probabilities
) -> str:
    """Return the likeliest language if the model is sure, or else the likeliest of those `heard`.

    `heard` gives each a weight. Held to the wrong one, the model translates or writes nothing.
    """
    is_sure = max(probabilities.values()) >= _SURE and window.voice_seconds >= _ENOUGH_TO_TELL
    if is_sure or not heard:
        return max(probabilities, key=probabilities.__getitem__)
    return max(heard, key=lambda language: heard[language] * probabilities[language])


def runner_up(info: WindowInfo) -> str:
    """Return the second likeliest language, or the likeliest if all others are ruled out."""
    probabilities = info.language_probabilities
    ranked = sorted(probabilities, key=lambda code: -probabilities[code])
    return ranked[1] if ranked[1:] and probabilities[ranked[1]] > _RULED_OUT else info.language


def split_by_language(recognizer: Recognizer, decoded: Decoded) -> Work[list[tuple[Window, str]]]:
    """Return the window's runs of turns with their languages, or nothing if it has only one.

    The model names just one language for a window. So its least likely text is heard alone, and
    only if that is in another language, so is every turn.
    """
    window, language = decoded.window, decoded.info.language
    spans = sorted((span for span, _ in decoded.texts), key=lambda span: span.mean_logprob)
    parts = [window[span.start : span.end] for span in spans if span.mean_logprob < _FLUENT]
    suspects = [part for part in parts if part.voice_seconds >= _ENOUGH_TO_TELL]
    cuts = [(a + b) // 2 for a, b in window.pauses(_TURN_PAUSE) if a and b < len(window)]
    if not suspects or not cuts:
        return []
    if not (yield from is_ruled_out(recognizer, language, suspects[0])):
        return []

    turns = [window[a:b] for a, b in pairwise([0, *cuts, len(window)])]
    probed = list(zip(turns, (yield from _probe(recognizer, turns)), strict=True))
    foreign = (
        p for t, p in probed if p[language] <= _RULED_OUT and t.voice_seconds >= _ENOUGH_TO_TELL
    )
    spoken = [language, *(max(p, key=p.__getitem__) for p in foreign)]
    named = [(turn, max(spoken, key=p.__getitem__)) for turn, p in probed]
    runs = [(_joined([t for t, _ in run]), own) for own, run in groupby(named, lambda n: n[1])]
    return runs if len(runs) > 1 else []


def is_ruled_out(recognizer: Recognizer, language: str, part: Window) -> Work[bool]:
    """Return whether a part, heard alone, is long enough to be surely in another language."""
    if part.voice_seconds < _ENOUGH_TO_TELL:
        return False
    (probabilities,) = yield from _probe(recognizer, [part[:_PROBE_FRAMES]])
    return probabilities[language] <= _RULED_OUT


def _probe(recognizer: Recognizer, parts: Sequence[Window]) -> Work[list[Probabilities]]:
    """Ask for each part's language. That needs no padding to 30 s, so it costs little."""
    jobs = [recognizer.language_job(part.samples) for part in parts]
    yield jobs
    return [recognizer.language_probabilities(job.logits[0]) for job in jobs]


def _joined(turns: Sequence[Window]) -> Window:
    return sum(turns[1:], turns[0]).trimmed()
