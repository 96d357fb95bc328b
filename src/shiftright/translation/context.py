"""What only a chat model can use: the sentence before, and what a catalog says of a message.

A model takes little from a remark about the sentence before. So it reads both sentences, and its
answer is begun with the translation of the first.
"""

from collections.abc import Callable

from shiftright.tokenization.sentences import STOPS
from shiftright.translation.attempts import Attempt, Checker, Translation
from shiftright.translation.decoding import ChatContext, Decode, T, Work
from shiftright.translation.perturbations import Perturbation
from shiftright.translation.preparation import Prepared

MAX_NOTE_CHARACTERS = 300


def translate_in_context(
    checker: Checker, translate: Callable[[], Work[Translation]], note: str, previous: str
) -> Work[Translation]:
    """Translate with the context, and without it if that leaves a warning or repeats it."""
    context = ChatContext()
    if note:
        about = f"The text is a message in an app. {note[:MAX_NOTE_CHARACTERS]}"
        context = ChatContext(f"{about} Translate only the text below.")
    if previous.endswith(STOPS):
        # By itself, so that no sentence waits for a chain of others, or depends on one.
        ((first, *_),) = yield [Decode(previous, context=context)]
        attempt = Attempt(Prepared(previous, previous), Perturbation.NONE, first)
        if first.text.endswith(STOPS) and not (yield from checker.fault(attempt)):
            context = context._replace(source=previous, translation=first.text)
    translation = yield from _with_context(translate(), context)
    repeats = any(one.text in (context.source, context.translation) for one in translation.kept)
    if any(context) and (translation.warnings or repeats):
        return (yield from translate())
    return translation


def _with_context(work: Work[T], context: ChatContext) -> Work[T]:
    try:
        needs = next(work)
        while True:
            needs = work.send((yield [need._replace(context=context) for need in needs]))
    except StopIteration as end:
        result: T = end.value
        return result
