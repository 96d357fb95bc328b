"""Small random checkpoints of odd sizes, written by transformers, and transformers' answers."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

import shiftright

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

VOCABULARY = 53
WORDS = ["<pad>", "</s>", "<unk>", "<s>", *(f"w{i}" for i in range(4, VOCABULARY))]
_IDS = {"vocab_size": VOCABULARY, "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 3}
_T5 = {"d_model": 34, "d_kv": 9, "num_heads": 3, "d_ff": 75, "num_layers": 2}
_T5 |= {"decoder_start_token_id": 0, "relative_attention_num_buckets": 8}
_T5 |= {"relative_attention_max_distance": 20}
_BART = {"d_model": 36, "encoder_layers": 2, "decoder_layers": 3, "max_position_embeddings": 200}
_BART |= {"encoder_attention_heads": 2, "decoder_attention_heads": 3, "decoder_start_token_id": 1}
_BART |= {"encoder_ffn_dim": 67, "decoder_ffn_dim": 130, "forced_eos_token_id": 1}
_GPT2 = {"n_embd": 42, "n_head": 2, "n_layer": 2, "n_positions": 700}
_LLAMA = {"num_attention_heads": 6, "num_key_value_heads": 2, "head_dim": 22}
_LLAMA |= {"hidden_size": 66, "intermediate_size": 97, "num_hidden_layers": 2}
_LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
_LLAMA3 |= {"original_max_position_embeddings": 64, "rope_theta": 500.0}
_LINEAR = {"rope_type": "linear", "factor": 3.0, "rope_theta": 100.0}
_YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
_YARN |= {"rope_theta": 500.0}
_GEMMA3 = _LLAMA | {"num_hidden_layers": 3, "sliding_window": 5, "query_pre_attn_scalar": 17}
_GEMMA3 |= {"layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
_GEMMA3 |= {
    "rope_parameters": {
        "full_attention": _LINEAR,
        "sliding_attention": {"rope_type": "default", "rope_theta": 30.0},
    }
}
_PHI3 = _LLAMA | {"hidden_size": 72, "head_dim": 12, "sliding_window": 7}
_LONG_ROPE = {"rope_type": "longrope", "partial_rotary_factor": 0.5, "rope_theta": 100.0}
_LONG_ROPE |= {"short_factor": [1.0, 1.2, 1.5], "long_factor": [1.1, 3.0, 9.0]}
LONG_AFTER = 21

_PLAIN = _BART | {"scale_embedding": True, "activation_function": "swish"}
_SEPARATE = {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": 61}

CONFIGS = {
    "t5": ("t5", _T5),
    "t5-gated": (
        "t5",
        _T5
        | {
            "feed_forward_proj": "gated-gelu",
            "num_decoder_layers": 3,
            "tie_word_embeddings": False,
        },
    ),
    "bart": ("bart", _BART),
    "bart-scaled": ("bart", _BART | {"scale_embedding": True, "tie_word_embeddings": False}),
    "mt5": ("mt5", _T5),
    "marian": ("marian", _PLAIN),
    "marian-separate": ("marian", _PLAIN | _SEPARATE),
    "mbart": ("mbart", _PLAIN),
    "m2m_100": ("m2m_100", _BART),
    "qwen2": ("qwen2", _LLAMA),
    "qwen3": ("qwen3", _LLAMA | {"attention_bias": True}),
    "gpt2": ("gpt2", _GPT2),
    "gpt2-by-depth": ("gpt2", _GPT2 | {"scale_attn_by_inverse_layer_idx": True, "n_inner": 51}),
    "llama": ("llama", _LLAMA),
    "llama-biased": (
        "llama",
        _LLAMA | {"attention_bias": True, "mlp_bias": True, "rope_parameters": _LINEAR},
    ),
    "llama3": ("llama", _LLAMA | {"tie_word_embeddings": True, "rope_parameters": _LLAMA3}),
    "llama-yarn": ("llama", _LLAMA | {"rope_parameters": _YARN, "max_position_embeddings": 256}),
    "gemma3": ("gemma3_text", _GEMMA3),
    "mistral": ("mistral", _LLAMA | {"sliding_window": 6}),
    "phi3": ("phi3", _PHI3),
    "phi3-long": (
        "phi3",
        _PHI3
        | {"rope_parameters": _LONG_ROPE, "sliding_window": None}
        | {"original_max_position_embeddings": LONG_AFTER},
    ),
    "smollm3": (
        "smollm3",
        _LLAMA | {"no_rope_layers": [1, 0], "use_sliding_window": True, "sliding_window": 9},
    ),
}
FAMILIES = ["t5", "bart", "gpt2", "llama"]

ROOT = Path(tempfile.mkdtemp(prefix="shiftright-tests-"))
atexit.register(shutil.rmtree, ROOT)


def _auto_class(config):
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


def random_model(model_type, values):
    config = transformers.AutoConfig.for_model(model_type, **_IDS | values)
    torch.manual_seed(0)
    model = _auto_class(config).from_config(config)
    for key, tensor in model.state_dict().items():  # biases and gains too, which start as 0 and 1
        is_gain = tensor.ndim == 1 and key.endswith("weight")
        if not (model_type == "marian" and "embed_positions" in key):
            tensor.normal_(float(is_gain), 0.2)
    return model


@cache
def tiny_folder(name, dtype="float32", shard_size="1GB"):
    model = random_model(*CONFIGS[name])
    folder = ROOT / f"{name}-{dtype}-{shard_size}"
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard_size)

    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.decoder = decoders.WordPiece()
    if model.config.is_encoder_decoder:
        end = [("</s>", 1)]
        tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=end)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", eos_token="</s>", bos_token="<s>"
    ).save_pretrained(folder)
    return folder


@cache
def tiny(name, precision="float32", threads=2):
    return shiftright.load(tiny_folder(name), precision=precision, threads=threads)


def text_of(token_ids):
    return " ".join(WORDS[token] for token in token_ids)


class Reference:
    """transformers in float32, one input at a time."""

    def __init__(self, name):
        config = transformers.AutoConfig.from_pretrained(name)
        self.has_encoder = config.is_encoder_decoder
        self.model = _auto_class(config).from_pretrained(name, dtype="float32")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    @torch.no_grad()
    def logits(self, token_ids, source_ids=None):
        ids = torch.tensor([token_ids])
        if source_ids is None:
            return self.model(ids).logits[0].numpy()
        return self.model(torch.tensor([source_ids]), decoder_input_ids=ids).logits[0].numpy()

    def generate(self, text, **options):
        """The tokens of each returned sequence, and the scores if there are beams."""
        ids = self.tokenizer(text, return_tensors="pt").input_ids
        output = self.model.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            return_dict_in_generate=True,
            output_scores=True,
            **options,
        )
        sequences = output.sequences[:, 1 if self.has_encoder else ids.shape[1] :].tolist()
        if "beam_indices" not in output:
            return sequences, None
        lengths = (output.beam_indices >= 0).sum(dim=1).tolist()
        unpadded = [tokens[:length] for tokens, length in zip(sequences, lengths, strict=True)]
        return unpadded, output.sequences_scores.tolist()


reference = cache(Reference)


def assert_decodes_like(model, expected, text, **options):
    sequences, scores = expected.generate(text, **options)
    result = model.generate(text, **options)
    found = [result, *result.alternatives]
    assert [one.token_ids for one in found] == sequences
    if scores:
        torch.testing.assert_close([one.score for one in found], scores, rtol=1e-4, atol=1e-4)
    return result
