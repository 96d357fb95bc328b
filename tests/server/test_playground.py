"""The playground, in each browser."""

import io
import os
import re

import docx
import office_files
import pytest
from layouts import with_layout
from playwright.sync_api import expect
from scripted import thinking
from serving import HAUS, SMOL, T5, eventually, metric, running
from sound_files import WHISPER, speech_path

import shiftright
from shiftright import documents
from shiftright.server.access import Access
from shiftright.server.resources.limits import Limits

pytestmark = pytest.mark.slow

HOUSE = "The house is wonderful."
MARKDOWN = 'Run `open the door` first.\n\n```sh\necho "good morning"\n```\n'


@pytest.fixture(scope="module")
def whisper():
    return shiftright.load(WHISPER, precision="int8", threads=1)


@pytest.fixture
def visit(browser):
    """Opens a server's page. The test fails on a script error or a request to anywhere else."""
    expect.set_options(timeout=60_000)
    context, faults = browser.new_context(), []
    context.set_default_timeout(60_000)

    def open_page(http):
        own = re.compile(rf"(blob:)?{re.escape(str(http.base_url))}|data:")
        context.on("request", lambda request: own.match(request.url) or faults.append(request))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda note: "Policy" in note.text and faults.append(note.text))
        page = context.new_page()
        page.goto(str(http.base_url))
        return page

    yield open_page
    context.close()
    assert not faults


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


def enter(page, label, number):
    """In Firefox, Playwright's `fill` appends to a number."""
    field(page, label).press("ControlOrMeta+a")
    page.keyboard.type(str(number))


def run(page, text=None):
    if text is not None:
        field(page, "Input").fill(text)
    button(page, "Run").click()
    expect(button(page, "Stop")).to_be_disabled()
    return page.locator("#output").text_content()


def explained(page):
    with page.context.expect_page(timeout=120_000) as opened:
        button(page, "Explain this run").click()
    return opened.value


def posts(page):
    """A list that grows by each request for work."""
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.url))
    return sent


def upload(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    field(page, "A file to translate").set_input_files(file)


def download(page, label, folder):
    """The name and content of the file that a link saves."""
    link = page.get_by_role("link", name=f"Download {label}")
    if page.context.browser.browser_type.name == "chromium":
        with page.expect_download() as started:
            link.click()
        return started.value.suggested_filename, started.value.path().read_bytes()
    # Playwright hears nothing when Firefox saves a blob. The file is empty until it is complete.
    link.click()
    saved = folder / link.get_attribute("download")
    eventually(lambda: saved.exists() and saved.stat().st_size)
    return saved.name, saved.read_bytes()


def forbid_the_end(page, end_token):
    """No prompt makes sure of a long answer, so each request gets a bias against its end."""
    page.evaluate(
        """token => {
            const send = fetch;
            window.fetch = (path, {body, ...rest}) => {
                const fields = {...JSON.parse(body), logit_bias: {[token]: -100}};
                return send(path, {...rest, body: JSON.stringify(fields)});
            };
        }""",
        end_token,
    )


def turns(page):
    return page.locator(".turn p").all_text_contents()


def test_a_chat_has_its_history_until_it_starts_over(visit, http, smol):
    page = visit(http)
    field(page, "Chat").check()
    enter(page, "New tokens", 12)
    conversation = smol.conversation(max_new_tokens=12, do_sample=False)
    for text in "My dog's name is Biscuit.", "Thank you.", "What is my dog's name?":
        run(page, text)
        conversation.say(text)
    assert turns(page) == [message["content"] for message in conversation.messages]
    assert "Biscuit" in turns(page)[-1]

    trace = explained(page)
    expect(trace.locator("#output")).to_have_text(turns(page)[-1])
    expect(trace.locator("#input")).to_contain_text("My dog's name is Biscuit.")
    trace.close()

    button(page, "Start over").click()
    assert turns(page) == []
    field(page, "Input").fill("Who am I?")
    field(page, "Input").press("Enter")
    expect(page.get_by_role("status")).to_contain_text("token")
    alone = smol.chat("Who am I?", max_new_tokens=12, do_sample=False)
    assert turns(page) == ["Who am I?", alone.text]


def test_a_full_chat_says_to_start_over_and_stays_at_its_latest_turn(visit):
    with running(
        {"tiny": with_layout("qwen2")}, limits=Limits(input_tokens=200, output_tokens=2)
    ) as http:
        page = visit(http)
        field(page, "Chat").check()
        run(page, "why\n" * 3000)
        expect(page.locator("#message")).to_contain_text("200 tokens (--max-input-tokens). Shorten")
        run(page, "the\n" * 80)
        field(page, "Generate").check()
        field(page, "Chat").check()
        below = "box => box.scrollHeight - box.clientHeight - box.scrollTop"
        assert (
            page.locator("#output").evaluate(below)
            < 2
            < page.locator("#output").evaluate("box => box.scrollTop")
        )
        run(page, "the\n" * 30)
        expect(page.locator("#message")).to_contain_text("Press Start over")


def test_reasoning_is_shown_apart_from_the_answer(visit, script, scripted_http):
    script.write(thinking("It is <b>late</b>.", "Yes."), "No.")
    page = visit(scripted_http)
    expect(field(page, "Reasoning effort")).to_be_hidden()
    field(page, "Chat").check()
    expect(field(page, "New tokens")).to_have_value("1024")
    run(page, "Is it late?")
    expect(page.locator(".reasoning div")).to_be_hidden()
    page.locator(".reasoning summary").click()
    expect(page.locator(".reasoning div")).to_have_text("It is <b>late</b>.")
    field(page, "Reasoning effort").select_option("none")
    run(page, "Sure?")
    assert turns(page) == ["Is it late?", "Yes.", "Sure?", "No."]
    assert script.prompts[1].endswith(thinking("", ""))


def test_the_trace_of_a_sampled_run_repeats_its_draw(visit, http, smol):
    page = visit(http)
    field(page, "Generate").check()
    enter(page, "New tokens", 8)
    run(page)
    text = "".join(page.locator("#output .piece").all_text_contents())
    seed = int(page.get_by_role("status").inner_text().split("seed ")[1])
    options = {"temperature": 0.8, "top_p": 0.9, "seed": seed, "max_new_tokens": 8}
    assert text == smol.generate("Once upon a time", **options).text
    button(page, "Copy").click()
    expect(page.get_by_role("status")).to_have_text(re.compile(f"^Copied · .*seed {seed}$"))
    expect(explained(page).locator("#output")).to_contain_text(text)
    expect(page.get_by_role("status")).to_have_text(re.compile(f"is ready · .*seed {seed}$"))


def test_a_translation_is_explained_sentence_by_sentence(visit, http, t5):
    page, text = visit(http), f"{HOUSE} Good morning."
    translation = run(page, text)
    assert translation == t5.translate(text, "en", "de")
    trace = explained(page)
    expect(trace.locator("#output")).to_have_text(translation)
    expect(trace.locator("#sentences .source")).to_have_text([HOUSE, "Good morning."])


def test_each_sentence_shows_its_warnings_and_alternatives(visit, http, t5):
    page, records = visit(http), []
    text = (
        "It takes a while.\nمرحبا بالعالم\n今天天气很好。\nSee <img src=x onerror=alert(1)> here."
    )
    translator = t5.translator("en", "fr").with_alternatives().reporting_to(lambda _: None)
    (expected,) = translator.recording_to(records.append).translate([(text, "")])
    field(page, "To").select_option("fr")
    assert run(page, text) == expected
    assert page.locator("main img").count() == 0

    items = page.locator("#sentences > li")
    expect(items.locator(".translation")).to_have_text([one.translation for one in records])
    assert records[0].alternatives
    items.first.locator("summary").click()
    expect(items.first.locator(".alternative")).to_have_text(list(records[0].alternatives))
    expect(items.nth(1).locator(".warning")).to_contain_text("cannot read its script")
    expect(items.nth(1).locator(".source")).to_have_css("direction", "rtl")
    expect(page.locator("#warnings")).to_be_empty()
    field(page, "Only those with warnings").check()
    expect(items.filter(visible=True)).to_have_count(sum(bool(one.warnings) for one in records))

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_pasted_markup_keeps_its_code_unless_another_format_is_chosen(visit, http):
    page = visit(http)
    for text, name in [
        ("Is 2 * 3 < 7? Call #5 - now.", "Plain text"),
        ("<p>Type <code>ls</code>.</p>", "HTML"),
        ("Type <kbd>ls</kbd> now.", "HTML"),
        ("Dear Ann,\n\nType <kbd>ls</kbd> now.", "Markdown"),
        ("<h1>Title</h1>\n\n```\nls\n```\n\n<p>End</p>", "Markdown"),
        ("Type this:\n\n    open the door", "Markdown"),
        ("\tGood morning.\n\n\tGood night.", "Plain text"),
        ("1\n00:00:01,000 --> 00:00:02,000\nHello.", "SRT subtitles"),
        ('{"title": "Hello"}', "JSON"),
        ("Hi Ann,\nplease bring:\n- milk\n- bread\n\n> Any wishes?\n-----\nBo", "Plain text"),
        ("Hi Tom,\nthis is **very** urgent.\n- call me", "Plain text"),
        ("I live at:\n\n    12 High Street\n\n# 5 is mine\n\nThanks,\nAnna", "Plain text"),
        ("This is **very** urgent.\n\n- call me\n- write", "Markdown"),
        ("# Notes\n\nOne line.\nAnother line.", "Markdown"),
        ("a | b\n--- | ---\n1 | 2", "Markdown"),
        ("---\ntitle: Hello\n---\nGood morning.", "Markdown"),
        ("{count} files are in {folder}", "Plain text"),
    ]:
        field(page, "Input").fill(text)
        expect(page.locator("#format option:checked")).to_have_text(f"Automatic: {name}")
    html = run(page, f"<p>{HOUSE}</p><pre>good morning</pre>")
    assert html == f"<p>{HAUS}</p><pre>good morning</pre>"
    translation = run(page, MARKDOWN)
    assert "`open the door`" in translation
    assert translation.endswith('```sh\necho "good morning"\n```\n')
    assert "first" not in translation
    trace = explained(page)
    expect(trace.locator("#output")).to_have_text(translation)
    trace.close()
    field(page, "Format").select_option("text")
    assert "good morning" not in run(page)


def test_a_file_is_translated_and_downloaded(visit, http, t5, downloads):
    page = visit(http)
    accepted = field(page, "A file to translate").get_attribute("accept").split(",")
    assert {documents.format_of(f"a{suffix}") for suffix in accepted} == set(documents.FORMATS)

    runs = [("The ", ""), ("house", "<w:b/>"), (" is wonderful.", "")]
    marked = "".join(office_files.run(*run) for run in runs)
    word = office_files.saved(office_files.word_document(marked))
    upload(page, "my.letter.docx", word)
    assert run(page) == HAUS
    expect(page.locator("#sentences p")).to_have_text([HOUSE, HAUS])
    assert "<" not in page.text_content("#sentences")
    name, content = download(page, "my.letter_de.docx", downloads)
    assert name == "my.letter_de.docx"
    assert docx.Document(io.BytesIO(content)).paragraphs[0].text == HAUS

    text = "# Menu\n\nThe café is open.\n"
    upload(page, "menu.md", text.encode("cp1252"))
    run(page)
    expect(page.locator("#message")).to_contain_text("not valid utf-8")
    field(page, "Encoding").fill("windows-1252")
    expected = documents.translate_text(t5.translator("en", "de"), text, "markdown")
    assert run(page) == expected
    assert download(page, "menu_de.md", downloads)[1].decode() == expected
    trace = explained(page)
    expect(trace.locator("#output")).to_have_text(expected)
    trace.close()

    button(page, "Remove").click()
    assert run(page) == HAUS


def test_a_recording_is_transcribed_and_downloaded(visit, whisper, downloads):
    with running({WHISPER: whisper}) as http:
        page = visit(http)
        field(page, "A recording or a video").set_input_files(speech_path())
        assert "young man" in run(page)
        name, subtitles = download(page, ".srt", downloads)
        assert name == speech_path().with_suffix(".srt").name
        assert re.match(r"1\n00:00:.* --> .*\n.*young man", subtitles.decode())
        expect(button(page, "Explain this run")).to_be_hidden()

        other = {"name": "b.wav", "mimeType": "audio/wav", "buffer": speech_path().read_bytes()}
        field(page, "A recording or a video").set_input_files(other)
        page.evaluate(
            "document.getElementById('run').click(); document.getElementById('stop').click()"
        )
        expect(page.get_by_role("status")).to_contain_text("Stopped. This is the earlier result")
        expect(page.locator("#file-name")).to_have_text(speech_path().name)


@pytest.mark.parametrize("change", ["edit", "move"])
def test_a_file_that_changes_after_it_was_chosen_is_asked_for_again(visit, http, tmp_path, change):
    page, path = visit(http), tmp_path / "a.txt"
    path.write_text("Hello.")
    os.utime(path, (0, 1e9))
    field(page, "A file to translate").set_input_files(path)
    path.write_text(HOUSE)
    if change == "move":
        path = path.rename(tmp_path / "b.txt")
    if run(page) != HAUS:  # which a browser that reads the new text gives
        expect(page.locator("#document-problem")).to_contain_text("Choose the file again")
        field(page, "A file to translate").set_input_files(path)
        assert run(page) == HAUS


def test_a_speech_model_is_offered_for_nothing_else(visit, t5, whisper):
    with running({WHISPER: whisper, T5: t5}) as http:
        page = visit(http)
        for task, model in ("Generate", T5), ("Transcribe", WHISPER):
            field(page, task).check()
            expect(field(page, "Model").locator("option")).to_have_text([model])


def test_a_stopped_server_loses_neither_input_nor_result(visit, t5, smol):
    with running({T5: t5, SMOL: smol}) as http:
        page = visit(http)
        assert run(page) == HAUS
    assert run(page, "Good morning.") == HAUS
    expect(page.locator("#message")).to_contain_text("The server cannot be reached")
    field(page, "Chat").check()
    run(page, "Are you there?")
    expect(page.locator("#message")).to_contain_text("The server cannot be reached")
    expect(field(page, "Input")).to_have_value("Are you there?")
    assert turns(page) == []
    field(page, "Translate").check()
    expect(field(page, "Input")).to_have_value("Good morning.")
    expect(page.locator("#output")).to_have_text(HAUS)


@pytest.mark.parametrize("has_clipboard_api", [True, False])
def test_the_result_is_copied_by_keyboard(visit, http, has_clipboard_api):
    page = visit(http)
    if not has_clipboard_api:  # as over plain HTTP on a network
        page.evaluate("delete Navigator.prototype.clipboard")
    translation = run(page, HOUSE if has_clipboard_api else "Good morning.")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    expect(button(page, "Copy")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Copied")
    field(page, "Input").fill("")
    field(page, "Input").press("ControlOrMeta+v")
    expect(field(page, "Input")).to_have_value(translation)


@pytest.mark.parametrize(("task", "width"), [("Generate", 1200), ("Chat", 390)])
def test_stop_stays_in_place_and_frees_the_server(visit, http, task, width):
    page = visit(http)
    page.set_viewport_size({"width": width, "height": 800})
    field(page, task).check()
    field(page, "Greedy").check()
    enter(page, "New tokens", 4000)
    field(page, "Input").fill("Go on to 1000:\n" + "".join(f"{n}\n" for n in range(1, 30)))
    page.evaluate("scrollTo(0, 0)")
    place = button(page, "Stop").bounding_box()
    forbid_the_end(page, end_token=2)
    field(page, "Input").press("Control+Enter")
    expect(page.locator("#output .piece").nth(40)).to_be_attached()
    assert button(page, "Stop").bounding_box() == place
    button(page, "Stop").click()
    expect(page.get_by_role("status")).to_have_text("Stopped")
    expect(button(page, "Copy")).to_be_enabled()
    eventually(lambda: metric(http, "active_requests") == 0)


def test_a_double_click_is_one_run(visit, http):
    page = visit(http)
    sent = posts(page)
    button(page, "Run").dblclick()
    expect(page.get_by_role("status")).to_contain_text("1 sentence ·")
    expect(page.locator("#output")).to_have_text(HAUS)
    assert len(sent) == 1


def test_a_server_that_restarts_with_a_key_asks_for_it(visit, t5):
    with running({T5: t5}) as http:
        page, port = visit(http), http.base_url.port
        assert run(page) == HAUS
    with running({T5: t5}, Access("sesame"), port=port):
        assert run(page, "Good morning.") == HAUS
        key = page.get_by_label("API key")
        expect(key).to_be_focused()
        for wrong, message in ("sesame”", "character ”"), ("sesam", "That key is wrong"):
            key.fill(wrong)
            key.press("Enter")
            expect(page.locator("#key-problem")).to_contain_text(message)
        key.fill("sesame")
        key.press("Enter")
        expect(key).to_be_hidden()
        assert run(page) == t5.translate("Good morning.", "en", "de")

        page.reload()
        key.fill("sesame")
        button(page, "Continue").click()
        assert run(page) == HAUS
        expect(field(page, "Chat")).to_be_hidden()


def test_a_wrong_value_is_named_beside_its_field(visit, t5):
    with running({T5: t5}, limits=Limits(body_bytes=2000)) as http:
        page, port = visit(http), http.base_url.port
        sent = posts(page)
        enter(page, "Beams", 17)
        run(page)
        expect(field(page, "Beams")).to_be_focused()
        expect(field(page, "Beams")).to_have_accessible_description(
            "Beams must be a whole number from 1 to 16."
        )
        enter(page, "Beams", 8)
        for name, size, message in ("a.pdf", 1, "Choose one of .txt"), ("a.md", 2001, "2,000"):
            upload(page, name, b"a" * size)
            run(page)
            expect(page.locator("#document-problem")).to_contain_text(message)
        assert not sent
        button(page, "Remove").click()
    with running({T5: t5}, limits=Limits(beams=4), port=port):
        run(page)
        expect(page.locator("#num_beams-problem")).to_contain_text("Beams is 8")


def test_a_message_below_the_windows_edge_comes_into_view(visit, http):
    page = visit(http)
    beams = field(page, "Beams").bounding_box()
    page.set_viewport_size({"width": 1280, "height": int(beams["y"] + beams["height"]) + 1})
    enter(page, "Beams", 17)
    run(page)
    message = page.locator("#num_beams-problem").bounding_box()
    assert message["y"] + message["height"] <= page.viewport_size["height"] + 1


def test_many_lines_are_one_request_with_progress(visit, http):
    page = visit(http)
    sent = posts(page)
    field(page, "Greedy").check()
    page.evaluate(
        """() => {
            const bar = document.querySelector("progress");
            window.shares = [];
            new MutationObserver((changes) => shares.push(...changes.map((one) => one.oldValue)))
                .observe(bar, {attributeFilter: ["value"], attributeOldValue: true});
        }"""
    )
    steps = metric(http, "steps_total")
    lines = run(page, "\n".join(f"I have {n} books." for n in range(2, 202))).splitlines()
    assert [re.search(r"\d+", line)[0] for line in lines] == [str(n) for n in range(2, 202)]
    assert len(sent) == 1
    assert metric(http, "steps_total") - steps < 200
    shares = [float(share) for share in page.evaluate("shares") if share]
    assert shares == sorted(shares)
    assert any(0.4 < share < 0.6 for share in shares)


def test_a_long_run_is_explained_with_progress(visit, http):
    page = visit(http)
    field(page, "Generate").check()
    field(page, "Model").select_option(T5)
    field(page, "Greedy").check()
    enter(page, "New tokens", 300)
    forbid_the_end(page, end_token=1)
    run(page)
    expect(page.get_by_role("status")).to_contain_text("300 tokens")
    with page.context.expect_page(timeout=120_000):
        shown = button(page, "Explain this run").evaluate(
            """button => {
                button.click();
                const [status, bar] = ["#status", "progress"].map((s) => document.querySelector(s));
                return [status.textContent, bar.checkVisibility({visibilityProperty: true})];
            }"""
        )
    assert shown == ["Recording the trace…", True]
    expect(page.get_by_role("link", name="Open the trace")).to_be_visible()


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
