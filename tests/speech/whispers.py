"""Small random Whisper checkpoints of each published kind, and transformers' answers."""

from functools import cache

import numpy as np
import torch
import transformers
from checkpoints import ROOT
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import shiftright
from shiftright.backends.torch.backend import TorchBackend
from shiftright.checkpoint.checkpoint import open_checkpoint
from shiftright.engine.scheduler import Scheduler
from shiftright.model import Model

POSITIONS = 50  # a window of one second
_SIZES = {"d_model": 36, "encoder_attention_heads": 2, "decoder_attention_heads": 3}
_SIZES |= {"encoder_ffn_dim": 67, "decoder_ffn_dim": 130, "max_target_positions": 40}
# Mel bins, encoder layers, decoder layers and languages.
KINDS = {
    "multilingual": (80, 2, 2, ["en", "de", "jw"]),
    "english-only": (80, 2, 2, []),
    "large-v3": (128, 2, 2, ["en", "de", "jw", "yue"]),
    "turbo": (128, 3, 1, ["en", "de", "jw", "yue"]),
    "distilled": (80, 4, 2, ["en", "de", "jw"]),
}


def _tokenizer(languages):
    text = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(text)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    names = ["endoftext", "startoftranscript", *languages, "translate", "transcribe", "startoflm"]
    names += ["startofprev", "nospeech", "notimestamps"]
    tokenizer.add_special_tokens([f"<|{name}|>" for name in names])
    return tokenizer


@cache
def whisper_folder(kind):
    mel_bins, encoder_layers, decoder_layers, languages = KINDS[kind]
    tokenizer, folder = _tokenizer(languages or ["en"]), ROOT / f"whisper-{kind}"
    ids = {piece.strip("<|>"): id for piece, id in tokenizer.get_vocab().items() if len(piece) > 1}
    ends = dict.fromkeys(["eos_token_id", "bos_token_id", "pad_token_id"], ids["endoftext"])
    ends |= {"decoder_start_token_id": ids["startoftranscript"]}
    config = transformers.WhisperConfig(
        vocab_size=ids["notimestamps"] + POSITIONS + 2,
        num_mel_bins=mel_bins,
        encoder_layers=encoder_layers,
        decoder_layers=decoder_layers,
        max_source_positions=POSITIONS,
        **_SIZES | ends,
    )
    torch.manual_seed(0)
    model = transformers.WhisperForConditionalGeneration(config)
    for key, tensor in model.state_dict().items():
        tensor.normal_(float(tensor.ndim == 1 and key.endswith("weight")), 0.2)
    settings = {"forced_decoder_ids": [[1, ids["notimestamps"]]]}
    if languages:
        settings = {
            "lang_to_id": {f"<|{code}|>": ids[code] for code in languages},
            "task_to_id": {task: ids[task] for task in ("transcribe", "translate")},
            "forced_decoder_ids": [[1, None], [2, ids["transcribe"]]],
        }
    model.generation_config = transformers.GenerationConfig(
        is_multilingual=bool(languages),
        no_timestamps_token_id=ids["notimestamps"],
        prev_sot_token_id=ids["startofprev"],
        max_initial_timestamp_index=5,
        max_length=40,
        suppress_tokens=[1, 7, *range(ids["startoftranscript"], ids["notimestamps"])],
        begin_suppress_tokens=[220, ids["endoftext"]],
        alignment_heads=[[1, 2], [3, 0]] if kind == "distilled" else [[decoder_layers - 1, 1]],
        **ends | settings,
    )
    model.to(torch.float16 if mel_bins == 128 else torch.float32).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


@cache
def whisper(kind, precision="float32"):
    return shiftright.load(whisper_folder(kind), precision=precision, threads=2)


def whisper_in_pytorch(kind, device):
    checkpoint = open_checkpoint(whisper_folder(kind))
    backend = TorchBackend(checkpoint, torch.device(device), torch.float32)
    return Model(checkpoint, whisper(kind).tokenizer, backend, Scheduler(backend), None)


def noise(seed, count=POSITIONS * 320):
    """Its colour and loudness change, so that no two frames are alike."""
    random = np.random.default_rng(seed)
    waves = np.sin(np.cumsum(np.repeat(random.random(count), 700)[:count]))
    return (0.3 * waves + 0.02 * random.normal(size=count)).astype(np.float32)


class Reference:
    def __init__(self, name):
        kind = transformers.WhisperForConditionalGeneration
        self.model = kind.from_pretrained(name, dtype="float32", attn_implementation="eager")
        config = self.model.config
        self.extractor = transformers.WhisperFeatureExtractor(
            config.num_mel_bins, chunk_length=config.max_source_positions // 50
        )

    def features(self, samples):
        return self.extractor(samples, sampling_rate=16_000, return_tensors="pt").input_features

    def tokens(self, samples, timestamps, **options):
        """The decoder's whole sequence, from one pass over the window."""
        output = self.model.generate(
            self.features(samples),
            return_timestamps=timestamps,
            force_unique_generate_call=True,
            return_dict_in_generate=True,
            **options,
        )
        return output["sequences"][0].tolist()


reference = cache(Reference)


def job_for(recognizer, samples, language=None, timestamps=True):
    return recognizer.job(recognizer.frames(samples), recognizer.language(language), timestamps)


def our_tokens(recognizer, samples, language, timestamps):
    recognizer.request.submit(job := job_for(recognizer, samples, language, timestamps))
    written = recognizer.result(job).token_ids
    instructions = recognizer.instructions(job.info.language, timestamps)
    return [*recognizer.prompt, *instructions, *written]
