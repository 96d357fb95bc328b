"""`shiftright transcribe`, run as users run it."""

import json
import re
import signal
import subprocess
import sys

import numpy as np
import pexpect
import pytest
import srt
import webvtt
from published import T5
from sound_files import WHISPER, encoded, speech, speech_path

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "shiftright"]
TRANSCRIBE = [*COMMAND, "transcribe", "-m", WHISPER, "--precision", "int8"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*flags, input=b""):
    done = subprocess.run([*TRANSCRIBE, *flags], capture_output=True, input=input)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_its_subtitles_go_straight_into_translate(tmp_path):
    (tmp_path / "talk.mp3").write_bytes(encoded(speech("0870", "0880"), "mp3", "libmp3lame"))
    assert run("-i", "talk.mp3", "-o", "en.srt") == (0, "", "")
    flags = ["-m", T5, "--precision", "int8", "--from", "en", "--to", "de"]
    subprocess.run([*COMMAND, "translate", *flags, "-i", "en.srt", "-o", "de.srt"], check=True)
    english, german = (list(srt.parse((tmp_path / f"{c}.srt").read_text())) for c in ("en", "de"))
    assert "young man" in " ".join(english[-1].content.split())
    assert "Mann" in " ".join(cue.content for cue in german)
    assert [(cue.start, cue.end) for cue in english] == [(cue.start, cue.end) for cue in german]


def test_a_piped_m4a_gives_timed_words():
    flags = "--format", "json", "--word-timestamps", "--language", "en", "--num-beams", "2"
    code, output, _ = run(*flags, "--prompt", "Dashwood", input=encoded(speech(), "ipod", "aac"))
    words = [word for segment in json.loads(output)["segments"] for word in segment["words"]]
    assert (code, words[-1]["text"].strip(" .")) == (0, "man")
    assert 2 < words[-1]["end"] < 3.2


def test_a_cut_file_and_silence_are_named(tmp_path):
    (tmp_path / "cut.wav").write_bytes(encoded(speech("0880", "0870"))[:100_000])
    code, output, errors = run("cut.wav", "--format", "vtt")
    assert (code, errors.count("cut.wav is missing after 3.1 seconds")) == (0, 1)
    assert "young man" in webvtt.from_string(output)[0].text
    silence = encoded(np.zeros(16_000, np.float32))
    assert run(input=silence) == (0, "", "No speech was found in standard input.\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-i", "old.srt", "-o", "old.srt"], "also the input"),
        (["-i", "none.wav", "-o", "old.srt"], "There is no file none.wav"),
        (["-o", "old.srt"], "Cannot read standard input: it is empty"),
        (["-i", "a.wav", "-o", "b.wav"], "not written as .wav"),
        (["-i", "a.wav", "-o", "old.srt", "--language", "xx"], "xx"),
        (["-i", "a.wav", "-o", "old.srt", "--task", "sing"], "task"),
        (["-i", "a.wav", "-o", "old.srt", "-m", T5], "(?i)speech|audio"),
        (["-i", "."], "name one with -o"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(tmp_path, flags, message):
    (tmp_path / "a.wav").write_bytes(speech_path().read_bytes())
    (tmp_path / "old.srt").write_text("kept")
    code, _, errors = run(*flags, "--overwrite")
    assert (code, errors.count("\n")) == (1, 1)
    assert re.search(message, errors)
    assert (tmp_path / "old.srt").read_text() == "kept"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_corrected_transcript_is_replaced_only_on_request(tmp_path):
    flags, transcript = ["-i", speech_path(), "-o", "a.txt"], tmp_path / "a.txt"
    assert run(*flags) == (0, "", "")
    transcript.write_text("corrected")
    code, _, errors = run(*flags)
    assert (code, "--overwrite" in errors, transcript.read_text()) == (3, True, "corrected")
    assert run(*flags, "--overwrite") == (0, "", "")
    assert "young man" in transcript.read_text()


def test_a_folder_is_finished_around_a_bad_file_and_is_not_done_twice(tmp_path):
    (tmp_path / "a.mp3").write_text("not sound")
    (tmp_path / "b.wav").write_bytes(speech_path().read_bytes())
    code, _, errors = run("-i", ".", "-o", ".", "--format", "srt")
    assert code == 1
    assert "1 of 2 files failed" in errors
    assert "young man" in (tmp_path / "b.srt").read_text()
    (tmp_path / "a.mp3").unlink()
    assert run("-i", ".", "-o", ".", "--format", "srt") == (0, "", "0 transcribed, 1 up to date.\n")


@pytest.mark.posix
def test_a_terminal_shows_progress_and_ctrl_c_leaves_no_file(tmp_path):
    (tmp_path / "long.wav").write_bytes(encoded(np.tile(speech("0870", "0890", "0920"), 100)))
    flags = ["-i", "long.wav", "-o", "long.srt"]
    # A test run in the background inherits an ignored SIGINT.
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with pexpect.spawn(sys.executable, TRANSCRIBE[1:] + flags, timeout=120, **restore) as process:
        process.expect(r"[1-9]\d*/18\d\d")
        process.kill(signal.SIGINT)
        process.expect(pexpect.EOF)
        assert process.wait() == 130  # before the terminal closes, which would hang it up
    assert [path.name for path in tmp_path.iterdir()] == ["long.wav"]


@pytest.mark.parametrize("output", [[], ["-o", "a.srt"]])
@pytest.mark.posix
def test_live_words_come_while_the_pipe_is_open_and_ctrl_c_keeps_the_rest(tmp_path, output):
    pcm = np.round(np.r_[speech("0880"), np.zeros(16_000), speech("0890")] * 32767).astype("<i2")
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*TRANSCRIBE, "--live", *output], **pipes, **restore) as process:
        process.stdin.write(pcm.tobytes() + bytes(1 << 17) * bool(output))  # a pipe holds 64 KiB
        printed = b""
        while not output and b"young" not in printed:  # a pause settles it, on any machine
            printed += (more := process.stdout.read(100))
            assert more
        process.send_signal(signal.SIGINT)
        printed += process.stdout.read()
        assert process.wait() == 130
    text = (tmp_path / "a.srt").read_text() if output else printed.decode()
    assert re.search(r"young\s+man.*selfish.*disposed", text, re.DOTALL)


@pytest.mark.posix
def test_ctrl_c_keeps_the_text_of_a_pipe_that_has_stalled():
    wav = encoded(np.r_[speech("0880"), np.zeros(20 * 16_000, np.float32)], piped=True)
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(TRANSCRIBE, **pipes, **restore) as process:
        process.stdin.write(wav)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(2)  # by when it has read all, and waits for more
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert b"young man" in process.stdout.read()


def test_live_refuses_a_sound_file():
    code, _, errors = run("--live", input=speech_path().read_bytes())
    assert (code, "not raw samples" in errors) == (1, True)


def test_each_channel_gets_its_own_lines():
    left, right = speech("0880"), speech("0890")
    both = np.stack([np.pad(left, (0, len(right) - len(left))), right], axis=1)
    code, output, _ = run("--channels", input=encoded(both))
    assert code == 0
    assert re.search(r"(?m)^\[1\] .*young man", output)
    assert re.search(r"(?m)^\[2\] .*selfish", output)
