from functools import cache

import pytest

import shiftright


@pytest.fixture(scope="package")
def load():
    return cache(lambda name: shiftright.load(name, threads=1))


@pytest.fixture(scope="package")
def t5(load):
    return load("google-t5/t5-small")


@pytest.fixture(scope="package")
def gpt2(load):
    return load("openai-community/gpt2")


@pytest.fixture(scope="package")
def sampled(gpt2):
    options = {"temperature": 0.8, "top_k": 40, "top_p": 0.85, "seed": 3, "max_new_tokens": 8}
    return gpt2.explain("The cat sat on the", **options)


@pytest.fixture(scope="package")
def translated(t5):
    options = {"num_beams": 4, "target_text": "Das Haus ist herrlich.", "compare": True, "seed": 1}
    return t5.explain("The house is wonderful.", "en", "de", **options)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML from a file, offline. The test fails on any error, dialog or other request."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(20_000)
    faults = []

    def open_html(html, width=1280, height=900):
        path = tmp_path / "trace.html"
        path.write_text(html, "utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request))
        page.goto(path.as_uri())
        return page

    yield open_html
    context.close()
    assert not faults
