"""The playground in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import HAUS, SMOL, T5, eventually, metric, running
from sound_files import WHISPER, speech_path

import shiftright
from shiftright.server.access import Access

pytestmark = pytest.mark.slow

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    if (path := shutil.which("chromium")) is None:
        pytest.skip("The browser tests need `chromium` on the PATH.")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a server's page. The test fails on a script error or a request to anywhere else."""
    context, faults = browser.new_context(), []

    def open_page(http):
        url = str(http.base_url)
        context.on("request", lambda request: request.url.startswith(url) or faults.append(request))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda note: "Policy" in note.text and faults.append(note.text))
        page = context.new_page()
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert not faults


def run(page):
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("button", name="Explain this run")).to_be_enabled()
    return "".join(page.locator("#output .piece").all_text_contents())


def explained(page):
    with page.context.expect_page(timeout=120_000) as opened:
        page.get_by_role("button", name="Explain this run").click()
    return opened.value.locator("#output")


def test_translate_and_explain(visit, http, t5):
    page = visit(http)
    assert run(page) == HAUS
    expect(explained(page)).to_have_text(HAUS)
    text = "Good morning.\n\nSee <img src=x onerror=alert(1)> here."
    page.get_by_label("Input").fill(text)
    page.locator("[name=target]").select_option("fr")
    assert run(page) == t5.translate(text, "en", "fr")
    assert page.locator("#output img").count() == 0


def test_a_sampled_chat_streams_and_its_trace_repeats_the_draw(visit, http, smol):
    page = visit(http)
    page.get_by_label("Chat").check()
    expect(page.locator("[name=model]")).to_have_value(SMOL)
    page.get_by_label("Sampling").check()
    page.get_by_label("New tokens").fill("8")
    text = run(page)
    seed = int(page.locator("#status").inner_text().split("seed ")[1].split()[0])
    options = {"temperature": 0.8, "top_p": 0.9, "seed": seed, "max_new_tokens": 8}
    assert text == smol.chat("Why is the sky blue?", **options).text
    expect(explained(page)).to_contain_text(text)


def test_stop_frees_the_slot_and_a_refusal_is_shown(visit, http):
    page = visit(http)
    page.get_by_label("Generate").check()
    page.get_by_label("Greedy").check()
    page.get_by_label("Input").fill("1, 2, 3, 4,")
    page.get_by_label("New tokens").fill("4000")
    page.get_by_label("Input").press("Control+Enter")
    expect(page.locator("#output")).to_contain_text("5, 6")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("status")).to_have_text("Stopped")
    eventually(lambda: metric(http, "active_requests") == 0)
    page.get_by_label("New tokens").fill("5000")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("limit is 4,096")


def test_it_asks_for_the_key(visit, t5):
    with running({T5: t5}, Access("sesame")) as http:
        page = visit(http)
        for key in "wrong", "sesame":
            page.get_by_label("API key").fill(key)
            page.get_by_role("button", name="Continue").click()
            expect(page.locator("#message")).to_have_text("That key is wrong." * (key == "wrong"))
        assert run(page) == HAUS
        expect(page.get_by_label("Chat")).to_be_hidden()


def test_a_page_from_another_port_gets_no_work_done(browser, http, t5):
    steps = metric(http, "steps_total")
    with running({T5: t5}) as other, browser.new_page() as page:
        page.goto(str(other.base_url.join("/health")))
        with page.expect_response("**/translate*"):
            page.evaluate(
                "url => fetch(url, {method: 'POST', mode: 'no-cors'})",
                str(http.base_url.join("/translate?q=Hello&source=en&target=de")),
            )
    assert 'route="other",status="403"' in http.get("/metrics").text
    assert metric(http, "steps_total") == steps


@pytest.mark.parametrize("is_alone", [True, False])
def test_a_speech_model_transcribes_a_file_and_is_offered_for_nothing_else(visit, t5, is_alone):
    whisper = shiftright.load(WHISPER, precision="int8", threads=1)
    with running({WHISPER: whisper} | ({} if is_alone else {T5: t5})) as http:
        page = visit(http)
        if not is_alone:
            page.get_by_label("Generate").check()
            expect(page.get_by_label("Model").locator("option")).to_have_text([T5])
        page.get_by_label("Transcribe").check()
        page.get_by_label("A recording").set_input_files(speech_path())
        page.get_by_role("button", name="Run", exact=True).click()
        expect(page.locator("#output")).to_contain_text("young man")
        expect(page.get_by_role("button", name="Explain this run")).to_be_hidden()
