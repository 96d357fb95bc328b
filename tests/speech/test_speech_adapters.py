"""A Whisper with a PEFT adapter hears as peft's does."""

import pytest
import torch
from adapters import random_adapter
from whispers import job_for, noise, reference, whisper_folder

import shiftright


@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["q_proj", "v_proj", "proj_out"], "bias": "all"},
        {"target_modules": ["conv1", "conv2", "k_proj"]},
        {"target_modules": ["conv2", "fc1"], "use_dora": True, "modules_to_save": ["conv1"]},
    ],
)
def test_the_first_steps_probabilities_are_pefts(settings, tmp_path):
    base = whisper_folder("multilingual")
    expected = random_adapter(base, tmp_path, **settings)
    if "conv2" in settings["target_modules"]:  # peft cannot run these unmerged
        expected = expected.merge_and_unload()
    recognizer = shiftright.load(tmp_path).recognizer()
    recognizer.request.run([job := job_for(recognizer, noise(3))])
    features, start = reference(base).features(noise(3)), torch.tensor([recognizer.prompt])
    with torch.no_grad():
        logits = expected(input_features=features, decoder_input_ids=start).logits[0, 0]
    shares = logits[list(recognizer.tokens.languages.values())].softmax(0).tolist()
    assert list(job.info.language_probabilities.values()) == pytest.approx(shares, rel=1e-3)
