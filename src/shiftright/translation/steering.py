"""Options that describe one whole output, such as its first words, and so suit one sentence.

That sentence is never perturbed or cut up for a retry, because each piece would have to obey them.
"""

from shiftright.errors import ShiftrightError
from shiftright.options import Options
from shiftright.translation.answers import decode_in_full
from shiftright.translation.attempts import Attempt, Checker, Translation
from shiftright.translation.decoding import Decode, Work
from shiftright.translation.passages import joined
from shiftright.translation.perturbations import Perturbation
from shiftright.translation.preparation import Prepared
from shiftright.translation.records import Place
from shiftright.translation.segments import TextSegment


def refusal(options: Options, cause: str) -> ShiftrightError:
    option = options.steering_option
    way_out = "use a glossary" if "force" in str(option) else f"leave {option} out"
    return ShiftrightError(
        f"{option} applies to one sentence, but {cause}. Translate that sentence alone, or "
        f"{way_out}."
    )


def translate_steered(
    checker: Checker, options: Options, segment: TextSegment, place: Place
) -> Work[Translation]:
    for prepared in checker.preparer.versions(segment.sentence, is_verbatim=True):
        prefix = _as_prepared(options.target_prefix.removeprefix(joined(segment.before)), prepared)
        need = Decode(prepared.text, prefix)
        ((candidate, *_),) = yield from decode_in_full([need], checker.detokenize)
        attempt = Attempt(prepared, Perturbation.NONE, candidate)
        if not (attempt.text and prepared.has_survived(attempt.text)):
            continue
        if done := (yield from checker.restore(segment.sentence, attempt, postprocess=False)):
            warnings = [f"was translated without the term {w!r}" for w in candidate.missing_words]
            if fault := checker.text_fault(attempt):
                warnings.append(f"has a translation that {fault}")
            return done._replace(warnings=(*warnings, *done.warnings))
    raise ShiftrightError(
        f"{place}: with this {options.steering_option}, the translation is empty or loses a "
        "protected span or glossary term. Loosen it or leave it out."
    )


def _as_prepared(prefix: str, prepared: Prepared) -> str:
    """Replace the marks in a target prefix with the placeholders that the model reads."""
    for placeholder in prepared.placeholders:
        prefix = prefix.replace(joined(placeholder.parts), placeholder.name, 1)
    for _, tag in prepared.tags:
        prefix = prefix.replace(tag.raw, "", 1)
    return prefix
