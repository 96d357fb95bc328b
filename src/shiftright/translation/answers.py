"""Finds the translation in a chat model's answer, which may announce it or comment on it.

A sentence has one line, so the model is first stopped at its first line break. Only where that
line cannot be all of the translation is the answer decoded to its end.
"""

from collections.abc import Sequence
from itertools import accumulate

from shiftright.translation import checks
from shiftright.translation.candidates import Candidate, Detokenize
from shiftright.translation.decoding import Decode, Work

_BRACKETS = ("(", "[", "（")


def decode_in_full(
    needs: Sequence[Decode], detokenize: Detokenize
) -> Work[Sequence[Sequence[Candidate]]]:
    """Return each text's candidates, best first. None has been cut short by a line break."""
    decoded = []
    for need, candidates in zip(needs, (yield needs), strict=True):
        text = need.text
        if _may_continue(text, candidates[0]):
            (answers,) = yield [need._replace(past_line_break=True)]
            decoded.append([_translation_in(answer, text, detokenize) for answer in answers])
        else:
            decoded.append([one for one in candidates if not _may_continue(text, one)])
    return decoded


def _may_continue(source: str, candidate: Candidate) -> bool:
    line = candidate.text
    return candidate.ending == "line break" and (
        checks.is_announcement(source, line) or checks.seems_unfinished(source, line)
    )


def _translation_in(answer: Candidate, source: str, detokenize: Detokenize) -> Candidate:
    """Take the first line after any announcement, and more while the length fits better."""
    lines = [line.strip() for line in detokenize(answer.token_ids).split("\n")]
    written = [number for number, line in enumerate(lines) if line]
    if len(written) > 1 and checks.is_announcement(source, lines[written[0]]):
        del written[0]
    if len(lines) == 1 or not written or answer.ending == "stop string":
        return answer
    first = last = written[0]
    text = lines[first]
    for number in written[1:]:
        # A translation may rightly be shorter than its source, so length alone cannot tell.
        is_aside = lines[number].startswith(_BRACKETS) and not any(b in source for b in _BRACKETS)
        is_new_paragraph = number > last + 1 and not checks.lacks_final_stop(source, text)
        if is_aside or is_new_paragraph:
            break
        longer = f"{text} {lines[number]}"
        if checks.length_mismatch(source, longer) >= checks.length_mismatch(source, text):
            break
        text, last = longer, number
    # How many line breaks there are up to and with each token.
    breaks = list(accumulate(detokenize([token]).count("\n") for token in answer.token_ids))
    start = sum(count < first for count in breaks) + bool(first)
    end = min(sum(count <= last for count in breaks) + 1, len(breaks))
    skipped = len(answer.token_ids) - len(answer.logprobs)
    return answer._replace(
        text=" ".join(text.split()),
        token_ids=answer.token_ids[:end],
        logprobs=answer.logprobs[max(start - skipped, 0) : end - skipped],
        ending="line break" if last < len(lines) - 1 else answer.ending,
    )
