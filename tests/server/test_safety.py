"""Who may use the server, what a request may ask for, and what it cannot do to others."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from libretranslatepy import LibreTranslateAPI
from serving import (
    ENDLESS,
    HAUS,
    HOUSE,
    PROMPT,
    T5,
    eventually,
    metric,
    openai_client,
    running,
    unanswered,
)
from starlette.datastructures import Headers

from shiftright import ShiftrightError
from shiftright.server.access import Access
from shiftright.server.parsing.fields import ENGINE_OPTIONS
from shiftright.server.resources.limits import Limits
from shiftright.server.transport import receiving

pytestmark = pytest.mark.slow

COMPLETE = {"model": T5, "prompt": PROMPT}
SMALL = Limits(body_bytes=30_000, input_tokens=20, output_tokens=4, beams=4, n=3, texts=4)


@pytest.fixture(scope="module")
def small(t5):
    with running({T5: t5}, limits=SMALL) as http:
        yield http


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 200),
        ({"Host": "other.example:8000"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "127.0.0.1.other.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
    ],
)
def test_a_foreign_page_cannot_use_a_loopback_server(http, headers, status):
    for answer in (
        http.post("/translate", data=HOUSE, headers=headers),
        http.get("/v1/models", headers=headers),
    ):
        assert answer.status_code == status
        assert "access-control-allow-origin" not in answer.headers


def test_named_hosts_and_origins_are_let_in(t5):
    with running({T5: t5}, Access(hosts=["mt.example"], origins=["https://app.example"])) as http:
        headers = {"Host": "MT.example:443", "Origin": "https://app.example"}
        asking = {
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        for answer in (
            http.options("/translate", headers=headers | asking),
            http.post("/translate", json=HOUSE, headers=headers),
        ):
            assert answer.status_code == 200
            assert answer.headers["access-control-allow-origin"] == "https://app.example"
        assert http.get("/health", headers={"Origin": "https://other.example"}).status_code == 403


def test_on_a_network_any_name_will_do_only_with_a_key():
    named = Headers({"host": "other.example"})
    Access("key", is_loopback=False).check_site(named)
    Access(is_loopback=False).check_site(Headers({"host": "192.0.2.1:8000"}))
    with pytest.raises(ShiftrightError, match="--allow-host"):
        Access(is_loopback=False).check_site(named)
    with pytest.raises(ShiftrightError, match="API key"):
        Access("")


def test_with_a_key_all_work_needs_it(t5):
    with running({T5: t5}, Access("sesame")) as http:
        for wrong in {}, {"Authorization": "Bearer sesam"}, {"Authorization": "Bearer é".encode()}:
            for path in "/v1/completions", "/v1/chat/completions":
                assert http.post(path, json=COMPLETE, headers=wrong).status_code == 401
            for path in "/translate", "/detect", "/translate_file", "/explain":
                assert (
                    http.post(path, json=HOUSE | {"api_key": 1}, headers=wrong).status_code == 403
                )
            for path in "/v1/models", f"/v1/models/{T5}", "/metrics", "/playground/models":
                assert http.get(path, headers=wrong).status_code in (401, 403)
        assert http.get("/health").json() == {"status": "ok"}
        assert LibreTranslateAPI(str(http.base_url), "sesame").translate(*HOUSE.values()) == HAUS
        client = openai_client(http, "sesame")
        assert client.completions.create(**COMPLETE).choices[0].text == HAUS


def test_a_request_cannot_load_a_model_or_read_a_path(http, t5, tmp_path):
    schema, glossary = tmp_path / "schema.json", tmp_path / "terms.csv"
    schema.write_text('{"const": "private"}')
    glossary.write_text("house,private\n")
    answers = [
        *(
            http.post(path, json=fields | {"model": name})
            for name in ("openai-community/gpt2", str(t5._checkpoint.folder))
            for path, fields in [
                ("/v1/completions", COMPLETE),
                ("/translate", HOUSE),
                ("/explain", COMPLETE),
            ]
        ),
        http.post("/v1/completions", json=COMPLETE | {"json_schema": {"$ref": schema.as_uri()}}),
        http.post("/v1/completions", json=COMPLETE | {"json_schema": str(schema)}),
        http.post("/translate", json=HOUSE | {"glossary": str(glossary)}),
        http.post("/translate_file", data=HOUSE | {"file": str(glossary)}),
        *(
            http.get(f"/{r}/{str(schema).replace('/', '%2F')}")
            for r in ("download_file", "playground")
        ),
    ]
    assert [answer.status_code for answer in answers] == [404] * 6 + [400] * 4 + [404] * 2
    assert not any("private" in answer.text for answer in answers)
    named = tmp_path / "upload.txt"
    answer = http.post("/translate_file", data=HOUSE, files={"file": (str(named), b"1")})
    download = http.get(answer.json()["translatedFileUrl"])
    assert download.headers["content-disposition"].endswith("''upload_de.txt")
    assert not named.exists()


@pytest.mark.parametrize(
    ("path", "fields", "status", "cause"),
    [
        ("/v1/completions", {"prompt": "a" * 30_000}, 413, "--max-body-bytes"),
        ("/v1/completions", {"prompt": "word " * 21}, 400, "--max-input-tokens"),
        ("/v1/completions", {"prompt": [5] * 21}, 400, "context_length_exceeded"),
        ("/v1/completions", {"min_length": 5}, 400, "--max-output-tokens"),
        ("/v1/completions", {"num_beams": 5}, 400, "--max-beams"),
        ("/v1/completions", {"force_words": ["Haus"]}, 400, "--max-beams"),
        (
            "/v1/completions",
            {"num_beams": 2, "n": 3, "return_alternatives": True},
            400,
            "--max-beams",
        ),
        ("/v1/completions", {"n": 4}, 400, "--max-n"),
        ("/v1/completions", {"best_of": 4}, 400, "--max-n"),
        ("/v1/completions", {"prompt": ["a", "b"], "n": 3}, 400, "--max-texts"),
        ("/v1/completions", {"bad_words_ids": [[5]] * 301}, 400, "300 items"),
        ("/v1/completions", {"regex": "a" * 20_001}, 400, "20,000 characters"),
        ("/translate", {"q": ["a"] * 5}, 400, "--max-texts"),
        ("/translate", {"num_beams": 5}, 400, "--max-beams"),
        ("/translate", {"alternatives": 3}, 400, "--max-n"),
        ("/explain", {"num_beams": 5}, 400, "--max-beams"),
        ("/explain", {"prompt": "word " * 21}, 400, "--max-input-tokens"),
    ],
)
def test_past_a_limit_the_refusal_comes_before_any_step(small, path, fields, status, cause):
    steps = metric(small, "steps_total")
    answer = small.post(path, json=(HOUSE if path == "/translate" else COMPLETE) | fields)
    assert answer.status_code == status
    assert cause in answer.text
    assert metric(small, "steps_total") == steps


def test_an_open_ended_request_stops_at_the_output_limit(small):
    answer = small.post("/v1/completions", json={"prompt": PROMPT}).json()
    assert answer["usage"]["completion_tokens"] == 4
    assert answer["choices"][0]["finish_reason"] == "length"


def test_a_body_is_cut_off_however_it_comes(small, monkeypatch):
    assert small.post("/translate", content=iter([b" " * 20_000] * 2)).status_code == 413
    with unanswered(small, "/translate", HOUSE, missing_bytes=10**9) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    monkeypatch.setattr(receiving, "BODY_SECONDS", 0.05)
    with unanswered(small, "/translate", HOUSE, missing_bytes=1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 408"


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/v1/completions", ENDLESS),
        ("/v1/completions", ENDLESS | {"stream": True}),
        ("/translate", HOUSE | {"q": "\n".join(f"It costs {n} euros." for n in range(20_000))}),
    ],
    ids=["whole", "stream", "translation"],
)
def test_a_full_queue_gives_429_and_a_client_that_leaves_frees_its_slot(t5, path, fields):
    with running({T5: t5}, limits=Limits(requests=1)) as http:
        steps = metric(http, "steps_total")
        with unanswered(http, path, fields):
            eventually(lambda: metric(http, "running_rows") > 0)
            refused = http.post("/v1/completions", json=COMPLETE)
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert refused.json()["error"]["type"] == "rate_limit_error"
            assert http.get("/health").status_code == 200
        eventually(lambda: metric(http, "active_requests") == 0)
        assert http.post("/translate", json=HOUSE).json() == {"translatedText": HAUS}
        assert metric(http, "running_rows") == metric(http, "cache_bytes") == 0
        assert metric(http, "steps_total") - steps < 2000


def test_a_large_request_does_not_starve_a_small_one(http):
    with unanswered(http, "/v1/completions", ENDLESS | {"prompt": [PROMPT] * 256}):
        eventually(lambda: metric(http, "running_rows") == 144)
        assert http.post("/translate", json=HOUSE).json() == {"translatedText": HAUS}
        assert metric(http, "running_rows") == 144  # none of its jobs has ended
    eventually(lambda: metric(http, "active_requests") == 0)


def test_requests_share_steps_and_failures_stay_with_their_own(http, t5, monkeypatch, caplog):
    healthy = [{"num_beams": 1 + n % 4} if n % 2 else {"top_p": 0.9, "seed": n} for n in range(8)]
    healthy = [options | {"max_new_tokens": 8} for options in healthy]
    expected = [t5.generate(PROMPT, **options).text for options in healthy]
    dead_end = {"regex": "Haus", "bad_words": ["Haus"]}
    encode = t5._backend.encode

    def post_together(requests):
        with ThreadPoolExecutor(len(requests)) as pool:
            with t5._resources.scheduler.paused():
                answers = [
                    pool.submit(http.post, "/v1/completions", json=COMPLETE | r) for r in requests
                ]
                eventually(lambda: len(t5._resources.scheduler._arrived) == len(requests))
            return [answer.result() for answer in answers]

    def fragile(batch):
        if 31000 in batch.token_ids:
            raise RuntimeError("quoting the" + " user")
        encode(batch)

    steps = metric(http, "steps_total")
    assert [a.json()["choices"][0]["text"] for a in post_together(healthy)] == expected
    assert metric(http, "steps_total") - steps == 8
    monkeypatch.setattr(t5._backend, "encode", fragile)
    *answers, refused, failed = post_together([*healthy, dead_end, {"prompt": [31000]}])
    assert [answer.json()["choices"][0]["text"] for answer in answers] == expected
    assert (refused.status_code, failed.status_code) == (400, 500)
    assert "RuntimeError" in caplog.text
    assert "quoting the user" not in caplog.text + failed.text


PATHS = [
    "/v1/completions",
    "/v1/chat/completions",
    "/translate",
    "/translate_file",
    "/detect",
    "/explain",
]


@pytest.mark.parametrize("path", PATHS)
def test_malformed_bodies_get_a_400(small, path):
    kinds = ["application/json", "multipart/form-data; boundary=b", "multipart/form-data", "text/x"]
    deep = [b'{"json_schema":' + b'{"a":' * n + b"1" + b"}" * (n + 1) for n in (900, 4000)]
    texts = [
        b'{"q": "\\ud83d", "prompt": "\\ud83d"}',
        b'{"top_p": NaN}',
        b'{"n": 1' + b"0" * 5000 + b"}",
    ]
    for body in [
        b"",
        b"{",
        b"[]",
        b"null",
        b"\xff\xfe\xfd",
        b"q=%ff",
        b"--b\r\nq\r\n",
        *deep,
        *texts,
    ]:
        for kind in kinds:
            answer = small.post(path, content=body, headers={"Content-Type": kind})
            assert answer.status_code == 400, (kind, body[:40])
            assert answer.json()["error"]


NAMES = [
    *sorted(ENGINE_OPTIONS),
    *("model", "prompt", "messages", "n", "best_of", "echo", "logprobs", "max_tokens", "tools"),
    *("stream", "stream_options", "response_format", "layers", "heads", "attention_mask"),
    *("q", "source", "target", "format", "alternatives", "glossary"),
]
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 4)
    | st.sampled_from([10**400, -(2**70), 2**31 - 1, 1e308, 1e-320, 0.5, "auto", "html", "-", " "])
    | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=400)
@given(
    st.sampled_from(["/v1/completions", "/translate", "/explain"]),
    st.dictionaries(st.sampled_from(NAMES), VALUES, min_size=1, max_size=2),
)
def test_no_value_in_any_field_is_a_server_error(small, path, fields):
    usual = HOUSE | {"q": "Hi"} if path == "/translate" else {"prompt": "Hi"}
    answer = small.post(path, json=usual | fields)
    assert answer.status_code < 500
    assert "server_error" not in answer.text
