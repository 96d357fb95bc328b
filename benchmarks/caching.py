"""What the prefix cache saves: a shared system prompt, and a long chat through the server."""

import secrets
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
from corpus import SMOL, Corpus, argument_parser
from served import server

import shiftright

PREFIX_TOKENS = 1500
TURNS = 10
ANSWER = {"min_new_tokens": 40, "max_new_tokens": 40}


def post(http: httpx.Client, messages: list, **options) -> dict:
    response = http.post("/v1/chat/completions", json={"messages": messages, **options})
    return response.raise_for_status().json()


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def first_tokens(name: str, chat: Callable, chats: list) -> None:
    options = {"max_new_tokens": 1, "cache_salt": secrets.token_hex()}
    first, *others = (seconds(partial(chat, messages, **options)) for messages in chats)
    usual, slowest = statistics.median(others), max(others)
    print(
        f"{name}: the first takes {first:.2f} s, the others {usual:.3f} s ({usual / first:.1%}) "
        f"and at most {slowest:.3f} s ({slowest / first:.1%})"
    )


def all_at_once(model: shiftright.Model, http: httpx.Client, chats: list) -> None:
    before = model.usage.computed_tokens
    model.chat(chats, max_new_tokens=1, cache_salt=secrets.token_hex())
    print(f"{len(chats)} in one call: {model.usage.computed_tokens - before:,} tokens computed")
    with ThreadPoolExecutor(len(chats)) as pool:
        ask = partial(post, http, max_tokens=1, cache_salt=secrets.token_hex())
        usages = [answer["usage"] for answer in pool.map(ask, chats)]
    total = sum(usage["prompt_tokens"] for usage in usages)
    cached = sum(usage["prompt_tokens_details"]["cached_tokens"] for usage in usages)
    print(f"{len(chats)} at once through the server: {total - cached:,} of {total:,} computed")


def long_chat(model: shiftright.Model, http: httpx.Client, questions: list[str]) -> None:
    def in_python() -> list:
        conversation = model.conversation(cache_salt=secrets.token_hex(), **ANSWER)
        for question in questions:
            conversation.say(question)
        return conversation.messages

    def served() -> list:
        messages, salt = [], secrets.token_hex()
        for question in questions:
            messages.append({"role": "user", "content": question})
            answer = post(http, messages, cache_salt=salt, **ANSWER)["choices"][0]["message"]
            messages.append({"role": "assistant", "content": answer["content"]})
        return messages

    assert in_python() == served()
    rounds = [(seconds(in_python), seconds(served)) for _ in range(5)]
    own, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"{TURNS} turns: {own:.2f} s in Python, {theirs:.2f} s served, {theirs / own:.2f}x")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--precision", default="int8")
    arguments = parser.parse_args()
    lines = Corpus.read(arguments.data).english
    model = shiftright.load(SMOL, precision=arguments.precision)
    system = model.tokenizer.decode(model.tokenizer.encode(" ".join(lines[:200]))[:PREFIX_TOKENS])
    chats = [
        [{"role": "system", "content": system}, {"role": "user", "content": question}]
        for question in lines[300:320]
    ]
    with (
        server([SMOL], precision=arguments.precision) as (_, port),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as http,
    ):
        model.chat("Hello.", max_new_tokens=1)  # compiles the template, outside the timings
        post(http, [{"role": "user", "content": "Hello."}], max_tokens=1)
        first_tokens("Python", model.chat, chats)
        first_tokens("Server", partial(post, http), chats)
        all_at_once(model, http, chats)
        long_chat(model, http, [" ".join(lines[400 + 3 * n :][:3]) for n in range(TURNS)])


if __name__ == "__main__":
    main()
