"""Files, pipes and samples become 16 kHz mono, or get a clear message."""

import io
import random
import re
import socket
import struct
import subprocess
import sys
import threading
import tracemalloc

import av
import numpy as np
import pytest
from sound_files import encoded, read, tone

from shiftright import ShiftrightError
from shiftright.speech import sound_track
from shiftright.speech.audio import open_raw_samples, open_recording

# PyAV warns of options that a format does not take, and of names that it will remove.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::DeprecationWarning")

KINDS = [
    ("wav", "pcm_s16le", 44_100),
    ("wav", "pcm_mulaw", 8_000),
    ("wav", "pcm_f32le", 96_000),
    ("flac", "flac", 22_050),
    ("mp3", "libmp3lame", 44_100),
    ("ipod", "aac", 48_000),
    ("adts", "aac", 32_000),
    ("ogg", "libopus", 48_000),
    ("webm", "libopus", 48_000),
    ("aiff", "pcm_s16be", 11_025),
    ("mpegts", "mp2", 48_000),
]


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def sound(format, codec, rate, seconds=3, pitch=440, **options):
    return encoded(tone(seconds, rate, pitch), format, codec, rate, **options)


def check_tone(samples, seconds, pitch=440):
    assert samples.dtype == np.float32
    assert len(samples) / 16_000 == pytest.approx(seconds, abs=0.15)
    assert np.abs(np.fft.rfft(samples)).argmax() * 16_000 / len(samples) == pytest.approx(
        pitch, 0.01
    )
    assert samples.std() == pytest.approx(0.5 / np.sqrt(2), 0.06)


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_a_file_and_a_pipe_give_the_same_sound(tmp_path, kind):
    (path := tmp_path / "concat:%03d ü.txt").write_bytes(sound(*kind))
    samples, warnings = read(path)
    check_tone(samples, 3)
    assert not warnings
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        piped, warnings = read(cat.stdout)
    assert np.array_equal(piped[:47_000], samples[:47_000])  # an MP3's padding may stay
    assert not warnings
    with open_recording(path) as recording:
        assert recording.duration == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize("kind", [k for k in KINDS if k[0] not in ("ipod", "aiff")], ids=str)
def test_what_was_written_to_a_pipe_states_no_length_and_is_not_cut(kind):
    samples, warnings = read(sound(*kind, piped=True))
    check_tone(samples, 3)
    assert not warnings


@pytest.mark.parametrize(
    "weights", [(1, 1), (0, 1), (1, -1), (0, 0, 0, 1, 0, 0), (0, 0, 0, 0, 0, 0, 0, 1)], ids=str
)
def test_sound_on_any_channel_keeps_its_level(weights):
    check_tone(read(encoded(tone(2)[:, None] * np.float32(weights)))[0], 2)


def test_floats_on_the_scale_of_integers_are_scaled_down():
    samples, _ = read(encoded(32768 * tone(1), codec="pcm_f32le"))
    assert np.allclose(samples, 2 * tone(1), atol=1e-4)


def test_two_speakers_on_a_channel_each_are_both_heard():
    left, right = tone(2), tone(2, pitch=700)
    mixed, _ = read(encoded(np.stack([left, right], axis=1)))
    assert np.allclose(mixed, (left + right) / 2, atol=1e-4)


@pytest.mark.parametrize("kind", [("mp3", "libmp3lame"), ("adts", "aac")])
@pytest.mark.parametrize("rates", [(48_000, 24_000), (24_000, 48_000)])
def test_the_rate_and_the_channels_may_change_midway(kind, rates):
    stereo = np.stack([tone(3, rates[1], 700)] * 2, axis=1)
    samples, warnings = read(sound(*kind, rates[0]) + encoded(stereo, *kind, rates[1]))
    check_tone(samples[:48_000], 3)
    check_tone(samples[50_000:], 2.9, pitch=700)
    assert not warnings


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts"])
def test_a_sound_track_that_starts_late_and_ends_early_keeps_the_videos_times(format):
    samples, warnings = read(sound(format, "aac", 16_000, delay=2, video=12))
    assert np.argmax(np.abs(samples) > 0.1) / 16_000 == pytest.approx(2, abs=0.1)
    assert not warnings


def test_a_length_that_ffmpeg_would_guess_wrong_is_measured():
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 160_000).astype(np.float32)
    data = encoded(np.concatenate([tone(10), noise]), "adts", "aac")
    with open_recording(data) as recording:
        assert recording.duration == pytest.approx(20, abs=0.2)
    assert not read(data)[1]


@pytest.mark.parametrize("stated", [0, 16_000, 96_000 + 78])
def test_a_wav_with_a_wrong_length_in_its_header_is_read_whole(stated):
    data = bytearray(encoded(tone(3)))
    struct.pack_into("<I", data, data.index(b"data") + 4, stated)
    struct.pack_into("<I", data, 4, min(stated + 70, len(data)))
    samples, warnings = read(data)
    assert (len(samples), warnings) == (48_000, [])


def test_a_picture_after_a_wavs_sound_is_not_sound():
    picture = b"id3 " + struct.pack("<I", 9000) + bytes(9000)
    data = bytearray(encoded(tone(3)) + picture)
    struct.pack_into("<I", data, 4, len(data) - 8)
    assert len(read(data)[0]) == 48_000


@pytest.mark.parametrize("kind", [KINDS[0], KINDS[3]], ids=str)
def test_tags_need_not_be_utf_8(kind):
    data = sound(*kind)
    assert b"Lavf" in data  # the encoder's tag
    check_tone(read(data.replace(b"Lavf", b"L\xe4vf"))[0], 3)


def test_a_second_sound_track_is_named():
    _, warnings = read(sound("matroska", "flac", 16_000, tracks=2))
    assert warnings == ["Only sound track 1 of the 2 in the recording was read."]


@pytest.mark.parametrize(
    "kind", [k for k in KINDS if k[0] not in ("ipod", "adts", "mpegts", "ogg")]
)
def test_a_cut_file_gives_its_sound_and_a_warning(kind):
    data = sound(*kind, seconds=20)
    samples, (warning,) = read(data[: len(data) // 2])
    assert 7 < len(samples) / 16_000 < 11
    assert f"is missing after {len(samples) / 16_000:.1f} seconds" in warning


def test_a_large_tag_does_not_hide_that_an_mp3_is_cut():
    padding = b"ID3\4\0\0" + bytes([0, 16, 0, 0]) + bytes(16 << 14)  # as large as a cover
    data = padding + encoded(tone(20), "mp3", "libmp3lame", id3v2_version="0")
    assert not read(data)[1]
    (warning,) = read(data[:-10_000])[1]
    assert "is missing after 1" in warning


@pytest.mark.parametrize(
    "kind", [k for k in KINDS if k[0] in ("flac", "mp3", "ipod", "webm")], ids=str
)
def test_damage_is_named_and_later_times_stay(kind):
    data = bytearray(sound(*kind, seconds=20))
    data[len(data) // 2 : len(data) * 6 // 10] = bytes(len(data) * 6 // 10 - len(data) // 2)
    samples, (warning,) = read(data)
    assert re.search(r"is missing after (9|10)\.\d seconds", warning)
    if kind[0] != "mp3":  # which has no clock
        assert len(samples) / 16_000 == pytest.approx(20, abs=0.2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: b"", "it is empty"),
        (lambda: b"Dear Sir,\n" * 100, "not a recording"),
        (lambda: sound("ipod", "aac", 16_000)[:5000], "cut short"),
        (lambda: encoded(tone(1))[:78], "empty, cut short"),
        (lambda: encoded(tone(1), "mp4", video=1, tracks=0), "has no sound track"),
        (lambda: encoded(tone(1), rate=2), "claims 2 samples a second"),
    ],
)
def test_a_file_without_sound_is_refused_by_name(tmp_path, make, message):
    (tmp_path / "talk.m4a").write_bytes(make())
    with pytest.raises(ShiftrightError, match=f"Cannot read .*talk.m4a: .*{message}"):
        read(tmp_path / "talk.m4a")


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_random_damage_never_crashes(kind, capfd):
    whole, chance = sound(*kind, seconds=1), random.Random(0)
    for _ in range(20):
        data = bytearray(whole)
        for _ in range(4):
            data[chance.choice([1, -1]) * chance.randrange(300)] = chance.randrange(256)
        try:
            assert np.isfinite(read(data)[0]).all()
        except ShiftrightError:
            continue
    assert capfd.readouterr().err == ""


def test_paths_that_are_no_files(tmp_path):
    with pytest.raises(ShiftrightError, match=r"There is no file .* Check the path"):
        read(tmp_path / "none.wav")
    with pytest.raises(ShiftrightError, match="Is a directory"):
        read(tmp_path)
    with pytest.raises(ShiftrightError, match='"rb"'):
        read(io.StringIO("RIFF"))


def test_a_callers_file_and_recording_stay_open():
    file = io.BytesIO(encoded(tone(1)))
    with open_recording(file) as recording:
        assert np.array_equal(read(recording)[0], read(recording)[0])
    assert not file.closed


def test_a_file_is_read_from_where_it_stands():
    file = io.BytesIO(b"skipped" + encoded(tone(1)))
    file.seek(7)
    check_tone(read(file)[0], 1)


@pytest.mark.parametrize("kind", [k for k in KINDS if k[0] not in ("ipod", "aiff")], ids=str)
def test_a_pipe_is_read_while_it_arrives(kind):
    data = sound(*kind, seconds=60, piped=True)
    with open_recording(pipe := Pipe(data)) as recording:
        next(recording.chunks())
        assert pipe.tell() < len(data) / 2


@pytest.mark.parametrize("kind", [k for k in KINDS if k[0] in ("wav", "flac", "mp3", "webm")])
def test_a_pipe_that_ends_before_its_stated_length_gives_a_warning(kind):
    data = sound(*kind, seconds=20)
    samples, (warning,) = read(Pipe(data[: len(data) // 2]))
    assert f"is missing after {len(samples) / 16_000:.1f} seconds" in warning


@pytest.mark.parametrize("kind", [k for k in KINDS if k[0] not in ("adts", "mpegts")], ids=str)
def test_a_sound_file_is_not_taken_for_raw_samples(kind):
    with pytest.raises(ShiftrightError, match="not raw"), open_raw_samples(Pipe(sound(*kind))):
        pass


def test_chunks_may_be_arrays_or_bytes_that_end_anywhere():
    pcm = np.round(tone(1) * 32767).astype("<i2")
    data = pcm.tobytes()
    for chunks in np.array_split(pcm, 7), [data[:101], b"", data[101:5000], data[5000:]]:
        assert np.array_equal(read(iter(chunks))[0], read(pcm)[0])


def test_channels_can_be_read_apart():
    both = np.stack([tone(2), tone(2, pitch=700)], axis=1)
    for audio in both, both.T, encoded(both):
        with open_recording(audio, by_channel=True) as recording:
            assert recording.channels == 2
            check_tone(np.concatenate(list(recording.chunks(2))), 2, pitch=700)


def test_an_hour_takes_little_memory():
    header = encoded(tone(1), piped=True)[:78]
    with open_recording(header + bytes(2 * 16_000 * 3600)) as recording:
        tracemalloc.start()
        count = sum(map(len, recording.chunks()))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert count == 16_000 * 3600
    assert peak < 10_000_000


def test_samples_of_other_types_and_shapes_give_the_same_sound():
    samples = tone(1)
    pcm = np.round(samples * 32768).astype(np.int16)
    for given in samples.astype(float), samples.tolist(), samples[None], samples[:, None], pcm:
        assert np.allclose(read(given)[0], samples, atol=1e-4)
    assert not len(read(samples[:0])[0])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros((2, 100)), r"samples.mean\(axis=0\)"),
        (np.zeros((100, 2)), r"samples.mean\(axis=1\)"),
        (np.array([0, np.nan]), "NaN"),
        (np.array([0, -np.inf]), "infinity"),
        (np.array([0.0, -9000]), "divide them by 32768"),
        (np.zeros(9, np.int32), "int32"),
        (["a.wav", "b.wav"], "not this list"),
        ([[0.0], [0.0, 0.0]], "A recording is a path"),
        ({"array": [0.0]}, "not this dict"),
        (None, "not this NoneType"),
    ],
)
def test_other_samples_are_refused(given, message):
    with pytest.raises(ShiftrightError, match=message):
        read(given)


def test_only_a_file_needs_the_extra():
    script = """
import sys
sys.modules["av"] = None
import shiftright.cli.main
from shiftright.speech.audio import open_recording
with open_recording([0.0]), open_recording(b"RIFF"):
    pass
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Reading a recording needs av, from shiftright[speech]" in done.stderr


@pytest.fixture
def listener():
    """Its address, and the connections that were made to it."""
    visits = []
    with socket.create_server(("127.0.0.1", 0)) as server:

        def accept():
            try:
                while True:
                    connection, peer = server.accept()
                    visits.append(peer)
                    connection.close()
            except OSError:
                return

        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}", visits
        server.shutdown(socket.SHUT_RDWR)


def pointers(target):
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n"
    manifest = (
        '<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011" type="static"><Period>'
        '<AdaptationSet contentType="audio"><Representation id="1" mimeType="audio/mp4">'
        f"<BaseURL>{target}</BaseURL></Representation></AdaptationSet></Period></MPD>"
    )
    concat = f"ffconcat version 1.0\nfile '{target}'\n"
    return {"a.m3u8": playlist, "a.mpd": manifest, "a.ffconcat": concat, "a.m3u": f"{target}\n"}


def test_no_input_opens_another_file_or_address(tmp_path, monkeypatch, listener):
    address, visits = listener
    monkeypatch.delenv("http_proxy", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.aac").write_bytes(sound("adts", "aac", 16_000))
    for target in "private.aac", tmp_path / "private.aac", f"{address}/a.aac":
        for name, text in pointers(target).items():
            (tmp_path / name).write_text(text)
            for given in name, text.encode():
                with pytest.raises(ShiftrightError, match="playlists are not"):
                    read(given)
    for name in f"{address}/a.wav", "file:private.aac", "concat:private.aac|private.aac":
        with pytest.raises(ShiftrightError, match="There is no file"):
            read(name)
    assert not visits

    # The listener does notice FFmpeg when that is left to itself.
    with pytest.raises(av.FFmpegError):
        av.open("a.m3u8", options={"protocol_whitelist": "file,http,tcp"})
    assert visits


@pytest.mark.parametrize("kept", ["format_whitelist", "protocol_whitelist", None])
def test_each_guard_stops_a_concat_list_on_its_own(tmp_path, monkeypatch, kept):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sound_track, "_GUARD", {kept: sound_track._GUARD[kept]} if kept else {})
    (tmp_path / "private.wav").write_bytes(encoded(tone(3)))
    listing = pointers("private.wav")["a.ffconcat"].encode()
    if kept:
        with pytest.raises(ShiftrightError):
            read(listing)
    else:
        check_tone(read(listing)[0], 3)


def referring_movie(movie, name):
    """QuickTime's index alone, with an alias that says which file holds the sound."""
    path = f"disk:{name}".encode().ljust(32, b"\0")
    alias = bytes(10) + b"\x04disk".ljust(40, b"\0") + bytes([len(name)])
    alias += name.encode().ljust(79, b"\0") + struct.pack(">hh16xhh", 1, 1, 2, len(path))
    alias += path + struct.pack(">hh", -1, 0)
    entry = struct.pack(">I4sI", 12 + len(alias), b"alis", 0) + alias
    index = bytearray(movie[movie.rindex(b"moov") - 4 :])
    for parent in b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref":
        at = index.index(parent) - 4
        struct.pack_into(">I", index, at, struct.unpack_from(">I", index, at)[0] + len(alias))
    index[at + 16 : at + 28] = entry
    return bytes(index)


def test_a_movies_reference_to_another_file_is_not_followed(tmp_path):
    (tmp_path / "private.mov").write_bytes(movie := sound("mov", "pcm_s16le", 16_000))
    (path := tmp_path / "upload.mov").write_bytes(referring_movie(movie, "private.mov"))
    with av.open(str(path), options={"enable_drefs": "1"}) as container:
        assert sum(frame.samples for frame in container.decode(audio=0)) == 48_000
    with pytest.raises(ShiftrightError, match="sound track is empty"):
        read(path)
