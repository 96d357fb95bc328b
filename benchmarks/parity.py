"""Count the NTREX inputs on which float32 decoding gives exactly transformers' tokens."""

import hashlib
import json
import sys
from pathlib import Path

import transformers
from corpus import BART, FLAN, GPT2, SMOL, T5, TO_GERMAN, Corpus, argument_parser

import shiftright


def cases(corpus: Corpus) -> list[tuple[str, list[str], dict]]:
    tasks = [TO_GERMAN + line for line in corpus.english]
    openings = [" ".join(line.split()[:12]) for line in corpus.english]
    short_articles = [article for article in corpus.articles if len(article) < 3500]
    inputs = [
        (T5, tasks[:100], 128),
        (FLAN, tasks[100:150], 128),
        (BART, short_articles[:8], 141),
        (GPT2, openings[200:230], 32),
        (SMOL, openings[300:330], 32),
    ]
    return [
        (name, texts, {"num_beams": beams, "max_new_tokens": limit})
        for name, texts, limit in inputs
        for beams in (1, 4)
    ]


def reference_tokens(name: str, texts: list[str], options: dict, work: Path) -> list[list[int]]:
    """transformers' tokens, one input at a time. It is slow, so they are saved."""
    key = json.dumps([transformers.__version__, name, texts, options])
    saved = work / f"parity-{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
    if not saved.exists():
        has_encoder = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
        auto = (
            transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
        )
        model = auto.from_pretrained(name, dtype="float32")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        outputs = []
        for text in texts:
            inputs = tokenizer(text, return_tensors="pt")
            given = 1 if has_encoder else inputs.input_ids.shape[1]
            outputs.append(model.generate(**inputs, **options)[0, given:].tolist())
        work.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps(outputs))
    return json.loads(saved.read_text())


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    transformers.logging.set_verbosity_error()
    different = 0
    print("| Model | Beams | Same tokens |\n|---|---|---|")
    for name, texts, options in cases(Corpus.read(arguments.data)):
        expected = reference_tokens(name, texts, options, arguments.work)
        results = shiftright.load(name).generate(texts, **options)
        same = sum(result.token_ids == ids for result, ids in zip(results, expected, strict=True))
        print(f"| {name} | {options['num_beams']} | {same} of {len(texts)} |", flush=True)
        different += len(texts) - same
    sys.exit(1 if different else 0)


if __name__ == "__main__":
    main()
