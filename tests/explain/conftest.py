import shutil
from functools import cache

import pytest
from playwright.sync_api import sync_playwright

import shiftright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="package")
def load():
    return cache(lambda name: shiftright.load(name, threads=1))


@pytest.fixture(scope="package")
def t5(load):
    return load("google-t5/t5-small")


@pytest.fixture(scope="package")
def gpt2(load):
    return load("openai-community/gpt2")


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("The browser tests need `chromium` on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML from a file, offline. The test fails on any error, dialog or other request."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(20_000)
    faults = []

    def open_html(html, width=1280):
        path = tmp_path / "trace.html"
        path.write_text(html, "utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request))
        page.goto(path.as_uri())
        return page

    yield open_html
    context.close()
    assert not faults
