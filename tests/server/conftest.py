import pytest
from scripted import Script
from serving import SMOL, T5, openai_client, running

import shiftright


@pytest.fixture(scope="package")
def t5():
    return shiftright.load(T5, precision="int8", threads=1)


@pytest.fixture(scope="package")
def smol():
    return shiftright.load(SMOL, precision="int8", threads=1)


@pytest.fixture(scope="package")
def http(t5, smol):
    with running({SMOL: smol, T5: t5}) as client:
        yield client


@pytest.fixture(scope="package")
def client(http):
    return openai_client(http)


@pytest.fixture
def script(monkeypatch):
    return Script(monkeypatch)


@pytest.fixture
def scripted_http(script):
    with running({"makers/tiny": script.model}) as client:
        yield client
