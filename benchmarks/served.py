"""A server on loopback, and clients that take little of its cores."""

import asyncio
import json
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from typing import NamedTuple

CLIENTS = 32


class Form(NamedTuple):
    """A multipart body."""

    fields: dict
    name: str
    content: bytes

    def encoded(self):
        start = "--boundary\r\nContent-Disposition: form-data; name="
        head = "".join(f'{start}"{k}"\r\n\r\n{value}\r\n' for k, value in self.fields.items())
        head += f'{start}"file"; filename="{self.name}"\r\n\r\n'
        return head.encode() + self.content + b"\r\n--boundary--\r\n"


@contextmanager
def server(models, *flags, precision="int8"):
    """Yields the process and its port."""
    flags = [*(f"--model={name}" for name in models), "--precision", precision, *flags]
    command = [sys.executable, "-m", "shiftright", "serve", "--port", "0", *flags]
    with (
        tempfile.NamedTemporaryFile("w+") as log,
        open(log.name, "a") as output,
        subprocess.Popen(command, stderr=output) as process,
    ):
        try:
            said = ""
            while not (match := re.search(r"Serving on \S+:(\d+)\n", said := said + log.read())):
                assert process.poll() is None, said
                time.sleep(0.1)
            yield process, int(match[1])
        finally:
            process.terminate()
        assert process.wait() == 0
        assert not re.search(r"Traceback|failed| 5\d\d \d+ ms", log.read())


class Connection:
    """The least HTTP that will do. A request without a body is a GET."""

    def __init__(self, port):
        self._port, self._writer = port, None

    async def send(self, path, body=None, missing_bytes=0):
        if self._writer is None:
            self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: localhost\r\n"
        if isinstance(body, Form):
            head += "Content-Type: multipart/form-data; boundary=boundary\r\n"
            body = body.encoded()
        data = json.dumps(body).encode() if isinstance(body, dict) else body or b""
        head += f"Content-Length: {len(data) + missing_bytes}\r\n\r\n"
        self._writer.write(head.encode() + data)

    async def receive(self):
        head = await self._reader.readuntil(b"\r\n\r\n")
        status, chunks = int(head.split()[1]), []
        if length := re.search(rb"content-length: (\d+)", head):
            return status, await self._reader.readexactly(int(length[1]))
        while size := int(await self._reader.readline(), 16):
            chunks.append((await self._reader.readexactly(size + 2))[:-2])
        await self._reader.readline()
        return status, b"".join(chunks)

    def close(self):
        if self._writer:
            self._writer.close()
        self._writer = None


def in_parallel(port, items, handle, clients=CLIENTS):
    """Each client takes the next item as soon as it has its answer."""
    queue, results = enumerate(items), {}

    async def client():
        connection = Connection(port)
        for index, item in queue:
            results[index] = await handle(connection, item)
        connection.close()

    async def everyone():
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(everyone())
    return [results[index] for index in sorted(results)]


async def timed_text(connection, request):
    start = time.perf_counter()
    await connection.send(*request)
    status, body = await connection.receive()
    seconds = time.perf_counter() - start
    assert status == 200, body
    if body.startswith(b"data: "):
        events = [json.loads(line[6:]) for line in body.split(b"\n\n")[:-2]]
        return "".join(event["choices"][0]["text"] for event in events), seconds
    answer = json.loads(body)
    text = answer["choices"][0]["text"] if "choices" in answer else answer["translatedText"]
    return text, seconds
