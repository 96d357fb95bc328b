"""Clients that stop halfway: in their headers, in their body, or while they read."""

import socket
from contextlib import ExitStack, suppress

import pytest
from serving import HAUS, HOUSE, T5, connect, eventually, metric, running, unanswered

from shiftright.server.resources.limits import Limits
from shiftright.server.transport import connections, receiving

pytestmark = pytest.mark.slow

HALF_A_HEADER = b"POST /translate HTTP/1.1\r\nHost: loc"
HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


def until_closed(connection):
    received = b""
    with suppress(ConnectionResetError):
        while part := connection.recv(1 << 16):
            received += part
    return received


def is_closed(connection):
    try:
        connection.sendall(b"a")
    except ConnectionError:
        return True
    return False


def test_stalled_uploads_count_as_requests(t5):
    with running({T5: t5}, limits=Limits(requests=4)) as http, ExitStack() as stack:

        def stall():
            return stack.enter_context(unanswered(http, "/translate", HOUSE, missing_bytes=1))

        for _ in range(4):
            stall()
        eventually(lambda: metric(http, "active_requests") == 4)
        assert {stall().recv(12) for _ in range(296)} == {b"HTTP/1.1 429"}
        stack.close()
        eventually(lambda: metric(http, "active_requests") == 0)
        assert http.post("/translate", json=HOUSE).json() == {"translatedText": HAUS}


def test_half_a_header_times_out_but_a_request_does_not(http, t5, monkeypatch):
    monkeypatch.setattr(connections, "HEADER_SECONDS", 0.5)
    with t5._resources.scheduler.paused():
        slow = unanswered(http, "/translate", HOUSE)
        with connect(http) as silent, connect(http, HALF_A_HEADER) as half:
            assert until_closed(silent) == until_closed(half) == b""
    with slow:
        assert slow.recv(12) == b"HTTP/1.1 200"
    with connect(http, HEALTH) as reused:
        assert reused.recv(12) == b"HTTP/1.1 200"
        reused.sendall(HALF_A_HEADER)
        eventually(lambda: is_closed(reused))


def test_a_refused_body_cannot_trickle_on_for_ever(http, monkeypatch):
    monkeypatch.setattr(receiving, "BODY_SECONDS", 0.05)
    monkeypatch.setattr(connections, "KEEP_ALIVE_SECONDS", 0)
    with unanswered(http, "/translate", HOUSE, missing_bytes=100_000) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"
        eventually(lambda: is_closed(connection))


def test_headers_have_a_size_limit(http):
    with connect(http, HALF_A_HEADER) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"a" * 50_000_000)


def test_past_the_most_connections_the_longest_idle_one_is_closed(t5, monkeypatch):
    monkeypatch.setattr(connections, "SPARE_CONNECTIONS", 3)
    with running({T5: t5}, limits=Limits(requests=2)) as http, ExitStack() as stack:
        busy = stack.enter_context(unanswered(http, "/translate", HOUSE, missing_bytes=1))
        eventually(lambda: metric(http, "active_requests") == 1)
        first, *_ = [stack.enter_context(connect(http, HALF_A_HEADER)) for _ in range(20)]
        assert until_closed(first) == b""
        assert http.post("/translate", json=HOUSE).json() == {"translatedText": HAUS}
        busy.sendall(b" ")
        assert busy.recv(12) == b"HTTP/1.1 200"


def test_a_client_that_does_not_read_loses_its_place(t5, monkeypatch):
    monkeypatch.setattr(connections, "READING_SECONDS", 0.2)
    unchanged = HOUSE | {"q": "a" * 12_000_000, "target": "en"}
    with running({T5: t5}, limits=Limits(body_bytes=16 << 20)) as http:
        assert http.post("/translate", json=unchanged).json()["translatedText"] == unchanged["q"]
        with unanswered(http, "/translate", unchanged) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            assert connection.recv(12) == b"HTTP/1.1 200"
            eventually(lambda: metric(http, "active_requests") == 0)
            assert len(until_closed(connection)) < len(unchanged["q"])


def test_it_serves_with_1100_descriptors_open(t5):
    """select() fails on a descriptor above 1,023."""
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(1100):
            stack.enter_context(socket.socket())
        http = stack.enter_context(running({T5: t5}))
        answer = http.post("/translate_file", data=HOUSE, files={"file": ("a.md", HOUSE["q"])})
        assert http.get(answer.json()["translatedFileUrl"]).text == HAUS
