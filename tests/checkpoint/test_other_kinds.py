"""What cannot run here is refused with a message that says what it is."""

import json
import shutil

import pytest
import transformers
from checkpoints import tiny_folder

import shiftright
from shiftright import ShiftrightError

ENCODERS = ["bert", "roberta", "xlm-roberta", "distilbert", "deberta-v2", "modernbert", "mpnet"]
MIXTURES = ["mixtral", "qwen2_moe", "qwen3_moe", "deepseek_v3", "gpt_oss", "llama4", "nllb-moe"]


@pytest.mark.parametrize("model_type", [*ENCODERS, *MIXTURES, "switch_transformers", "phimoe"])
def test_encoders_and_mixtures(model_type, tmp_path):
    transformers.AutoConfig.for_model(model_type).save_pretrained(tmp_path)
    kind = "encoder-only" if model_type in ENCODERS else "a mixture of experts"
    with pytest.raises(ShiftrightError, match=f"This {model_type} model is {kind}"):
        shiftright.load(tmp_path)


def edited(name, folder, **values):
    shutil.copytree(tiny_folder(name), folder, dirs_exist_ok=True)
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))
    return folder


def test_half_of_an_encoder_decoder(tmp_path):
    with pytest.raises(ShiftrightError, match="encoder-only"):
        shiftright.load(edited("t5", tmp_path, architectures=["T5EncoderModel"]))


def test_a_stray_key_or_gguf_file_does_not_stop_a_dense_model(tmp_path):
    (tmp_path / "model-q4k.gguf").write_bytes(b"GGUF")
    shiftright.load(edited("llama", tmp_path, num_experts_per_tok=2))


def test_gguf_files_and_folders(tmp_path):
    (tmp_path / "model.Q4_K_M.gguf").write_bytes(b"GGUF")
    for name in tmp_path / "model.Q4_K_M.gguf", "someone/model-GGUF/model.Q8_0.gguf":
        with pytest.raises(ShiftrightError, match="is a GGUF file"):
            shiftright.load(name)
    with pytest.raises(ShiftrightError, match="holds only GGUF weights"):
        shiftright.load(tmp_path)


@pytest.mark.parametrize("vocabulary", ["shared_vocabulary.json", "vocabulary.txt"])
def test_a_ctranslate2_folder(tmp_path, vocabulary):
    for file in "model.bin", vocabulary:
        (tmp_path / file).touch()
    (tmp_path / "config.json").write_text('{"add_source_bos": false}')
    with pytest.raises(ShiftrightError, match="converted for CTranslate2 or faster-whisper"):
        shiftright.load(tmp_path)
