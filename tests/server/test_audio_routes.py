"""/v1/audio, through OpenAI's own client."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import openai
import pytest
import srt
import webvtt
from openai.types.audio import Transcription, TranscriptionVerbose, TranslationVerbose
from serving import (
    HAUS,
    HOUSE,
    PROMPT,
    T5,
    command,
    eventually,
    metric,
    openai_client,
    running,
    unanswered,
)
from sound_files import WHISPER, encoded, speech, speech_path

import shiftright
from shiftright.server.access import Access
from shiftright.server.resources.limits import Limits
from shiftright.server.resources.memory_costs import RECORDING_BYTES
from shiftright.server.transport import receiving

pytestmark = pytest.mark.slow

ROUTE = "/v1/audio/transcriptions"


@pytest.fixture(scope="module")
def whisper():
    return shiftright.load(WHISPER, precision="int8", threads=1)


@pytest.fixture(scope="module")
def both(whisper, t5):
    with running({WHISPER: whisper, T5: t5}) as http:
        yield http


@pytest.fixture(scope="module")
def talk():
    return "talk.m4a", encoded(speech("0870", "0880"), "ipod", "aac")


def silence(seconds, **options):
    return encoded(np.zeros(8000 * seconds, np.float32), "flac", "flac", 8000, **options)


@pytest.mark.parametrize(
    ("route", "task"), [("transcriptions", "transcribe"), ("translations", "translate")]
)
def test_every_format_gives_the_text_of_a_call_in_python(both, whisper, talk, route, task):
    def create(format):
        send = getattr(openai_client(both).audio, route).create
        return send(model=WHISPER, file=talk, response_format=format, temperature=0)

    text = whisper.transcribe(talk[1], task=task).text
    assert "young man" in text
    assert Transcription.model_validate(create("json").to_dict()).text == text
    assert create("text") == f"{text}\n"
    assert " ".join(cue.content for cue in srt.parse(create("srt"))).split() == text.split()
    assert " ".join(cue.text for cue in webvtt.from_string(create("vtt"))).split() == text.split()
    verbose = TranslationVerbose.model_validate(create("verbose_json").to_dict())
    assert (verbose.language, round(verbose.duration)) == ("english", 10)
    assert "".join(segment.text for segment in verbose.segments).strip() == text


@pytest.mark.parametrize("granularities", [["word"], ["segment"], ["word", "segment"]])
def test_timestamp_granularities(both, talk, granularities):
    answer = openai_client(both).audio.transcriptions.create(
        model="whisper-1",
        file=talk,
        language="en",
        prompt="Dashwood, Zoë",
        response_format="verbose_json",
        timestamp_granularities=granularities,
        chunking_strategy={"type": "server_vad"},
        extra_body={"num_beams": 2},
    )
    TranscriptionVerbose.model_validate(answer.to_dict())
    assert bool(answer.segments) == ("segment" in granularities)
    assert bool(answer.words) == ("word" in granularities)
    if answer.words:
        assert [word.word for word in answer.words] == answer.text.split()
        assert 9 < answer.words[-1].end <= answer.duration


def test_a_stream_and_concurrent_requests_give_the_same_text(both, talk):
    create = openai_client(both).audio.transcriptions.create
    before = metric(both, "audio_seconds_total")
    *deltas, done = create(model=WHISPER, file=talk, stream=True)
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda _: create(model=WHISPER, file=talk), range(3)))
    assert {answer.text for answer in answers} == {done.text}
    assert len(deltas) > 1
    assert "".join(one.delta for one in deltas) == done.text
    assert metric(both, "audio_seconds_total") - before == pytest.approx(40.5, abs=0.5)
    assert f'shiftright_requests_total{{route="{ROUTE}",status="200"}}' in both.get("/metrics").text


def test_warnings_reach_the_client_in_any_format(both):
    files = {"file": ("cut.wav", encoded(speech("0880", "0870"))[:100_000])}
    (warning,) = both.post(ROUTE, files=files).json()["warnings"]
    assert "missing after 3.1 seconds" in warning
    answer = both.post(ROUTE, files=files, data={"response_format": "srt"})
    assert json.loads(answer.headers["Shiftright-Warnings"]) == [warning]


@pytest.mark.parametrize("format", ["json", "text", "srt", "vtt", "verbose_json"])
def test_silence_is_an_empty_answer(both, format):
    answer = both.post(ROUTE, files={"file": silence(2)}, data={"response_format": format})
    text = answer.json()["text"] if "json" in format else answer.text.removeprefix("WEBVTT")
    assert (answer.status_code, text.strip()) == (200, "")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model": T5}, "takes text, not audio"),
        ({"response_format": "diarized_json"}, "must be one of json"),
        ({"timestamp_granularities[]": "word"}, "need the response_format verbose_json"),
        ({"timestamp_granularities[]": "letter"}, "must be one of segment"),
        ({"include[]": "logprobs"}, "not supported"),
        ({"language": "xx"}, "xx"),
        ({"language": ["en", "de"]}, "must be a string"),
        ({"temperature": "hot"}, "temperature"),
        ({"num_beams": "17"}, "--max-beams"),
        ({"stream": "true", "response_format": "srt"}, "A stream needs"),
        ({"task": "translate"}, "task"),
        ({"progress": "1"}, "progress"),
        ({"prompt": "Zoë".encode("latin-1")}, "not valid UTF-8"),
        ({"prompt": "a" * 200_000}, "maximum size"),
    ],
)
def test_a_bad_field_is_refused(both, talk, fields, message):
    answer = both.post(ROUTE, files={"file": talk}, data=fields)
    assert answer.status_code == 400
    assert message in answer.json()["error"]["message"]


def test_only_an_uploads_own_bytes_are_read(both, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "private.wav").write_bytes(speech_path().read_bytes())
    for body in (
        {"files": {"file": ("a.ffconcat", b"ffconcat version 1.0\nfile private.wav\n")}},
        {"files": {"file": (str(path), b"")}},
        {"files": {"file": (None, str(path))}},
        {"files": {"other": path.read_bytes()}},
        {"json": {"file": str(path)}},
    ):
        answer = both.post(ROUTE, **body)
        assert (answer.status_code, answer.json()["error"]["param"]) == (400, "file")


def test_text_routes_pass_a_speech_model_by(both):
    assert both.post("/translate", json=HOUSE).json()["translatedText"] == HAUS
    assert both.post("/v1/completions", json={"prompt": PROMPT}).json()["model"] == T5
    assert both.get(f"/v1/models/{WHISPER}").json()["id"] == WHISPER
    for route in "/v1/completions", "/v1/chat/completions", "/translate", "/explain":
        answer = both.post(
            route, json={"model": WHISPER} | (HOUSE if route == "/translate" else {})
        )
        assert answer.status_code == 400
        assert "takes audio, not text" in answer.text


def test_a_server_of_one_kind_refuses_the_other(whisper, t5, talk):
    with running({T5: t5}) as http, pytest.raises(openai.BadRequestError, match="a speech model"):
        openai_client(http).audio.transcriptions.create(model=T5, file=talk)
    with running({WHISPER: whisper}) as http:
        assert "takes audio" in http.post("/v1/completions", json={"prompt": "a"}).text
        assert "no model that translates" in http.post("/translate", json=HOUSE).text
        assert http.get("/languages").json() == []


def test_limits_are_refused_before_any_decoding(whisper, monkeypatch):
    limits = Limits(audio_bytes=2_000_000, audio_seconds=60)
    with running({WHISPER: whisper}, Access("key"), limits) as http:
        with pytest.raises(openai.AuthenticationError):
            openai_client(http).audio.transcriptions.create(model=WHISPER, file=silence(1))
        http.headers["Authorization"] = "Bearer key"
        create, steps = openai_client(http, "key").audio.transcriptions.create, whisper.usage.steps
        with pytest.raises(openai.APIStatusError, match="--max-audio-bytes") as refusal:
            create(model=WHISPER, file=bytes(30_000_000))
        assert refusal.value.status_code == 413
        form = {"Content-Type": "multipart/form-data; boundary=b"}
        start = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
        unsized = iter([start, bytes(3_000_000)])
        assert http.post(ROUTE, content=unsized, headers=form).status_code == 413

        long = np.tile(speech(), 25)
        for file in encoded(long, "flac", "flac"), encoded(long, "flac", "flac", piped=True):
            with pytest.raises(openai.BadRequestError, match="limit of 60 seconds"):
                create(model=WHISPER, file=file)
        understated = silence(1)[:42] + silence(600)[42:]
        with pytest.raises(openai.BadRequestError, match="limit of 60 seconds"):
            create(model=WHISPER, file=understated)
        assert whisper.usage.steps == steps
        assert create(model=WHISPER, file=encoded(np.zeros(960_000, np.float32))).text == ""

        monkeypatch.setattr(receiving, "UPLOAD_SECONDS", 0.05)
        with unanswered(http, ROUTE, files={"file": silence(1)}, missing_bytes=10) as connection:
            assert b" 408 " in connection.recv(100)


def test_the_work_stops_when_its_client_leaves(whisper, talk):
    with running({WHISPER: whisper}, limits=Limits(requests=1)) as http:
        steps = whisper.usage.steps
        long = encoded(np.tile(speech("0870", "0890", "0920"), 150))
        with unanswered(http, ROUTE, files={"file": long}):
            eventually(lambda: whisper.usage.steps > steps)
            assert http.post(ROUTE, files={"file": talk}).status_code == 429
        eventually(lambda: not metric(http, "active_requests"))
        assert whisper.usage.steps - steps < 200
        assert not metric(http, "audio_seconds_total")
        assert "young man" in http.post(ROUTE, files={"file": talk}).text


def test_recordings_wait_for_memory_and_share_a_limit_on_their_bytes(whisper, talk):
    name, sound = talk
    limits = Limits(audio_bytes=len(sound) + 1000, working_mib=100)
    with running({WHISPER: whisper}, limits=limits) as http, ExitStack() as uploads:
        with whisper._resources.scheduler.paused():
            for count in range(1, 21):
                uploads.enter_context(unanswered(http, ROUTE, files={"file": (name, sound)}))
                eventually(lambda count=count: metric(http, "active_requests") == count)
            eventually(lambda: metric(http, "reserved_bytes") == RECORDING_BYTES)
            refused = http.post(ROUTE, files={"file": talk})
            assert (refused.status_code, "bytes of recordings" in refused.text) == (429, True)
            assert metric(http, "reserved_bytes") == RECORDING_BYTES
            uploads.close()
        eventually(lambda: not metric(http, "active_requests"))
        assert "young man" in http.post(ROUTE, files={"file": talk}).text


def test_the_command_serves_it_beside_a_text_model_and_logs_no_speech(talk):
    with command("-m", WHISPER, "--max-audio-seconds", "20") as (process, http):
        cut = "zebra.wav", encoded(speech("0880", "0870"))[:100_000]
        assert "young man" in http.post(ROUTE, files={"file": cut}, data={"prompt": "zebra"}).text
        assert http.post(ROUTE, files={"file": silence(21)}).status_code == 400
        assert http.post("/translate", json=HOUSE).json()["translatedText"] == HAUS
        process.terminate()
        log = process.stdout.read()
    assert f"{ROUTE} 200" in log
    assert not any(word in log for word in ("zebra", "young", "Warning", "Traceback"))
