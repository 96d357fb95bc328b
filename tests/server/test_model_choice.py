"""Which model translates a request that names none."""

import json
import shutil

import pytest
from layouts import layout_folder
from serving import running

import shiftright
from shiftright import ShiftrightError
from shiftright.server.models.registry import ModelRegistry


@pytest.fixture
def opus(tmp_path):
    def load(*pairs):
        models = {}
        for pair in pairs:
            folder = shutil.copytree(layout_folder("marian"), tmp_path / pair)
            config = dict(zip(["source_lang", "target_lang"], pair.split("-"), strict=True))
            (folder / "tokenizer_config.json").write_text(json.dumps(config))
            models[pair] = shiftright.load(folder, threads=1)
        return models

    return load


@pytest.mark.parametrize("group", ["roa-eng", "ROMANCE-en", "itc-eng"])
def test_an_exact_pair_comes_first_and_a_group_serves_its_members(opus, group):
    models = opus("mul-eng", group, "de-en", "fr-en")
    registry = ModelRegistry(models)
    chosen = {"de": "de-en", "fr-CA": "fr-en", "pt-BR": group, "ru": "mul-eng", "xal": "mul-eng"}
    for source, name in chosen.items():
        assert registry.translating(source, "en") is models[name]


@pytest.mark.parametrize(
    ("name", "served", "refused"),
    [("roa-eng", "it en", "de en"), ("ceb-en", "ceb en", "de en"), ("en-tl", "en fil", "en de")],
)
def test_other_languages_are_refused(opus, name, served, refused):
    registry = ModelRegistry(opus(name))
    assert registry.translating(*served.split())
    with pytest.raises(ShiftrightError, match="No model here translates"):
        registry.translating(*refused.split())


def test_languages_lists_no_groups(opus):
    with running(opus("roa-eng", "de-en", "mul-eng")) as http:
        targets = {one["code"]: one["targets"] for one in http.get("/languages").json()}
    assert targets["de"] == targets["ro"] == ["en"]
    assert not {"roa", "mul", "und"} & targets.keys()
