"""MADLAD-400's target tokens, and chat templates that take languages."""

import json
import shutil

import pytest
import transformers
from checkpoints import CONFIGS, Reference, random_model
from layouts import CHATML, ENGLISH, GERMAN, layout_folder
from safetensors.torch import load_file, save_file
from tokenizers import SentencePieceUnigramTokenizer, processors

import shiftright
from shiftright import ShiftrightError
from shiftright.families.prompting import ByChat

TEXT = "the ferry left"
CODES = ["de", "en", "fil", "fr", "fr_CA", "no", "pt", "ru", "ru_Latn", "zh", "zh_Hant"]
NO_LANGUAGES = ["", "CA", "Latn", "translate", "mass", "zxx_xx_dtynoise", "en_xx_simple"]


@pytest.fixture(scope="module")
def madlad_folder(tmp_path_factory):
    """As published: the tokens are ordinary pieces, and only the decoder's table is stored."""
    folder, trained = tmp_path_factory.mktemp("madlad"), SentencePieceUnigramTokenizer()
    special = ["<unk>", "<s>", "</s>"]
    trained.train_from_iterator([ENGLISH, GERMAN], 90, False, special, unk_token="<unk>")
    trained.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 2)])
    saved = json.loads(trained.to_str())
    saved["model"]["vocab"] += [[f"<2{code}>", 0.0] for code in CODES + NO_LANGUAGES]
    (folder / "tokenizer.json").write_text(json.dumps(saved))
    settings = {"tokenizer_class": "T5Tokenizer", "extra_ids": 0, "pad_token": "<s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    ids = {"vocab_size": len(saved["model"]["vocab"]), "pad_token_id": 1, "eos_token_id": 2}
    random_model("t5", CONFIGS["t5-gated"][1] | ids | {"num_decoder_layers": 2}).save_pretrained(
        folder
    )
    return folder


@pytest.mark.parametrize(
    ("target", "code"),
    [
        ("de", "de"),
        ("deu_Latn", "de"),
        ("zh-CN", "zh"),
        ("zh-TW", "zh_Hant"),
        ("pt-BR", "pt"),
        ("fr-CA", "fr_CA"),
        ("fr-FR", "fr"),
        ("rus", "ru"),
        ("nb", "no"),
        ("tl", "fil"),
    ],
)
def test_madlad_reads_the_targets_token_first(madlad_folder, target, code):
    model = shiftright.load(madlad_folder)
    options = {"num_beams": 1, "min_new_tokens": 5, "max_new_tokens": 5, "suppress_tokens": [0]}
    (expected,), _ = Reference(madlad_folder).generate(f"<2{code}> {TEXT}", **options)
    assert model.generate(TEXT, target=target, **options).token_ids == expected
    task = model.translator(None, target).request.task
    assert model.tokenizer.languages[code] in model.tokenizer.encode_input(TEXT, task)[:2]


def test_madlad_lists_only_languages(madlad_folder):
    model = shiftright.load(madlad_folder)
    assert list(model.tokenizer.languages) == CODES
    for pair, message in [(("en", None), "needs the language"), (("en", "ja"), "It knows de, en")]:
        with pytest.raises(ShiftrightError, match=message):
            model.translate(TEXT, *pair)


def test_madlads_one_stored_table_serves_both_stacks(madlad_folder, tmp_path):
    shutil.copytree(madlad_folder, tmp_path, dirs_exist_ok=True)
    tensors = load_file(madlad_folder / "model.safetensors")
    tensors["lm_head.weight"] = -tensors["shared.weight"]
    save_file(tensors, tmp_path / "model.safetensors")
    expected = shiftright.load(tmp_path).logits([0, 5], [6, 2])
    tensors["decoder.embed_tokens.weight"] = tensors.pop("shared.weight")
    save_file(tensors, tmp_path / "model.safetensors")
    assert (shiftright.load(tmp_path).logits([0, 5], [6, 2]) == expected).all()


IN_PARTS = """
{%- set names = {"de": "German", "de-AT": "German", "el": "Greek", "el-polyton": "Greek",
    "en": "English", "zh": "Chinese", "zh-CH": "Chinese", "zh-Hans": "Chinese",
    "zh-Hant": "Chinese", "zh-TW": "Chinese"} -%}
{%- set part = messages[0].content[0] -%}
{%- set source_lang = names[part["source_lang_code"]] -%}
{%- set target_lang = names[part["target_lang_code"]] -%}
{{ source_lang + " > " + target_lang + " (" + part["target_lang_code"] + "): " + part.text | trim }}
<|im_start|>"""
BY_PAIR = """
{%- set pairs = {'en-de': {'target': 'German'}, 'en-zh-cn': {'target': 'Simplified'},
    'en-zh-tw': {'target': 'Traditional'}, 'es-us-en': {'target': 'English'}} -%}
{%- set target_lang = pairs[messages[0].content].target if messages[0].content in pairs else '' -%}
{{ target_lang }}: {{ messages[-1].content }}<|im_start|>"""
BY_NAMES = "{{ source_language }} > {{ target_language }}: {{ messages[0].content }}<|im_start|>"
BY_CODE = "<{{ messages[0].tgt_lang_code }}> {{ messages[0].content }}<|im_start|>"


def with_template(template, folder):
    shutil.copytree(layout_folder("qwen2"), folder, dirs_exist_ok=True)
    (folder / "chat_template.jinja").write_text(template)
    return shiftright.load(folder)


@pytest.mark.parametrize(
    ("template", "source", "target", "prefix"),
    [
        (IN_PARTS, "en", "de", "English > German (de): "),
        (IN_PARTS, "eng_Latn", "de_AT", "English > German (de-AT): "),
        (IN_PARTS, "de-CH", "zh-CN", "German > Chinese (zh-Hans): "),
        (IN_PARTS, "en", "ell", "English > Greek (el): "),
        (BY_PAIR, "en", "de", "German: "),
        (BY_PAIR, "en", "zh-Hant", "Traditional: "),
        (BY_PAIR, "es", None, "English: "),
        (BY_NAMES, "en", "pt-BR", "English > Brazilian Portuguese: "),
        (BY_CODE, None, "de", "<de> "),
    ],
    ids=range(9),
)
def test_a_template_is_given_the_languages(template, source, target, prefix, tmp_path):
    model = with_template(template, tmp_path)
    task = model.translator(source, target).request.task
    assert (task.prefix, task.suffix.strip()) == (prefix, "<|im_start|>")


def test_the_prompt_is_transformers(tmp_path):
    model = with_template(IN_PARTS, tmp_path)
    part = {"type": "text", "source_lang_code": "en", "target_lang_code": "de", "text": TEXT}
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path).apply_chat_template(
        [{"role": "user", "content": [part]}], add_generation_prompt=True
    )
    task = model.translator("en", "de").request.task
    assert model.tokenizer.encode_input(TEXT, task) == expected["input_ids"]


@pytest.mark.parametrize(
    ("template", "source", "target", "message"),
    [
        (IN_PARTS, None, "de", "Name the language to translate from"),
        (IN_PARTS, "en", "ja", "does not translate to ja. It knows de, de-AT"),
        (BY_PAIR, "de", "en", "It translates en to de"),
        (BY_NAMES, "en", "qq", "no known language"),
    ],
    ids=range(4),
)
def test_a_language_that_it_lacks_is_refused(template, source, target, message, tmp_path):
    with pytest.raises(ShiftrightError, match=message):
        with_template(template, tmp_path).translate(TEXT, source, target)


def test_a_template_that_only_mentions_languages_gets_a_request(tmp_path):
    model = with_template("{# target_lang 'en-de': 'de-en': #}" + CHATML, tmp_path)
    assert isinstance(model.tokenizer.prompting(model.settings), ByChat)
