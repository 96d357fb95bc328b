"""The routes that only the playground uses."""

import json

import office_files
import pytest
from serving import HAUS, HOUSE, T5, eventually, metric, running, unanswered

from shiftright.server.access import Access
from shiftright.server.playground import translating
from shiftright.server.playground.archive_text import archive_text
from shiftright.server.resources.limits import Limits

pytestmark = pytest.mark.slow

ROUTE = "/playground/translate"
LANGUAGES = {"source": "en", "target": "de"}


def events(answer):
    *blocks, end, _ = answer.text.split("\n\n")
    assert end == "data: [DONE]"
    return [json.loads(block.removeprefix("data: ")) for block in blocks]


def test_sentences_past_the_list_are_counted_and_keep_their_warnings(http, monkeypatch):
    monkeypatch.setattr(translating, "MAX_LISTED", 1)
    text = "\n".join([HOUSE["q"], "Good morning.", "今天天气很好。", "مرحبا بالعالم"])
    *listed, last = events(http.post(ROUTE, json=LANGUAGES | {"q": text}))
    assert [event["sentence"]["translation"] for event in listed] == [HAUS, "今天天气很好。"]
    assert (last["done"], last["warned"]) == (4, 2)
    plain = http.post("/translate", json=LANGUAGES | {"q": text}).json()
    assert last["translatedText"] == plain["translatedText"]
    assert last["warnings"] == plain["warnings"][1:]


@pytest.mark.parametrize(
    "fields", [{}, {"q": 1}, {"q": "{", "format": "json"}, {"q": "Hi", "num_beams": 17}]
)
@pytest.mark.parametrize("route", [ROUTE, "/playground/translate_file"])
def test_a_refusal_has_its_status(http, route, fields):
    assert http.post(route, json=LANGUAGES | fields).status_code == 400


def test_an_archives_text_has_all_its_words_and_none_of_its_markup():
    run = office_files.run
    page = office_files.field("PAGE", run("7"))
    paragraph = run("Type &lt;b1&gt; ") + run("now", "<w:b/>") + run(" on page ") + page
    word = office_files.saved(office_files.word_document(paragraph, run("Salt &amp; bread")))
    assert archive_text(word, "docx") == "Type <b1> now on page 7\nSalt & bread"
    book = office_files.book("<p>Type <code>ls</code>\n<em>now</em> &amp; wait.</p>")
    assert "Type ls now & wait." in archive_text(book, "epub").splitlines()


def test_the_key_and_the_limits_apply(t5):
    with running({T5: t5}, Access("sesame"), Limits(body_bytes=1000)) as http:
        for name in "translate", "translate_file", "transcribe":
            assert http.post(f"/playground/{name}", json=HOUSE).status_code == 403
        large = HOUSE | {"q": "a" * 1000, "api_key": "sesame"}
        assert http.post(ROUTE, json=large).status_code == 413


@pytest.mark.parametrize(("route", "name"), [(ROUTE, "q"), ("/explain", "prompt")])
def test_work_stops_when_the_client_leaves(http, route, name):
    text = "\n".join(f"I have {n} books." for n in range(100))
    fields = LANGUAGES | {"model": T5, name: text, "min_new_tokens": 250}
    steps = metric(http, "steps_total")
    with unanswered(http, route, fields):
        eventually(lambda: metric(http, "steps_total") > steps)
    eventually(lambda: metric(http, "active_requests") == 0)
    assert metric(http, "steps_total") - steps < 250


def test_a_text_too_long_to_explain_is_refused_before_any_step(http):
    steps = metric(http, "steps_total")
    for words in 3000, 5000:  # past a trace's limit, and past the server's
        answer = http.post("/explain", json=LANGUAGES | {"model": T5, "prompt": "word " * words})
        assert answer.status_code == 400
    assert metric(http, "steps_total") == steps


def test_an_input_with_nothing_to_translate_gets_a_warning(http):
    fields = LANGUAGES | {"q": "\tGood morning.\n\n\tGood night.", "format": "markdown"}
    (last,) = events(http.post(ROUTE, json=fields))
    assert [one.partition(",")[0] for one in last["warnings"]] == ["Nothing was translated"]
