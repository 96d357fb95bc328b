"""Other translations of a text: the k-th takes the k-th best beam of every sentence."""

from dataclasses import dataclass, field, fields, replace

from shiftright.engine.jobs import Generation
from shiftright.generator import Generator
from shiftright.options import Options
from shiftright.results import Result
from shiftright.translation.memory import Recent
from shiftright.translation.translator import Translator


@dataclass(frozen=True)
class _Ranked(Generator):
    """Gives the result of one rank. The ranks share `jobs`, so a sentence is decoded once."""

    rank: int = 0
    jobs: dict[tuple[str, Options], Generation] = field(default_factory=dict)

    def submit(self, text: str, label: str) -> Generation:
        if (text, self.options) not in self.jobs:
            self.jobs[text, self.options] = super().submit(text, label)
        return self.jobs[text, self.options]

    def result(self, job: Generation) -> Result:
        best = super().result(job)
        return [best, *best.alternatives][: self.rank + 1][-1]


def alternatives(
    translator: Translator, texts: list[str], translations: list[str], count: int
) -> list[list[str]]:
    """Up to `count` per text that differ from its translation. Doubtful ones are left out."""
    options = translator.generator.options
    beams = options.num_beams if options.do_sample else max(options.num_beams, count + 1)
    beams += -beams % options.num_beam_groups
    ranks = count + 1 if beams == 1 else min(count + 1, beams)
    shared = {f.name: getattr(translator.generator, f.name) for f in fields(Generator)}
    shared["options"] = replace(options, num_beams=beams, num_return_sequences=ranks)
    generator = _Ranked(**shared)
    found = [[translation] for translation in translations]
    for rank in range(ranks):
        doubts: list[str] = []
        other = translator.storing_in(Recent()).reporting_to(doubts.append)
        other.generator = replace(generator, rank=rank)
        versions = list(other.translate((text, f"<{i}>") for i, text in enumerate(texts)))
        for index, (known, version) in enumerate(zip(found, versions, strict=True)):
            if version not in known and not any(d.startswith(f"<{index}>") for d in doubts):
                known.append(version)
    return [known[1 : count + 1] for known in found]
