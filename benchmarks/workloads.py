"""The workloads, as texts and options that every engine understands."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from corpus import BART, SMOL, T5, T5_BASE, Corpus

import shiftright
from shiftright.tokenization.sentences import split_sentences

CORRECT = "Correct the spelling in this text, and give back the whole text.\n\n"


@dataclass(frozen=True)
class Workload:
    model: str
    task: str  # "translate", "summarize", "generate", or "decode" for an encoder and a decoder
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


def opus_sized(work: Path) -> str:
    """Make a model with OPUS-MT's sizes, random weights and T5's tokenizer, once."""
    folder = work / "opus-sized"
    if not (folder / "model.safetensors").exists():
        import transformers

        transformers.set_seed(0)
        tokenizer = transformers.AutoTokenizer.from_pretrained(T5, bos_token="<pad>")
        tokenizer.add_tokens([f"<{number}>" for number in range(len(tokenizer), 58_101)])
        tokenizer.save_pretrained(folder)
        stack = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
        config = transformers.BartConfig(
            vocab_size=len(tokenizer),
            d_model=512,
            forced_eos_token_id=None,
            normalize_before=False,  # CTranslate2 asks for it
            **{f"{side}_{key}": stack[key] for side in ("encoder", "decoder") for key in stack},
        )
        transformers.BartForConditionalGeneration(config).save_pretrained(folder)
    return str(folder)


def translation(lines: list[str], references: list[str], beams: int = 4) -> Workload:
    sentences = {x: [s.strip() for s in split_sentences(x, "en") if s.strip()] for x in lines}
    options = {"num_beams": beams, "max_new_tokens": 299, "early_stopping": True}
    return Workload(T5, "translate", [lines], sentences, options, references)


def workloads(corpus: Corpus, work: Path) -> dict[str, Workload]:
    bulk = translation(corpus.english[:200], corpus.german[:200])
    single = translation(corpus.english[:50], corpus.german[:50], beams=1)
    strings = Path(__file__).with_name("everyday.txt").read_text(encoding="utf-8").splitlines()
    forced = {"num_beams": 4, "min_new_tokens": 30, "max_new_tokens": 30}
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
        "bulk": bulk,
        "unmerged": replace(bulk, options=bulk.options | {"merge_beams": False}),
        "base": replace(bulk, model=T5_BASE),
        "strings": translation(strings, []),
        "opus": Workload(opus_sized(work), "decode", bulk.calls, {}, forced, []),
        "single": replace(single, calls=[[line] for line in single.calls[0]]),
        "summaries": Workload(BART, "summarize", [articles], {}, {}, []),
        "one": Workload(SMOL, "generate", [[prompt] for prompt in prompts[:4]], {}, sampling, []),
        "sixteen": Workload(SMOL, "generate", [prompts], {}, sampling, []),
        "prefill": Workload(SMOL, "generate", [[long_prompt]], {}, {"max_new_tokens": 1}, []),
        "quoting": Workload(SMOL, "generate", [[p] for p in quoting], {}, greedy, []),
        "shared": Workload(SMOL, "generate", [shared], {}, brief, [], shares_prefix=True),
    }
