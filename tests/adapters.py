"""Random adapters written by peft, and peft's answers with them."""

import json
import warnings

import numpy as np
import peft
import torch
import transformers


def base_model(folder):
    config = transformers.AutoConfig.from_pretrained(folder)
    auto = transformers.AutoModelForCausalLM
    if config.model_type == "whisper":
        auto = transformers.AutoModelForSpeechSeq2Seq
    elif config.is_encoder_decoder:
        auto = transformers.AutoModelForSeq2SeqLM
    return auto.from_pretrained(folder, dtype="float32")


def random_adapter(base, folder, tokens=None, spread=0.1, saving=None, **settings):
    """Saves it in the folder, and returns peft's model. `tokens` resizes the vocabulary."""
    torch.manual_seed(1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = base_model(base)
        if tokens:
            known = model.get_input_embeddings().num_embeddings
            model.resize_token_embeddings(tokens, mean_resizing=False)
            for table in model.get_input_embeddings(), model.get_output_embeddings():
                # What transformers aims at. peft does not always save both tables.
                table.weight.data[known:] = table.weight.data[:known].mean(dim=0)
        settings = {"r": 3, "lora_alpha": 5, "target_modules": "all-linear"} | settings
        model = peft.get_peft_model(model, peft.LoraConfig(**settings)).eval()
        with torch.no_grad():
            for parameter in model.parameters():
                if parameter.requires_grad:
                    parameter += spread * torch.randn_like(parameter)
        model.save_pretrained(folder, **saving or {})
    return model


def set_config(folder, **values):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@torch.no_grad()
def assert_has_logits_of(model, expected, tokens=(3, 7, 52, 9, 11, 7, 30), tolerance=2e-4):
    source = [8, 52, 21, 5, 1] if model.spec.encoder else None
    inputs = {"input_ids": torch.tensor([source or tokens])}
    if source:
        inputs["decoder_input_ids"] = torch.tensor([tokens])
    wanted = expected(**inputs).logits[0].numpy()
    np.testing.assert_allclose(model.logits(tokens, source), wanted, atol=tolerance, rtol=tolerance)
