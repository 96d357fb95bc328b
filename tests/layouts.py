"""Random checkpoints with the tokenizer files and settings that each family is published with."""

import io
import json
import random
from functools import cache

import sentencepiece
import tokenizers
import transformers
from checkpoints import CONFIGS, ROOT, random_model
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES as M2M100_CODES
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

import shiftright

ENGLISH = "the ferry left at 10:45, and we don't know why. Bring 3.5 kg of rice! is it late? >>so<<"
GERMAN = "die Fähre fuhr um 10:45, und wir wissen nicht warum. Größe „Öl“ schön! ist es spät? 渡 轮"
CHATML = (
    "{% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}"
    "{% if enable_thinking is false %}{{ 'At once: ' }}{% endif %}{% endif %}"
)
BRACKETS = "{{ bos_token }}{% for m in messages %}[{{ m.role }}] {{ m.content }} {% endfor %}[it]"
_FAIRSEQ = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
_SAMPLES = {"do_sample": True, "temperature": 0.7, "top_p": 0.8, "top_k": 20}


def _corpus(text):
    stream, words = random.Random(0), text.split()
    return [" ".join(stream.choices(words, k=8)) for _ in range(200)]


def _write_pieces(path, text=f"{ENGLISH} {GERMAN}", size=110, **settings):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_corpus(text)),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1,
        num_threads=1,
        minloglevel=2,
        **settings,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(str(path))
    return [processor.id_to_piece(i) for i in range(len(processor))]


def _write_json(path, values):
    path.write_text(json.dumps(values))


def _write_table(path, pieces):
    table = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    _write_json(path, table)
    return len(table)


def _marian(folder, codes=(), separate=False, source="en", target="de"):
    english = _write_pieces(folder / "source.spm", ENGLISH)[3:]
    german = _write_pieces(folder / "target.spm", GERMAN)[3:]
    tokens = [f">>{code}<<" for code in codes]
    words = sorted(english if separate else english + german)
    size = _write_table(folder / "vocab.json", ["</s>", "<unk>", *tokens, *words, "<pad>"])
    config = {"vocab_size": size, "eos_token_id": 0, "forced_eos_token_id": 0, "bos_token_id": 0}
    settings = {"source_lang": source, "target_lang": target}
    pad = size - 1
    if separate:
        padding = [f"unused{i}" for i in range(max(pad - 2 - len(german), 0))]
        pieces = ["</s>", "<unk>", *german[::-1], *padding]
        pieces.insert(pad, "<pad>")
        config["decoder_vocab_size"] = _write_table(folder / "target_vocab.json", pieces)
        settings["separate_vocabs"] = True
    _write_json(folder / "tokenizer_config.json", settings)
    generation = {"bad_words_ids": [[pad]], "max_length": 512, "num_beams": 6}
    return (
        "marian-separate" if separate else "marian",
        config | {"pad_token_id": pad, "decoder_start_token_id": pad},
        generation | {"renormalize_logits": True},
    )


def _m2m100(folder):
    pieces = _write_pieces(folder / "sentencepiece.bpe.model", model_type="bpe")
    size = _write_table(folder / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)])
    codes = [f"__{code}__" for code in M2M100_CODES["m2m100"]]
    _write_json(folder / "special_tokens_map.json", {"additional_special_tokens": codes})
    config = _FAIRSEQ | {"vocab_size": size + len(codes), "forced_eos_token_id": None}
    return "m2m_100", config, {"num_beams": 5, "early_stopping": True, "max_length": 200}


def _nllb(folder, **settings):
    special = ["<s>", "<pad>", "</s>", "<unk>"]
    trained = tokenizers.SentencePieceBPETokenizer()
    trained.train_from_iterator(_corpus(f"{ENGLISH} {GERMAN}"), 120, special_tokens=special)
    model = json.loads(trained.to_str())["model"]
    merges = list(map(tuple, model["merges"]))
    tokenizer = transformers.NllbTokenizer(model["vocab"], merges, **settings)
    tokenizer.save_pretrained(folder)
    assert set(NLLB_CODES) < set(tokenizer.get_vocab())
    config = _FAIRSEQ | {"vocab_size": len(tokenizer) + 2, "forced_eos_token_id": None}
    return "m2m_100", config | {"tokenizer_class": "NllbTokenizer"}, {"max_length": 200}


def _mbart(folder, languages, converted=False):
    size = len(_write_pieces(folder / "sentencepiece.bpe.model")) + 1 + languages + 1
    kind = "MBartTokenizer" if languages == 25 else "MBart50Tokenizer"
    if converted:
        getattr(transformers, kind).from_pretrained(folder).save_pretrained(folder)
    config = _FAIRSEQ | {"vocab_size": size, "forced_eos_token_id": 2, "tokenizer_class": kind}
    return "mbart", config, {"num_beams": 5, "early_stopping": True, "max_length": 200}


def _mt5(folder):
    ids = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    size = len(_write_pieces(folder / "spiece.model", **ids))
    settings = {"extra_ids": 0, "clean_up_tokenization_spaces": True}
    _write_json(folder / "tokenizer_config.json", settings)
    task = {"translation_en_to_de": {"prefix": "en de: "}}
    config = {"vocab_size": size + 3, "tokenizer_class": "T5Tokenizer", "bos_token_id": None}
    return "mt5", config | {"task_specific_params": task}, {}


def _byte_pairs():
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(_corpus(f"{ENGLISH} {GERMAN}"), 330)
    return trained


def _qwen(folder, name):
    model = json.loads(_byte_pairs().to_str())["model"]
    tokenizer = transformers.Qwen2Tokenizer(model["vocab"], list(map(tuple, model["merges"])))
    tokenizer.add_tokens(["<|im_start|>", "<|im_end|>"], special_tokens=True)
    tokenizer.chat_template = CHATML
    tokenizer.save_pretrained(folder)
    end, turn_end = tokenizer.convert_tokens_to_ids(["<|endoftext|>", "<|im_end|>"])
    config = {"vocab_size": len(tokenizer) + 5, "bos_token_id": end, "eos_token_id": turn_end}
    config |= {"pad_token_id": None, "sliding_window": 64, "use_sliding_window": False}
    return name, config, _SAMPLES | {"eos_token_id": [turn_end, end], "repetition_penalty": 1.05}


def _llama3(folder):
    trained = tokenizers.Tokenizer.from_str(_byte_pairs().to_str())
    trained.add_special_tokens(["<|begin|>", "<|end|>"])
    begin, end = map(trained.token_to_id, ["<|begin|>", "<|end|>"])
    trained.post_processor = tokenizers.processors.TemplateProcessing(
        "<|begin|> $A", special_tokens=[("<|begin|>", begin)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=trained, bos_token="<|begin|>", eos_token="<|end|>", chat_template=BRACKETS
    ).save_pretrained(folder)
    return "llama3", {"vocab_size": end + 1, "bos_token_id": begin, "eos_token_id": end}, _SAMPLES


def _llama2(folder):
    settings = {"model_type": "bpe", "byte_fallback": True, "normalization_rule_name": "identity"}
    size = len(_write_pieces(folder / "tokenizer.model", size=370, **settings))
    tokenizer = transformers.LlamaTokenizer.from_pretrained(folder, add_bos_token=True)
    tokenizer.chat_template = BRACKETS
    tokenizer.save_pretrained(folder)
    return "llama", {"vocab_size": size, "bos_token_id": 1, "eos_token_id": 2}, {}


_MANY = ["cmn", "cmn_Hans", "cmn_Hant", "deu", "por", "pob"]
LAYOUTS = {
    "marian": _marian,
    "marian-many": lambda folder: _marian(folder, _MANY, source="eng", target="mul"),
    "marian-separate": lambda folder: _marian(folder, separate=True),
    "m2m100": _m2m100,
    "nllb": _nllb,
    "nllb-legacy": lambda folder: _nllb(folder, legacy_behaviour=True),
    "mbart": lambda folder: _mbart(folder, 25),
    "mbart-converted": lambda folder: _mbart(folder, 25, converted=True),
    "mbart50": lambda folder: _mbart(folder, 52),
    "mbart50-converted": lambda folder: _mbart(folder, 52, converted=True),
    "mt5": _mt5,
    "qwen2": lambda folder: _qwen(folder, "qwen2"),
    "qwen3": lambda folder: _qwen(folder, "qwen3"),
    "llama3": _llama3,
    "llama2": _llama2,
}


@cache
def layout_folder(layout):
    folder = ROOT / f"layout-{layout}"
    folder.mkdir()
    name, config, generation = LAYOUTS[layout](folder)
    model_type, values = CONFIGS[name]
    model = random_model(model_type, values | config)
    model.generation_config.update(**generation)
    model.save_pretrained(folder)
    return folder


@cache
def with_layout(layout):
    return shiftright.load(layout_folder(layout), threads=1)
