"""`shiftright serve` as a process: its address, its log and its end."""

import json
import os
import signal
import socket
import sys

import httpx
import psutil
import pytest
from adapters import random_adapter
from serving import (
    ENDLESS,
    HAUS,
    HOUSE,
    PROMPT,
    SMOL,
    T5,
    command,
    eventually,
    metric,
    start_command,
    unanswered,
)

import shiftright

pytestmark = pytest.mark.slow


@pytest.mark.posix
def test_it_listens_on_loopback_logs_no_text_and_drains_on_sigterm():
    key = "zebra-key"
    with command(SHIFTRIGHT_API_KEY=key) as (process, http):
        sockets = psutil.Process(process.pid).net_connections()
        assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
        assert http.post("/translate", json=HOUSE).status_code == 403
        text = HOUSE | {"q": "The zebra is wonderful.", "api_key": key}
        assert (
            "zebra"
            in http.post("/translate", params=text | {"max_new_tokens": 2}).json()["warnings"][0]
        )
        http.headers["Authorization"] = f"Bearer {key}"
        http.post("/translate_file", data=text, files={"file": ("zebra.txt", b"A zebra.")})
        http.post(
            "/translate",
            content=b"zebra",
            headers={"Content-Type": "multipart/form-data; boundary=b"},
        )
        http.post("/v1/completions", json={"model": "zebra", "prompt": "zebra"})
        http.post("/v1/completions", json={"prompt": "zebra", "regex": "(zebra"})
        http.get("/zebra")
        http.get("/v1/models/zebra")
        assert "zebra" not in http.get("/metrics").text
        assert http.post("/translate", json=HOUSE | {"model": T5}).json()["translatedText"] == HAUS

        fields = ENDLESS | {"min_new_tokens": 300, "max_tokens": 300, "stream": True}
        with http.stream("POST", "/v1/completions", json=fields) as stream:
            process.send_signal(signal.SIGTERM)
            *_, last, done = filter(None, stream.iter_lines())
        assert json.loads(last.removeprefix("data: "))["choices"][0]["finish_reason"] == "length"
        assert done == "data: [DONE]"
        log = process.stdout.read()
        assert process.wait() == 0
    assert "/translate 200" in log
    assert "zebra" not in log.lower()
    assert "Traceback" not in log


@pytest.mark.parametrize(
    ("flags", "environment"),
    [
        (["--api-key", "ann", "--api-key", "bo"], {}),
        (["--share-cache"], {"SHIFTRIGHT_API_KEY": "ann bo"}),
    ],
)
def test_each_client_may_have_a_key(flags, environment):
    fields = ENDLESS | {"min_new_tokens": 1, "max_tokens": 1}
    with command(*flags, **environment) as (_, http):
        answers = [
            http.post("/v1/completions", json=fields, headers={"Authorization": f"Bearer {key}"})
            for key in ("ann", "bo", "cy")
        ]
    assert [answer.status_code for answer in answers] == [200, 200, 401]
    cached = answers[1].json()["usage"]["prompt_tokens_details"]["cached_tokens"]
    assert bool(cached) == ("--share-cache" in flags)


@pytest.mark.posix
def test_draining_takes_no_new_requests_and_has_an_end():
    def is_refused():
        try:
            return not http.get("/health")
        except httpx.TransportError:
            return True

    with command("--drain-seconds", "2") as (process, http):
        fields = ENDLESS | {"stream": True, "n": 16}
        with http.stream("POST", "/v1/completions", json=fields) as stream:
            process.send_signal(signal.SIGTERM)
            eventually(is_refused)
            assert process.poll() is None
            assert "shutting down" in stream.read().decode().splitlines()[-2]
        assert "Traceback" not in process.stdout.read()
        assert process.wait() == 0


@pytest.mark.posix
def test_an_upload_that_outlasts_the_draining_gets_503():
    with command("--drain-seconds", "1") as (process, http):
        with unanswered(http, "/translate_file", HOUSE, 10, {"file": b"Hello."}) as connection:
            eventually(lambda: metric(http, "active_requests") == 1)
            process.send_signal(signal.SIGTERM)
            assert connection.recv(12) == b"HTTP/1.1 503"
        assert "Traceback" not in process.stdout.read()
        assert process.wait() == 0


@pytest.mark.posix
def test_work_that_cannot_be_stopped_does_not_outlast_the_draining(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import threading\n"
        "from shiftright.server.libretranslate import translating\n"
        "translating.detect = lambda *_: threading.Event().wait()\n"
    )
    path = os.pathsep.join([str(tmp_path), *filter(None, sys.path)])
    with command("--drain-seconds", "1", PYTHONPATH=path) as (process, http):
        with pytest.raises(httpx.ReadTimeout):
            http.post("/detect", json=HOUSE, timeout=0.5)
        eventually(lambda: metric(http, "active_requests") == 1)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0


def test_an_adapter_is_served(t5, tmp_path):
    random_adapter(t5._checkpoint.folder, tmp_path, spread=1.0)
    adapted = shiftright.load(T5, adapter=tmp_path, precision="int8", threads=1)
    expected = adapted.generate(PROMPT, max_new_tokens=8).text
    assert expected != t5.generate(PROMPT, max_new_tokens=8).text
    with command("--adapter", str(tmp_path)) as (_, http):
        answer = http.post("/v1/completions", json={"prompt": PROMPT, "max_tokens": 8})
        assert answer.json()["choices"][0]["text"] == expected


def test_a_draft_model_reaches_the_model_that_is_served():
    with start_command("--port", "0", "--draft", SMOL) as process:
        try:
            assert "must be decoder-only" in process.stdout.readline()
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--host", "0.0.0.0"], "--no-api-key"),
        (["--host", "0.0.0.0", "--api-key", ""], "An API key is"),
        (["--allow-origin", "example.org"], "is no origin"),
        (["-m", "other", "--adapter", "a"], "--adapter goes with one model"),
        (["-m", "other", "--draft", "a"], "--draft goes with one model"),
        (["--draft", "a", "--no-draft"], "either --draft or --no-draft"),
        ([], "Choose another --host or --port"),
        # These two are allowed, and get as far as the port that is in use.
        (["--host", "0.0.0.0", "--no-api-key"], "Cannot listen"),
        (["--host", "0.0.0.0", "--api-key", "k"], "Cannot listen"),
    ],
)
def test_another_address_needs_a_key_or_an_opt_out(flags, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = start_command("--port", str(taken.getsockname()[1]), *flags)
        try:
            output = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode == 1
    assert output.startswith("Error: ")
    assert cause in output
