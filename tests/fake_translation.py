"""A translator over a plain function, in place of a model."""

from dataclasses import dataclass, field, replace
from types import SimpleNamespace

from shiftright import Result
from shiftright.families.prompting import NO_TASK, Task
from shiftright.inputs.languages import Pair
from shiftright.options import Options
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
class FakeJob:
    text: str
    logprobs: list = field(default_factory=list)
    done: bool = False

    @property
    def is_over(self):
        return self.done


@dataclass
class FakeRequest:
    """Its tokens are characters, and it hits its length limit past `most` words.

    `function` gives a text, or a list of beams: texts, or pairs of text and log-probability.
    `scorer` gives the log-probability of an output's tokens after a source, and `judge` that of a
    person's whole text.
    """

    adapter_digests = ()
    merges_beams = False
    rows_at_once = 144
    function: object = str.upper
    most: int = 1000
    scorer: object = lambda source, output: -5.0
    judge: object = lambda source, text: 0.0
    weights_digest: str = "weights"
    options: Options = field(default_factory=Options)
    task: Task = NO_TASK
    tokenizer: object = field(default_factory=_tokenizer)
    submitted: list = field(default_factory=list)
    finished: set = field(default_factory=set)
    cancelled: list = field(default_factory=list)

    def count_tokens(self, sentence):
        return len(sentence.split())

    def with_options(self, **changes):
        return replace(self, options=replace(self.options, **changes))

    def generation(self, sentence, label):
        self.submitted.append(sentence)
        return FakeJob(sentence)

    def scoring(self, source, token_ids, label):
        if isinstance(token_ids, str):  # a person's text
            return FakeJob(source, [self.judge(source, token_ids)], done=True)
        logprob = self.scorer(source, "".join(map(chr, token_ids)).strip())
        return FakeJob(source, [logprob] * len(token_ids), done=True)

    @property
    def finished_jobs(self):
        return len(self.finished)

    def submit(self, job):
        pass

    def wait(self, job, until=lambda: False):
        if not until():
            job.done = True
            self.finished.add(job.text)

    def run(self, jobs):
        pass

    def result(self, job):
        beams = self.function("".join(c for c in job.text if c not in UNKNOWN))
        best, *others = map(self._result, beams if isinstance(beams, list) else [beams])
        best.alternatives.extend(others)
        return best

    def cancel(self, job):
        self.cancelled.append(job.text)

    def _result(self, beam):
        text, logprob = beam if isinstance(beam, tuple) else (beam, 0.0)
        words = text.split()
        text = " ".join(words[: self.most])
        reason = "length" if len(words) > self.most else "stop"
        return Result(text, [*map(ord, text), 32], [logprob] * (len(text) + 1), 0, reason)


def fake_translator(function=str.upper, languages=ENGLISH, **keywords):
    return Translator.of(FakeRequest(function), languages, **keywords)


def unchanged(sentence):
    return sentence


def backwards(sentence):
    return " ".join(reversed(sentence.split()))


def shifted(sentence):
    """Another language: each small letter becomes the next one."""
    small = "abcdefghijklmnopqrstuvwxyz"
    return sentence.translate(str.maketrans(small, small[1:] + small[0]))
