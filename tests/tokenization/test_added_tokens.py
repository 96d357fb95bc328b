"""Tokens that were added to a checkpoint's vocabulary, against transformers."""

import json
import shutil

import pytest
import transformers
from layouts import layout_folder

from shiftright import ShiftrightError
from shiftright.tokenization.tokenizer import Tokenizer

TEXTS = [
    "the Zeebrugge ferry",
    "<brand>rice</brand> is late",
    "Zeebrugge",
    "why ZeebruggeZee <brand> Zee.",
    "the ferry left",
]


def with_added_tokens(tmp_path, layout, form):
    """As transformers saves them now, or as it did when it wrote no tokenizer.json."""
    folder = shutil.copytree(layout_folder(layout), tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["Zee", "Zeebrugge"])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<brand>", "</brand>"]}, False)
    tokenizer.save_pretrained(folder)
    if form != "as saved":
        (folder / "tokenizer.json").unlink(missing_ok=True)
        config = json.loads((folder / "tokenizer_config.json").read_text())
        added = tokenizer.added_tokens_decoder
        config["added_tokens_decoder"] = {n: token.__getstate__() for n, token in added.items()}
        if form == "added_tokens.json":
            del config["added_tokens_decoder"]
            (folder / form).write_text(json.dumps({t.content: n for n, t in added.items()}))
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    model = json.loads((folder / "config.json").read_text())
    return Tokenizer(folder, model["model_type"], model.get("tokenizer_class")), folder


@pytest.mark.parametrize("form", ["as saved", "tokenizer_config.json", "added_tokens.json"])
@pytest.mark.parametrize("layout", ["marian", "marian-many", "m2m100", "mbart", "mbart50", "mt5"])
def test_ids_and_text_are_transformers(tmp_path, layout, form):
    tokenizer, folder = with_added_tokens(tmp_path, layout, form)
    expected = transformers.AutoTokenizer.from_pretrained(folder)
    for text in TEXTS:
        ids = expected(text).input_ids
        assert tokenizer.encode(text) == ids
        assert tokenizer.decode(ids) == expected.decode(ids, skip_special_tokens=True)
    assert "Zeebrugge" in tokenizer.decode(tokenizer.encode(TEXTS[0]))


def test_a_damaged_table_is_named(tmp_path):
    folder = shutil.copytree(layout_folder("marian"), tmp_path / "model")
    (folder / "added_tokens.json").write_text('{"Zee": "first"}')
    with pytest.raises(ShiftrightError, match=r"added_tokens\.json"):
        Tokenizer(folder, "marian")
