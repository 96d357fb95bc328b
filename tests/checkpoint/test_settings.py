"""Where a checkpoint's decoding settings come from."""

import transformers

from shiftright.checkpoint.settings import read_settings


def test_a_multimodal_config_has_its_text_models_end_tokens(tmp_path):
    config = transformers.Gemma3Config(text_config={"eos_token_id": [1, 106]})
    expected = transformers.GenerationConfig.from_model_config(config).eos_token_id
    assert read_settings(tmp_path, config.to_dict()).defaults["eos_token_id"] == expected
