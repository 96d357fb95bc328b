"""The default model where OPUS-MT has none. The hub's client is replaced by a function."""

import httpx
import huggingface_hub
import pytest
from layouts import layout_folder

from shiftright import ShiftrightError
from shiftright.translation.default_model import find_default_model

M2M100, OPUS = "facebook/m2m100_418M", "Helsinki-NLP/opus-mt-de-fr"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The folder of each model, or the error that asking for it gives."""
    answers = {M2M100: layout_folder("m2m100"), OPUS: layout_folder("marian")}

    def snapshot_download(name, **_):
        response = httpx.Response(404, request=httpx.Request("GET", "http://localhost"))
        missing = huggingface_hub.errors.RepositoryNotFoundError(name, response=response)
        if isinstance(answer := answers.get(name, missing), Exception):
            raise answer
        return answer

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return answers


@pytest.mark.parametrize(
    ("pair", "name"), [("de fr", OPUS), ("de ru", M2M100), ("fr it", M2M100), ("en fil", M2M100)]
)
def test_m2m100_stands_in_for_a_model_that_the_hub_lacks(hub, pair, name):
    assert find_default_model(*pair.split()) == name


def test_a_lost_connection_does_not_change_the_model(hub):
    hub[OPUS] = ConnectionError("No route")
    with pytest.raises(ShiftrightError, match=f"No route.* such as --model {M2M100}"):
        find_default_model("de", "fr")


def test_m2m100_is_not_fetched_for_a_language_that_it_lacks(hub):
    with pytest.raises(ShiftrightError, match=r"opus-mt-de-fo.* with --model, or a folder"):
        find_default_model("de", "fo")
