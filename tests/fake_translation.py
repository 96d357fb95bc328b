"""A translator over a plain function, in place of a model."""

from dataclasses import dataclass, field
from types import SimpleNamespace

from shiftright import Result
from shiftright.checkpoint.settings import NO_TASK, Task
from shiftright.options import Options
from shiftright.translation.codes import Pair
from shiftright.translation.translator import Translator

UNKNOWN = "{}<\\`~ŁłÄÖ京都"
# With one language on both sides, an output may keep its source's words, as these functions do.
ENGLISH = Pair("en", "en")
TO_GERMAN = Pair("en", "de")


def _encode(text, special_tokens=True):
    return [0 if character in UNKNOWN else ord(character) for character in text]


def _tokenizer():
    return SimpleNamespace(
        unknown_id=0,
        encode=_encode,
        encode_target=_encode,
        decode=lambda ids: "".join(map(chr, ids)),
    )


@dataclass
class FakeGenerator:
    """Its tokens are characters, and it hits its length limit past `most` words.

    `function` gives a text, or a list of beams: texts, or pairs of text and log-probability.
    `scorer` gives the log-probability of an output's tokens after a source.
    """

    function: object = str.upper
    most: int = 1000
    scorer: object = lambda source, output: 0.0
    options: Options = field(default_factory=Options)
    task: Task = NO_TASK
    tokenizer: object = field(default_factory=_tokenizer)
    submitted: list = field(default_factory=list)
    finished: set = field(default_factory=set)
    cancelled: list = field(default_factory=list)

    def count_tokens(self, sentence):
        return len(sentence.split())

    def submit(self, sentence, label):
        self.submitted.append(sentence)
        return sentence

    def result(self, job):
        beams = self.function("".join(c for c in job if c not in UNKNOWN))
        best, *others = map(self._result, beams if isinstance(beams, list) else [beams])
        best.alternatives.extend(others)
        return best

    def submit_scoring(self, source, token_ids, label):
        return [self.scorer(source, "".join(map(chr, token_ids)).strip())] * len(token_ids)

    def is_over(self, job):
        return not isinstance(job, str) or job in self.finished

    def wait_for_some(self, jobs, count):
        self.finished.update(jobs[:count])

    def logprobs(self, job):
        return job

    def cancel(self, job):
        self.cancelled.append(job)

    def _result(self, beam):
        text, logprob = beam if isinstance(beam, tuple) else (beam, 0.0)
        words = text.split()
        text = " ".join(words[: self.most])
        reason = "length" if len(words) > self.most else "stop"
        return Result(text, [*map(ord, text), 32], [logprob] * (len(text) + 1), 0, reason)


def fake_translator(function=str.upper, languages=ENGLISH, **keywords):
    return Translator.of(FakeGenerator(function), languages, **keywords)


def unchanged(sentence):
    return sentence


def backwards(sentence):
    return " ".join(reversed(sentence.split()))


def shifted(sentence):
    """Another language: each small letter becomes the next one."""
    small = "abcdefghijklmnopqrstuvwxyz"
    return sentence.translate(str.maketrans(small, small[1:] + small[0]))
