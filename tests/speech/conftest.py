import pytest


@pytest.fixture
def loud_is_voice(monkeypatch):
    """Stand in for Silero, which takes no made-up sound for a voice."""

    def detect(_, samples):
        return abs(samples).reshape(-1, 320).max(axis=1) > 0.03

    monkeypatch.setattr("shiftright.speech.voice.VoiceDetector.__call__", detect)
