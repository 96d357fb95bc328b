"""A translator over a plain function, in place of a model."""

from types import SimpleNamespace

from shiftright import Result
from shiftright.checkpoint.settings import NO_TASK
from shiftright.options import Options
from shiftright.translation.translator import Translator

UNKNOWN = "{}<\\`~ŁłÄÖ京都"


class FakeGenerator:
    """Its tokens are characters, and it hits its length limit past `most` words."""

    options, task = Options(), NO_TASK

    def __init__(self, function=str.upper, most=1000):
        self.function, self.most = function, most
        self.submitted, self.cancelled = [], []
        self.scheduler = SimpleNamespace(run=lambda jobs: None)
        self.tokenizer = SimpleNamespace(
            unknown_id=0,
            encode=lambda text: [0 if c in UNKNOWN else ord(c) for c in text],
            decode=lambda ids: "".join(map(chr, ids)),
        )

    def count_tokens(self, sentence):
        return len(sentence.split())

    def prepare(self, sentence, label):
        return SimpleNamespace(source=[1], prompt=[0])

    def submit(self, sentence, label):
        self.submitted.append(sentence)
        return sentence

    def result(self, job):
        words = self.function("".join(c for c in job if c not in UNKNOWN)).split()
        text = " ".join(words[: self.most])
        reason = "length" if len(words) > self.most else "stop"
        return Result(text, [*map(ord, text), 32], [], 0, reason)

    def cancel(self, job):
        self.cancelled.append(job)


def fake_translator(function=str.upper, **keywords):
    return Translator(FakeGenerator(function), "en", retry=True, **keywords)


def unchanged(sentence):
    return sentence


def backwards(sentence):
    return " ".join(reversed(sentence.split()))
