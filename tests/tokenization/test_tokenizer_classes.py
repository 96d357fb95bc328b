"""How a tokenizer file is read does not follow from the class that it names, or from one piece."""

import json
import shutil

import pytest
import tokenizers
import transformers
from layouts import layout_folder
from tokenizers import normalizers, pre_tokenizers

from shiftright.tokenization.spelling import Spelling
from shiftright.tokenization.tokenizer import Tokenizer


@pytest.mark.parametrize("model_type", ["mistral", "phi3"])
@pytest.mark.parametrize(("layout", "named"), [("llama2", "Llama"), ("llama3", "GPT2")])
def test_the_file_is_read_as_saved(model_type, layout, named, tmp_path):
    pipeline = tokenizers.Tokenizer.from_file(str(layout_folder(layout) / "tokenizer.json"))
    if named == "Llama":  # as those files were written: every part of a text gets a first space
        steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
        pipeline.normalizer, pipeline.pre_tokenizer = normalizers.Sequence(steps), None
    else:
        steps = [pre_tokenizers.Split("e", "isolated"), pre_tokenizers.ByteLevel(False, False)]
        pipeline.pre_tokenizer = pre_tokenizers.Sequence(steps)
    pipeline.save(str(tmp_path / "tokenizer.json"))
    path = shutil.copy(layout_folder(layout) / "tokenizer_config.json", tmp_path)
    settings = json.loads((tmp_path / path).read_text()) | {"tokenizer_class": f"{named}Tokenizer"}
    (tmp_path / path).write_text(json.dumps(settings))
    transformers.AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    ours = Tokenizer(tmp_path, model_type)
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path)
    for text in " the ferry", "left</s>at 10:45", "we don't":
        assert ours.encode(text) == theirs(text).input_ids


def test_a_maltese_letter_does_not_make_a_vocabulary_byte_level(tmp_path):
    saved = json.loads((layout_folder("llama2") / "tokenizer.json").read_text())
    vocabulary = saved["model"]["vocab"]
    vocabulary["Ġ"] = len(vocabulary)
    (tmp_path / "tokenizer.json").write_text(json.dumps(saved))
    tokens = Spelling(Tokenizer(tmp_path, "phi3"), len(vocabulary)).tokens
    assert [tokens[vocabulary[letter]].decode() for letter in "Ġö"] == ["Ġ", "ö"]
    assert Spelling(Tokenizer(layout_folder("qwen2"), "qwen2"), 1).byte_level
