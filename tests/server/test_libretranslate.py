"""LibreTranslate's protocol, through libretranslatepy and as its other clients send it."""

import json
from types import SimpleNamespace

import pytest
from checkpoints import tiny
from layouts import with_layout
from libretranslatepy import LibreTranslateAPI
from office_files import PAGE, book, members, run, saved, word_document, zipped
from serving import HAUS, HOUSE, SMOL

from shiftright import documents
from shiftright.server.errors import Refusal
from shiftright.server.models.registry import ModelRegistry
from shiftright.server.resources import expiring_cache
from shiftright.server.transport import downloads

pytestmark = pytest.mark.slow


def test_the_real_client(http):
    api = LibreTranslateAPI(str(http.base_url))
    assert api.translate(HOUSE["q"], "en", "de") == api.translate(HOUSE["q"], "auto", "de") == HAUS
    assert {"code": "en", "name": "English", "targets": ["de", "fr", "ro"]} in api.languages()
    assert [language["code"] for language in api.languages()] == ["de", "en", "fr", "ro"]
    texts = {"Hello world!": "en", HAUS: "de", "¿Dónde está la estación?": "es", "你好世界": "zh"}
    for text, language in texts.items():
        best = api.detect(text)[0]
        assert best["language"] == language
        assert 10 < best["confidence"] <= 100


@pytest.mark.parametrize(
    "sent",
    [
        {"json": HOUSE | {"api_key": "", "format": "text", "alternatives": 0, "secret": None}},
        {"data": HOUSE | {"alternatives": "0", "num_beams": "2", "secret": "x"}},
        {"params": HOUSE},
        {"files": {name: (None, value) for name, value in HOUSE.items()}},
        {"content": json.dumps(HOUSE), "headers": {"Content-Type": "text/plain"}},
        {
            "content": json.dumps(HOUSE).encode("utf-8-sig"),
            "headers": {"Content-Type": "application/json"},
        },
        {"json": HOUSE | {"source": "en-US", "target": "de-DE"}},
    ],
)
def test_fields_may_come_in_any_way(http, sent):
    assert http.post("/translate", **sent).json() == {"translatedText": HAUS}


@pytest.mark.parametrize("way", ["json", "data"])
def test_a_list_gives_the_offline_translations(http, t5, way):
    texts = ["Good morning.\r\n\r\nDear {user}, see https://example.org.", "", "42", HOUSE["q"]]
    answer = http.post("/translate", **{way: HOUSE | {"q": texts}}).json()
    assert answer == {"translatedText": t5.translate(texts, "en", "de")}


def test_html_is_detected_and_translated_without_its_markup(http, t5):
    pages = ["<p class='x'>The <b>house</b> is wonderful.</p>", "<i>Good morning.</i>"]
    german = f'<div class="the quick brown fox jumps over the lazy dog">{HAUS}</div>'
    fields = HOUSE | {"q": [*pages, german], "format": "html", "source": "auto"}
    answer = http.post("/translate", json=fields).json()
    translated = [documents.translate_text(t5.translator("en", "de"), p, "html") for p in pages]
    assert answer["translatedText"] == [*translated, german]
    assert [found["language"] for found in answer["detectedLanguage"]] == ["en", "en", "de"]


def test_addresses_do_not_decide_the_language(http, t5):
    text = "Read this: https://example.org/wiki/Liste-der-größten-Städte-in-Deutschland"
    answer = http.post("/translate", json=HOUSE | {"q": text, "source": "auto"}).json()
    assert answer["translatedText"] == t5.translate(text, "en", "de")
    assert http.post("/detect", json={"q": text}).json()[0]["language"] == "en"


def test_a_text_without_words_needs_no_language(http):
    for text in "{nombre_de_usuario}", "https://example.org/dónde-está-la-estación":
        answer = http.post("/translate", json=HOUSE | {"q": text, "source": "auto"}).json()
        assert answer["translatedText"] == text


def test_a_text_is_not_left_unchanged_on_a_guess_without_a_warning(http):
    answer = http.post("/translate", json=HOUSE | {"q": "Die hard fans", "source": "auto"}).json()
    assert "may be in German" in answer["warnings"][0]
    sure = http.post("/translate", json=HOUSE | {"q": HAUS, "source": "auto"}).json()
    assert "warnings" not in sure


def test_a_multipart_text_must_be_utf_8(http):
    def sent(encoding):
        fields = HOUSE | {"q": "The house is in Москва.".encode(encoding)}
        return http.post("/translate", files={k: (None, v) for k, v in fields.items()}).json()

    assert "Москва" in sent("utf-8")["translatedText"]
    assert "not valid UTF-8" in sent("windows-1251")["error"]


def test_an_unknown_model_is_refused_even_if_none_is_needed(http):
    assert http.post("/translate", json=HOUSE | {"target": "en", "model": "x"}).status_code == 404


def test_alternatives_are_the_next_beams_and_keep_placeholders(http, t5):
    answer = http.post("/translate", json=HOUSE | {"alternatives": 3}).json()
    prompt = f"translate English to German: {HOUSE['q']}"
    beams = t5.generate(prompt, num_beams=4, num_return_sequences=4, early_stopping=True)
    assert answer == {"translatedText": HAUS, "alternatives": [r.text for r in beams.alternatives]}
    assert http.post("/translate", json=HOUSE | {"alternatives": "3"}).json() == answer
    merging = http.post("/translate", json=HOUSE | {"alternatives": 3, "merge_beams": True})
    assert merging.json() == answer
    fields = HOUSE | {"q": ["Hello {name}, welcome back.", "42"], "alternatives": 5}
    others, none = http.post("/translate", json=fields).json()["alternatives"]
    assert len(others) > 1
    assert all(text.count("{name}") == 1 for text in others)
    assert none == []


def test_options_a_glossary_a_named_model_and_warnings(http, t5, smol):
    glossary = {"house": "Gebäude"}
    answer = http.post("/translate", json=HOUSE | {"glossary": glossary}).json()
    assert answer["translatedText"] == t5.translate(HOUSE["q"], "en", "de", glossary=glossary)
    answer = http.post("/translate", json=HOUSE | {"max_new_tokens": 3}).json()
    assert "length limit" in answer["warnings"][0]
    answer = http.post("/translate", json=HOUSE | {"model": SMOL, "target": "es", "num_beams": 1})
    assert answer.json()["translatedText"] == smol.translate(HOUSE["q"], "en", "es", num_beams=1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"q": None}, "no q"),
        ({"q": [1]}, "list of strings"),
        ({"target": None}, "no target"),
        ({"target": "es"}, "does not translate from en to es"),
        ({"source": "auto", "q": "¿Dónde está la estación de tren?"}, "seems to be in Spanish"),
        ({"source": "auto", "q": [HOUSE["q"], "¿Dónde está la estación?"]}, "Text 2 seems to be"),
        ({"source": "xx", "target": "xx"}, "does not translate"),
        ({"format": "pdf"}, "Unknown format"),
        ({"alternatives": "many"}, "whole number"),
    ],
)
def test_errors_are_one_string(http, fields, cause):
    answer = http.post("/translate", json=HOUSE | fields)
    assert answer.status_code == 400
    assert cause in answer.json()["error"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_comes_back_by_its_link(http, encoding):
    subtitles = "1\r\n00:00:01,000 --> 00:00:02,000\r\n{}\r\n"
    file = {"file": ("fïlm.srt", subtitles.format(HOUSE["q"]).encode(encoding))}
    answer = http.post("/translate_file", data={"source": "auto", "target": "de"}, files=file)
    download = http.get(answer.json()["translatedFileUrl"])
    assert download.content.decode() == subtitles.format(HAUS)
    assert (
        download.headers["content-disposition"] == "attachment; filename*=UTF-8''f%C3%AFlm_de.srt"
    )


def downloaded(http, name, content, source):
    fields = {"source": source, "target": "de"}
    answer = http.post("/translate_file", data=fields, files={"file": (name, content)})
    return http.get(answer.json()["translatedFileUrl"])


@pytest.mark.parametrize("source", ["en", "auto"])
def test_word_files_and_books_come_back(http, source):
    word = downloaded(http, "a.docx", saved(word_document(run(HOUSE["q"]))), source)
    assert word.headers["content-type"].endswith("wordprocessingml.document")
    assert HAUS in members(word.content)["word/document.xml"].decode()
    epub = downloaded(http, "a.epub", book(f"<p>{HOUSE['q']}</p>"), source)
    assert epub.headers["content-type"] == "application/epub+zip"
    assert HAUS in members(epub.content)[PAGE].decode()


@pytest.mark.parametrize(
    ("name", "content", "content_type"),
    [
        ("en.json", '{"house": "TEXT"}', "application/json"),
        ("app_en.arb", '{"house": "TEXT"}', "application/json"),
        ("en.yml", "en:\n  house: TEXT\n", "application/yaml"),
        ("strings.xml", '<resources><string name="a">TEXT</string></resources>', "octet-stream"),
        ("a.xlf", '<xliff version="1.2"><file source-language="en"><body><trans-unit id="a">'
         "<source>TEXT</source></trans-unit></body></file></xliff>", "octet-stream"),
    ],
)  # fmt: skip
def test_catalogs_come_back(http, name, content, content_type):
    download = downloaded(http, name, content.replace("TEXT", HOUSE["q"]).encode(), "auto")
    assert download.headers["content-type"].endswith(content_type)
    assert HAUS in download.text


def test_an_archive_is_no_text(http):
    answer = http.post("/translate", json=HOUSE | {"format": "docx", "source": "auto"})
    assert (answer.status_code, "/translate_file" in answer.json()["error"]) == (400, True)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", b"%PDF", "format is not supported"),
        ("a.docx", b"PK", "cut off"),
        pytest.param("a.epub", zipped({"a": bytes(33 << 20)}), "limit is 33,554,432", id="large"),
        pytest.param("a.epub", book(f"<p>{'Go. ' * 500_000}</p>"), "longest paragraph", id="long"),
        pytest.param("a.epub", book("&lt;" * 6_000_000), "XML would take", id="entities"),
        ("a.json", b'{\n"a": }', "line 2"),
        ("a.txt", b"caf\xe9", "name its encoding"),
        ("a.txt", "Hi".encode("utf-16-le"), "NUL"),
        ("a.srt", b"no cue", "line 1"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(http, name, content, cause):
    answer = http.post("/translate_file", data=HOUSE, files={"file": (name, content)})
    assert answer.status_code == 400
    assert cause in answer.json()["error"]


@pytest.mark.parametrize("capacity", [(600, 5, 9), (600, 99, 1), (50, 99, 9)])
def test_old_downloads_make_room(monkeypatch, capacity):
    monkeypatch.setattr(downloads, "_CAPACITY", expiring_cache.Capacity(*capacity))
    monkeypatch.setattr(expiring_cache, "time", clock := SimpleNamespace(monotonic=lambda: 0))
    kept = downloads.Downloads()
    old = kept.add("old", {})
    clock.monotonic = lambda: 100
    assert kept.response(kept.add("new", {})).body == b"new"
    with pytest.raises(Refusal, match="expired"):
        kept.response(old)


def test_each_pair_goes_to_the_first_model_that_has_it():
    opus, nllb = with_layout("marian"), with_layout("nllb")
    registry = ModelRegistry({"bart": tiny("bart"), "opus": opus, "nllb": nllb})
    assert registry.targets["en"] > {"de", "zh", "zh-Hant"}
    assert registry.translating("en", "de") is opus
    assert registry.translating("de", "en") is registry.translating("en", "zh-Hant") is nllb
    with pytest.raises(Refusal, match="No model here"):
        registry.translating("en", "tlh")


@pytest.mark.parametrize(
    ("source", "target", "text"),
    [
        ("pt", "pt-BR", "O comboio."),
        ("pb", "pt", "O trem."),
        ("auto", "zh-Hans", "這個問題很難說。"),
    ],
)
def test_a_languages_other_standard_is_another_language(http, source, target, text):
    answer = http.post("/translate", json={"q": text, "source": source, "target": target})
    assert (answer.status_code, "does not translate" in answer.text) == (400, True)


def test_libretranslates_own_codes_are_known(http):
    fields = {"q": "這個問題很難說。", "source": "auto", "target": "zt"}
    answer = http.post("/translate", json=fields).json()
    assert answer["translatedText"] == fields["q"]
    assert answer["detectedLanguage"]["language"] == "zh-Hant"
