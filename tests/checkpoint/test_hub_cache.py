"""A hub cache that another tool filled in part. The hub's client is replaced by a folder."""

import json
import shutil
from types import SimpleNamespace

import huggingface_hub
import pytest
from layouts import layout_folder

import shiftright

NAME, COMMIT = "someone/chat", "c0ffee"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    published, repository = layout_folder("qwen2"), tmp_path / "models--someone--chat"
    snapshot = shutil.copytree(published, repository / "snapshots" / COMMIT)
    (snapshot / "chat_template.jinja").unlink()
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    state = SimpleNamespace(calls=0, is_up=True, repository=repository)

    def model_info(name, revision, timeout):
        state.calls += 1
        if not state.is_up:
            raise ConnectionError
        assert (name, revision) == (NAME, COMMIT)
        return SimpleNamespace(
            siblings=[SimpleNamespace(rfilename=p.name) for p in published.iterdir()]
        )

    def download(name, file, revision):
        shutil.copy(published / file, snapshot)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub, "model_info", model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return state


def test_the_missing_files_are_fetched_once(hub):
    for _ in range(2):
        assert shiftright.load(NAME).tokenizer.chat.source
    assert hub.calls == 1


def test_without_the_hub_it_loads_with_a_warning_and_asks_again_later(hub):
    hub.is_up = False
    with pytest.warns(shiftright.ShiftrightWarning, match=r"may lack .*chat_template\.jinja"):
        assert shiftright.load(NAME).tokenizer.chat.source is None
    hub.is_up = True
    assert shiftright.load(NAME).tokenizer.chat.source


def test_the_caches_own_listing_spares_the_question(hub):
    (hub.repository / "trees").mkdir()
    files = {path.name: {} for path in (hub.repository / "snapshots" / COMMIT).iterdir()}
    (hub.repository / "trees" / f"{COMMIT}.json").write_text(json.dumps({"files": files}))
    shiftright.load(NAME)
    assert hub.calls == 0


def test_without_the_hub_it_is_refused_if_its_settings_are_known_to_be_missing(hub, monkeypatch):
    snapshot = hub.repository / "snapshots" / COMMIT
    (hub.repository / "trees").mkdir()
    files = {path.name: {} for path in snapshot.iterdir()}
    (hub.repository / "trees" / f"{COMMIT}.json").write_text(json.dumps({"files": files}))
    (snapshot / "generation_config.json").unlink()
    hub.is_up = False
    with pytest.raises(shiftright.ShiftrightError, match=r"lacks generation_config\.json"):
        shiftright.load(NAME)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert shiftright.load(NAME).generate([5], max_new_tokens=1).token_ids
