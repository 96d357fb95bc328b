"""The workloads, as texts and options that every engine understands."""

from dataclasses import dataclass
from typing import Any

from corpus import BART, SMOL, T5, Corpus

import shiftright
from shiftright.tokenization.sentences import split_sentences

CORRECT = "Correct the spelling in this text, and give back the whole text.\n\n"


@dataclass(frozen=True)
class Workload:
    model: str
    task: str  # "translate", "summarize" or "generate"
    calls: list[list[str]]  # the texts of each call
    sentences: dict[str, list[str]]  # the peers get the sentences that shiftright would split off
    options: dict[str, Any]  # in transformers' terms
    references: list[str]
    shares_prefix: bool = False  # the peers then use their own ways to compute it once


def misspelt(text: str) -> str:
    """With two letters swapped in every twentieth word, if it is long enough."""
    words = text.split()
    for index in range(10, len(words), 20):
        if len(word := words[index]) > 3:
            words[index] = word[0] + word[2] + word[1] + word[3:]
    return " ".join(words)


def workloads(corpus: Corpus) -> dict[str, Workload]:
    def translation(count: int, together: bool, beams: int) -> Workload:
        lines = corpus.english[:count]
        sentences = {x: [s.strip() for s in split_sentences(x, "en") if s.strip()] for x in lines}
        calls = [lines] if together else [[line] for line in lines]
        options = {"num_beams": beams, "max_new_tokens": 299, "early_stopping": True}
        return Workload(T5, "translate", calls, sentences, options, corpus.german[:count])

    tokenizer = shiftright.load(SMOL).tokenizer
    prompts = [tokenizer.decode(tokenizer.encode(text)[:32]) for text in corpus.articles[:16]]
    sampling = {"top_p": 0.9, "temperature": 0.8, "min_new_tokens": 64, "max_new_tokens": 64}
    greedy = {"min_new_tokens": 128, "max_new_tokens": 128}
    news = tokenizer.encode(" ".join(corpus.english))
    shared = [f"{tokenizer.decode(news[:1500])}\n\n{line}" for line in corpus.english[300:308]]
    brief = {"min_new_tokens": 16, "max_new_tokens": 16}
    articles = [article for article in corpus.articles if len(article) < 3500][:4]
    long_prompt = tokenizer.decode(news[:4000])
    passages = [" ".join(corpus.english[start : start + 5]) for start in range(0, 400, 100)]
    quoting = [
        tokenizer.chat.render([{"role": "user", "content": CORRECT + misspelt(passage)}])
        for passage in passages
    ]
    return {
        "bulk": translation(200, together=True, beams=4),
        "single": translation(50, together=False, beams=1),
        "summaries": Workload(BART, "summarize", [articles], {}, {}, []),
        "one": Workload(SMOL, "generate", [[prompt] for prompt in prompts[:4]], {}, sampling, []),
        "sixteen": Workload(SMOL, "generate", [prompts], {}, sampling, []),
        "prefill": Workload(SMOL, "generate", [[long_prompt]], {}, {"max_new_tokens": 1}, []),
        "quoting": Workload(SMOL, "generate", [[p] for p in quoting], {}, greedy, []),
        "shared": Workload(SMOL, "generate", [shared], {}, brief, [], shares_prefix=True),
    }
