"""One window, against transformers."""

import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_devices import each_device
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE
from whispers import (
    KINDS,
    job_for,
    noise,
    our_tokens,
    reference,
    whisper,
    whisper_folder,
    whisper_in_pytorch,
)

import shiftright
from shiftright import ShiftrightError
from shiftright.families.speech import find_language, language_name
from shiftright.speech.features import log_mel
from shiftright.speech.recognizer import TASKS


@pytest.mark.parametrize("kind", ["multilingual", "large-v3"])
@given(seed=st.integers(0, 99), count=st.sampled_from([0, 1, 199, 4001, 15_700, 15_999, 16_000]))
@settings(max_examples=15)
def test_the_spectrogram_is_transformers(kind, seed, count):
    samples = noise(seed)[:count]
    expected = reference(whisper_folder(kind)).features(samples)[0].T
    np.testing.assert_allclose(log_mel(samples, 50, expected.shape[1]), expected, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("timestamps", [False, True])
def test_tokens_are_transformers(kind, beams, timestamps):
    recognizer, theirs = whisper(kind).recognizer(num_beams=beams), reference(whisper_folder(kind))
    for seed in range(2):
        samples = noise(seed, 9000 + 7000 * seed)
        expected = theirs.tokens(samples, timestamps, num_beams=beams)
        assert our_tokens(recognizer, samples, None, timestamps) == expected


def test_a_language_a_task_and_a_prompt_open_the_transcript_as_in_transformers():
    recognizer = whisper("multilingual").recognizer("translate", "Ada", repetition_penalty=1.3)
    expected = reference(whisper_folder("multilingual")).tokens(
        noise(0),
        True,
        language="de",
        task="translate",
        prompt_ids=torch.tensor(recognizer.prompt[:-1]),
        num_beams=5,
        repetition_penalty=1.3,
    )
    assert recognizer.text(recognizer.prompt) == " Ada"
    assert our_tokens(recognizer, noise(0), "de-AT", True) == expected


def test_a_windows_info_has_the_first_steps_probabilities():
    recognizer, theirs = whisper("large-v3").recognizer(), reference(whisper_folder("large-v3"))
    recognizer.request.run([job := job_for(recognizer, noise(3))])
    tokens, start = recognizer.tokens, torch.tensor([recognizer.prompt])
    with torch.no_grad():
        logits = theirs.model(theirs.features(noise(3)), decoder_input_ids=start).logits[0, 0]
    shares = logits[list(tokens.languages.values())].softmax(0).tolist()
    expected = dict(zip(["en", "de", "jv", "yue"], shares, strict=True))
    assert job.info.language_probabilities == pytest.approx(expected, rel=1e-3)
    no_speech = float(logits.softmax(0)[tokens.no_speech])
    assert job.info.no_speech_probability == pytest.approx(no_speech, rel=1e-3)


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_windows_in_one_batch_get_the_bits_that_each_gets_alone(precision):
    def results(windows, salt):
        recognizer = whisper("turbo", precision).recognizer(cache_salt=salt)
        recognizer.request.run(jobs := [job_for(recognizer, samples) for samples in windows])
        return [recognizer.result(job) for job in jobs]

    windows = [noise(seed) for seed in range(5)]
    assert results(windows, "together") == [results([one], "alone")[0] for one in windows]


def test_windows_that_are_decoded_twice_do_not_fill_the_cache(monkeypatch):
    monkeypatch.setattr("shiftright.engine.jobs.LONG_SEQUENCE", 1)  # as a real window is long
    monkeypatch.setattr("shiftright.engine.kv_cache._PROBATION_TOKENS", 0)
    monkeypatch.setattr("shiftright.engine.kv_cache._PROBATION_GROUPS", 1)
    model, idle = shiftright.load(whisper_folder("multilingual")), set()
    for seed in range(3):
        for language in "en", "de":
            our_tokens(model.recognizer(), noise(seed), language, True)
        idle.add(model.usage.idle_cache_bytes)
    assert len(idle) == 1


@each_device
def test_pytorch_gives_the_same_tokens(device):
    native, other = whisper("multilingual"), whisper_in_pytorch("multilingual", device)
    for beams in 1, 3:
        ours, expected = (m.recognizer(num_beams=beams) for m in (other, native))
        assert our_tokens(ours, noise(1), None, True) == our_tokens(expected, noise(1), None, True)


@pytest.mark.parametrize(
    "setting", [{"language": "german"}, {"language": "<|de|>"}, {"forced_decoder_ids": [[1, 259]]}]
)
def test_a_fine_tune_keeps_its_language(tmp_path, setting):
    recognizer = fine_tune(tmp_path, setting).recognizer()
    assert [recognizer.language(given) for given in (None, "en", "auto")] == ["de", "en", None]


def fine_tune(folder, setting):
    path = shutil.copytree(whisper_folder("multilingual"), folder / "a") / "generation_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | setting))
    return shiftright.load(path.parent)


@pytest.mark.parametrize(
    "setting",
    [{"language": "german", "task": "translate"}, {"forced_decoder_ids": [[1, 259], [2, 261]]}],
)
def test_a_fine_tune_keeps_its_task_as_in_transformers(tmp_path, setting):
    model = fine_tune(tmp_path, setting)
    expected = reference(tmp_path / "a").tokens(noise(0), True, num_beams=5)
    assert our_tokens(model.recognizer(), noise(0), None, True) == expected
    assert (model.recognizer().task, model.recognizer("transcribe").task) == TASKS[::-1]


def test_languages_have_whispers_own_names():
    standard = {code: code.replace("jw", "jv") for code in LANGUAGES}
    codes = list(standard.values())
    assert [language_name(code) for code in codes] == list(LANGUAGES.values())
    for name, code in (TO_LANGUAGE_CODE | {code: code for code in LANGUAGES}).items():
        assert find_language(name.title(), codes) == standard[code]
    tags = ["zh-TW", "sr-Latn", "pt_BR", "nb", "fil", "<|de|>", "klingon", ""]
    assert [find_language(tag, codes) for tag in tags] == [
        *["zh", "sr", "pt", "no", "tl", "de"],
        None,
        None,
    ]


def test_a_long_prompt_keeps_its_end():
    recognizer = whisper("multilingual").recognizer(prompt="a" * 30 + "bc")
    assert recognizer.text(recognizer.prompt) == "a" * 17 + "bc"


def test_turbo_refuses_to_translate(monkeypatch):
    monkeypatch.setattr("shiftright.families.whisper._TURBO", (36, 1))
    with pytest.raises(ShiftrightError, match="not trained to translate"):
        shiftright.load(whisper_folder("turbo")).transcribe(noise(0), task="translate")
    assert shiftright.load(whisper_folder("distilled")).recognizer("translate").task == "translate"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.generate("Hello"), "takes speech"),
        (lambda m: m.translate("Hello", "en", "de"), "takes speech"),
        (lambda m: m.summarize("Hello"), "takes speech"),
        (lambda m: m.score("Hello", "Hallo"), "takes speech"),
        (lambda m: m.logits([1], [1]), "takes speech"),
        (lambda m: m.recognizer("summarize"), "transcribe or translate"),
        (lambda m: m.recognizer("translate"), "only English"),
        (lambda m: job_for(m.recognizer(), noise(0), "de"), "does not know the language 'de'"),
        (lambda m: job_for(m.recognizer(), noise(0, 16_001)), "at most 16,000"),
        (lambda m: m.recognizer(prompt="<|endoftext|>"), "Remove it"),
    ],
)
def test_what_the_model_cannot_do_is_refused(call, message):
    with pytest.raises(ShiftrightError, match=message):
        call(whisper("english-only"))
