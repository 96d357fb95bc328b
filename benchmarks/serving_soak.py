"""Many requests of every kind, good and bad, to see that memory stays flat and none gets a 5xx."""

import asyncio
import json
import random
import time
from collections import Counter
from urllib.parse import urlencode, urlsplit

import psutil
from corpus import SMOL, T5, TO_GERMAN
from served import Form, in_parallel, server
from serving_uploads import document, recording

WHISPER = "openai/whisper-tiny"
REPORTS = 10
CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo", "Rome"]}}, "required": ["city"]}
TOOL = {"type": "function", "function": {"name": "weather", "parameters": CITY}}


def tool_chat(text, chance):
    """A call that the grammar enforces, or the turn after one."""
    messages = [{"role": "user", "content": text}]
    chat = {"model": SMOL, "tools": [TOOL], "stream": chance.random() < 0.5}
    if chance.random() < 0.5:
        forced = {"tool_choice": "required", "parallel_tool_calls": False, "max_tokens": 60}
        return chat | {"messages": messages, **forced}
    function = {"name": "weather", "arguments": '{"city": "Oslo"}'}
    call = {"id": "1", "type": "function", "function": function}
    messages.append({"role": "assistant", "tool_calls": [call]})
    messages.append({"role": "tool", "tool_call_id": "1", "content": "Rain"})
    return chat | {"messages": messages, "max_tokens": 2}


def mixed_request(corpus, chance):
    """Its kind, path and body. The outputs are tiny, so that the server's own work dominates."""
    text = " ".join(chance.choice(corpus.english).split()[: chance.randint(1, 4)])
    translation = {"q": text, "source": "en", "target": "de", "max_new_tokens": 3, "num_beams": 2}
    strategy = chance.choice([{}, {"num_beams": 2}, {"top_p": 0.9, "n": 2}, {"logprobs": 2}])
    completion = {"model": T5, "prompt": TO_GERMAN + text, "max_tokens": 3, **strategy}
    chat = {"model": SMOL, "messages": [{"role": "system", "content": text}], "max_tokens": 2}
    long = completion | {"min_new_tokens": 500, "max_tokens": 500, "stream": chance.random() < 0.5}
    whole = json.dumps(completion).encode()
    broken = [whole[: chance.randrange(len(whole))], chance.randbytes(40), b"[" * 5000, b"q=%ff"]
    wrong = [{"n": 99}, {"model": "other"}, {"prompt": {"a": 1}}, {"regex": "("}, {"top_k": "x"}]
    any_path = chance.choice(["/v1/completions", "/v1/chat/completions", "/translate_file"])
    file = Form({k: v for k, v in translation.items() if k != "q"}, *document(text, chance))
    sound = Form(
        {"language": "en", "num_beams": 1, "max_new_tokens": 3}, "a.wav", recording(chance)
    )
    table = file._replace(name="a.md", content=b"|a|b|\n|-|-|\n" + b"|a|b|\n" * 5000)
    audio = "/v1/audio/transcriptions"
    weighted = [
        (16, "valid", "/v1/completions", completion),
        (12, "valid", "/v1/completions", completion | {"stream": True}),
        (2, "valid", "/v1/chat/completions", chat | {"stream": chance.random() < 0.5}),
        (12, "valid", "/translate", translation),
        (4, "valid", "/translate", urlencode(translation).encode()),
        (4, "valid", "/translate", translation | {"q": f"<b>{text}</b>", "format": "html"}),
        (9, "valid", "/detect", {"q": chance.choice(corpus.german)}),
        (1, "valid", "/v1/chat/completions", tool_chat(text, chance)),
        (6, "valid", "/translate_file", file),
        (0.4, "valid", audio, sound),
        (1, "malformed", "/translate_file", file._replace(content=b"PK\xff")),
        (0.5, "malformed", audio, sound._replace(content=chance.randbytes(2000))),
        (0.3, "leaves while parsing", "/translate_file", table),
        (0.2, "leaves while decoding", audio, sound),
        (0.5, "leaves while sending", audio, sound),
        (12, "malformed", any_path, chance.choice(broken)),
        (8, "malformed", "/v1/completions", completion | chance.choice(wrong)),
        (2, "too large", any_path, whole),
        (8, "leaves while decoding", "/v1/completions", long),
        (3, "leaves while sending", any_path, whole),
    ]
    return chance.choices(weighted, [weight for weight, *_ in weighted])[0][1:]


async def outcome(connection, request):
    kind, path, body = request
    await connection.send(
        path, body, {"too large": 1 << 30, "leaves while sending": 9}.get(kind, 0)
    )
    if kind.startswith("leaves"):
        await asyncio.sleep(0.2 * random.random())
        connection.close()
        return kind
    status, answer = await connection.receive()
    assert (
        (status == 200 and b'data: {"error"' not in answer)
        if kind == "valid"
        else 400 <= status < 500
    ), answer
    if kind == "valid" and path == "/translate_file":
        await connection.send(urlsplit(json.loads(answer)["translatedFileUrl"]).path)
        assert (await connection.receive())[0] == 200
    if kind == "valid" and isinstance(body, dict) and "tool_choice" in body:
        assert b'"tool_calls"' in answer, answer
    if kind == "too large":
        connection.close()
    return f"{kind}: {status}"


def soak(corpus, count):
    chance, outcomes, batch = random.Random(0), Counter(), max(count // REPORTS, 1)
    with server([T5, SMOL, WHISPER], "--threads", "1") as (process, port):
        usage = psutil.Process(process.pid)
        for done in range(batch, count + 1, batch):
            requests = [mixed_request(corpus, chance) for _ in range(batch)]
            outcomes.update(in_parallel(port, requests, outcome))
            time.sleep(0.5)
            print(
                f"{done} requests: {usage.memory_info().rss / 1e6:.0f} MB resident, "
                f"{usage.num_threads()} threads, {usage.num_fds()} open files, "
                f"{sum(usage.cpu_times()[:2]):.0f} s of processor time",
                flush=True,
            )
    print(dict(sorted(outcomes.items())), "and no 5xx in the server's log")
