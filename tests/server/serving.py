"""Real servers on loopback: in a thread, or as the command."""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx
import openai

from shiftright.server.app import create_app
from shiftright.server.transport import listening

T5 = "google-t5/t5-small"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOUSE = {"q": "The house is wonderful.", "source": "en", "target": "de"}
HAUS = "Das Haus ist wunderbar."
PROMPT = "translate English to German: The house is wonderful."
ENDLESS = {"model": T5, "prompt": PROMPT, "min_new_tokens": 4000, "max_tokens": 4000}


def client_of(url):
    return httpx.Client(base_url=url, timeout=120, trust_env=False)


def openai_client(http, key="none"):
    return openai.OpenAI(base_url=str(http.base_url.join("/v1")), api_key=key, max_retries=0)


def connect(http, data=b""):
    connection = socket.create_connection((http.base_url.host, http.base_url.port), timeout=120)
    connection.sendall(data)
    return connection


def unanswered(http, path, fields=None, missing_bytes=0, files=None):
    """The socket of a request that was sent. Its client hangs up by closing it."""
    form = {"data": fields, "files": files} if files else {"content": json.dumps(fields)}
    request = http.build_request("POST", path, **form)
    body = request.read()
    request.headers["Content-Length"] = str(len(body) + missing_bytes)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    return connect(http, f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + body)


@contextmanager
def running(models, access=None, limits=None, port=0):
    server = listening.new_server(create_app(models, access, limits), drain_seconds=1)
    with listening.bind("127.0.0.1", port) as bound:
        bound.listen()
        with client_of(f"http://127.0.0.1:{bound.getsockname()[1]}") as http:
            thread = threading.Thread(target=server.run, args=([bound],))
            thread.start()
            try:
                yield http
            finally:
                server.should_exit = True
                thread.join()


def start_command(*flags, **environment):
    model = ["-m", T5, "--precision", "int8", "--threads", "1"]
    inherited = {name: value for name, value in os.environ.items() if name != "SHIFTRIGHT_API_KEY"}
    return subprocess.Popen(
        [sys.executable, "-m", "shiftright", "serve", *model, *flags],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=inherited | environment,
    )


@contextmanager
def command(*flags, **environment):
    with start_command("--port", "0", *flags, **environment) as process:
        try:
            found = (re.search(r"Serving on (\S+)", line) for line in process.stdout)
            with client_of(next(filter(None, found))[1]) as http:
                yield process, http
        finally:
            process.kill()


def metric(http, name):
    lines = http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if re.match(f"shiftright_{name}\\b", line))


def eventually(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("The condition never came true.")
