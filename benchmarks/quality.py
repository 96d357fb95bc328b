"""Measure how far int8 is from float32: KL divergence under teacher forcing, and BLEU."""

import numpy as np
import sacrebleu
from corpus import BART, FLAN, GPT2, SMOL, T5, T5_BASE, TO_GERMAN, Corpus, argument_parser

import shiftright
from shiftright.decoding.answers import log_softmax


def forced_inputs(name: str, model: shiftright.Model, corpus: Corpus) -> list[tuple]:
    """Arguments for `logits`: news text, with the reference translation or a summary."""
    encode = model.tokenizer.encode
    if name in (GPT2, SMOL):
        return [(encode(article)[:256],) for article in corpus.articles[:16]]
    if name == BART:
        articles = [article for article in corpus.articles if len(article) < 3500][:12]
        results = model.generate(articles)
        return [([2, *r.token_ids[:-1]], encode(a)) for a, r in zip(articles, results, strict=True)]
    pairs = zip(corpus.english[:100], corpus.german, strict=False)
    return [([0, *encode(german)[:-1]], encode(TO_GERMAN + english)) for english, german in pairs]


def long_inputs(model: shiftright.Model, corpus: Corpus) -> list[tuple]:
    """Prompts of 4,000 tokens, of which only the ends count."""
    news = model.tokenizer.encode(" ".join(corpus.english))
    return [(news[start : start + 4000],) for start in range(0, 16_000, 4000)]


def main() -> None:
    corpus = Corpus.read(argument_parser(__doc__).parse_args().data)
    print("| Model | Tokens | Mean KL | Same top token |\n|---|---|---|---|")
    for name, is_long in [*((name, False) for name in (T5, FLAN, BART, GPT2, SMOL)), (SMOL, True)]:
        exact, fast = shiftright.load(name), shiftright.load(name, precision="int8")
        divergences, agreements = [], []
        for inputs in long_inputs(exact, corpus) if is_long else forced_inputs(name, exact, corpus):
            p, q = (log_softmax(model.logits(*inputs)[-256:]) for model in (exact, fast))
            divergences += list((np.exp(p) * (p - q)).sum(axis=1))
            agreements += list(p.argmax(axis=1) == q.argmax(axis=1))
        cells = [
            f"{name}, at the end of 4,000 tokens" if is_long else name,
            len(divergences),
            f"{np.mean(divergences):.5f}",
            f"{np.mean(agreements):.1%}",
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    print("\n| Model | BLEU, float32 and int8 | chrF | Equal lines |\n|---|---|---|---|")
    for name in T5, T5_BASE:
        outputs = [
            shiftright.load(name, precision=precision).translate(corpus.english, "en", "de")
            for precision in ("float32", "int8")
        ]
        bleu, chrf = (
            ", ".join(f"{metric(output, [corpus.german]).score:.2f}" for output in outputs)
            for metric in (sacrebleu.corpus_bleu, sacrebleu.corpus_chrf)
        )
        print(f"| {name} | {bleu} | {chrf} | {np.mean(np.equal(*outputs)):.0%} |", flush=True)


if __name__ == "__main__":
    main()
