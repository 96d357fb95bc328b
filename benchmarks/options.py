"""Time each decoding option against plain sampling, in Python and through the server."""

import asyncio
import json
import secrets
import statistics
import time
from functools import partial

from corpus import SMOL, Corpus, argument_parser
from served import in_parallel, server

import shiftright

PLAIN = {"top_p": 0.9, "temperature": 0.8, "min_new_tokens": 48, "max_new_tokens": 48, "seed": 1}
PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
    "additionalProperties": False,
}
OPTIONS = {
    "greedy": {"temperature": 0},
    "no filter": {"top_p": 1},
    "top_k": {"top_k": 50},
    "min_p": {"top_p": 1, "min_p": 0.05},
    "typical_p": {"typical_p": 0.9},
    "typical_p alone": {"top_p": 1, "typical_p": 0.9},
    "epsilon_cutoff": {"top_p": 1, "epsilon_cutoff": 0.02},
    "repetition_penalty": {"repetition_penalty": 1.2},
    "frequency_penalty": {"frequency_penalty": 0.5, "presence_penalty": 0.5},
    "no_repeat_ngram_size": {"no_repeat_ngram_size": 3},
    "logit_bias": {"logit_bias": dict.fromkeys(range(1000, 1100), -1)},
    "stop": {"stop": ["no such text", "nor this one"]},
    "bad_words": {"bad_words": ["the", "said", "New York"]},
    "target_prefix": {"target_prefix": " And so"},
    "top_logprobs": {"top_logprobs": 5},
    "json_schema": {"json_schema": {"type": "array", "items": PERSON, "minItems": 20}},
    "regex": {"regex": r"( [A-Z][a-z ,]+\.)+"},
    "logits_callback": {"logits_callback": lambda _, scores: scores},
}
SERVERS_NAMES = {"max_new_tokens": "max_tokens", "top_logprobs": "logprobs"}


def in_python(model, prompts, options):
    results = model.generate(prompts, **options, cache_salt=secrets.token_hex())
    return sum(len(result.token_ids) for result in results)


def through_server(port, prompts, options):
    fields = {SERVERS_NAMES.get(name, name): value for name, value in options.items()}

    async def count(connection, prompt):
        await connection.send("/v1/completions", fields | {"prompt": prompt})
        status, body = await asyncio.wait_for(connection.receive(), 600)
        assert status == 200, body
        return json.loads(body)["usage"]["completion_tokens"]

    return sum(in_parallel(port, prompts, count, len(prompts)))


def share_kept(run, options, rounds):
    """Return the option's tokens per second over those of the plain runs between its own."""

    def rate(given):
        start = time.perf_counter()
        return run(PLAIN | given) / (time.perf_counter() - start)

    return statistics.median(rate(options) / rate({}) for _ in range(rounds))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--options", nargs="+", default=list(OPTIONS), choices=OPTIONS)
    parser.add_argument("--rounds", type=int, default=3, help="the median counts")
    arguments = parser.parse_args()
    model = shiftright.load(SMOL, precision="int8", draft=False)
    articles = Corpus.read(arguments.data).articles[:16]
    prompts = [model.tokenizer.decode(model.tokenizer.encode(text)[:16]) for text in articles]
    print("| Option | One sequence | Sixteen | Sixteen clients of the server |\n|---|---|---|---|")
    with server([SMOL], "--cache-mib", "0") as (_, port):
        for name in arguments.options:
            options = OPTIONS[name]
            runs = [partial(in_python, model, prompts[:count]) for count in (1, 16)]
            if "logits_callback" not in options:
                runs.append(partial(through_server, port, prompts))
            for run in runs:  # a grammar is compiled once
                run(PLAIN | options | {"min_new_tokens": 4, "max_new_tokens": 4})
            shares = [f"{share_kept(run, options, arguments.rounds):.0%}" for run in runs]
            print("|", " | ".join([name, *shares, ""][:4]), "|", flush=True)


if __name__ == "__main__":
    main()
