"""Cutting a recording into windows, on bursts of tones that stand for syllables."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftright.speech.windows import EMPTY, cut_into_windows, detect_voice, to_frames

pytestmark = pytest.mark.usefixtures("loud_is_voice")

RATE, FRAME = 16_000, 320


def syllables(count, loudness=0.3):
    """Each has 0.16 s of a voice, and a dip of 0.08 s."""
    time = np.arange(round(0.24 * RATE)) / RATE
    voice = sum(np.sin(2 * np.pi * 140 * harmonic * time) for harmonic in range(1, 12)) / 11
    return np.tile(voice * np.where(time < 0.16, 1, 0.03) * loudness, count).astype(np.float32)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def hiss(count, loudness):
    return (loudness * np.random.default_rng(0).standard_normal(count)).astype(np.float32)


def cut(samples, longest=1500, chunk=10 * RATE):
    chunks = (samples[at : at + chunk] for at in range(0, len(samples), chunk))
    return list(filter(None, cut_into_windows(detect_voice(chunks), longest)))


utterances = st.tuples(
    st.integers(1, 150), st.sampled_from([0.9, 0.2]), st.sampled_from([0, 0.3, 1.9, 4, 35])
)


@settings(max_examples=25)
@given(st.lists(utterances, max_size=5), st.sampled_from([50, 1500]), st.integers(999, 10**6))
def test_all_speech_is_in_one_window_whatever_the_chunks(plan, longest, chunk):
    parts = [
        part for count, loud, pause in plan for part in (syllables(count, loud), silence(pause))
    ]
    samples = np.concatenate([silence(0), *parts])
    windows = cut(samples, longest, chunk)

    assert all(0 < len(window) <= longest and window.has_voice.any() for window in windows)
    places = [place for window in windows for place in window.places.tolist()]
    assert places == sorted(set(places))
    frames = np.pad(samples, (0, -len(samples) % (8 * FRAME))).reshape(-1, FRAME)
    assert set(np.flatnonzero(frames.any(axis=1))) <= set(places)
    assert all(np.array_equal(window.frames, frames[window.places]) for window in windows)
    assert [w.places.tolist() for w in cut(samples, longest)] == [
        w.places.tolist() for w in windows
    ]


@settings(max_examples=15)
@given(st.lists(st.integers(4, 20), min_size=20, max_size=30), st.sampled_from([0, 0.005]))
def test_windows_are_well_filled_and_end_in_pauses(counts, noise):
    samples = np.concatenate([part for n in counts for part in (syllables(n), silence(0.6))])
    windows = cut(samples + hiss(len(samples), noise))
    for window in windows[:-1]:
        end = (window.places[-1] + 1) * FRAME
        assert len(window) > 1200
        assert not samples[end - 2 * FRAME : end + 2 * FRAME].any()


def test_long_silences_are_cut_out_and_times_stay_true():
    (window,) = cut(np.concatenate([silence(70), syllables(9), silence(100), syllables(9)]))
    assert len(window) < to_frames(7)
    assert window[window.has_voice].seconds() == pytest.approx((70, 174.3), abs=0.1)


def test_memory_does_not_grow_with_the_recording():
    def peak(chunks):
        tracemalloc.start()
        for _ in cut_into_windows(detect_voice(syllables(40) for _ in range(chunks)), 1500):
            pass
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(100) < 1.25 * peak(20)


def test_a_stall_brings_out_the_last_frames_and_moves_none():
    samples = syllables(8)[:25_600]
    first, stall, rest = samples[:12_000], samples[:0], samples[12_000:]
    _, last, mark, _ = detect_voice([first, stall])
    assert (last.seconds()[1], len(mark)) == (0.74, 0)
    joined = sum(detect_voice([first, stall, stall, rest]), EMPTY)[:80]
    assert np.array_equal(joined.frames.ravel(), samples)
    assert joined.places.tolist() == list(range(80))
