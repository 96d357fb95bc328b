"""Published checkpoints against transformers."""

import shutil

import numpy as np
import pytest
import transformers
from checkpoints import assert_decodes_like, reference
from published import ARTICLE, BART, FLAN, GPT2, SMOL, T5, TO_GERMAN, published

from shiftright.checkpoint.hub import locate
from shiftright.decoding.answers import log_softmax
from shiftright.tokenization.tokenizer import Tokenizer

pytestmark = pytest.mark.slow

SENTENCES = ["The ferry left at 7 o'clock, didn't it?", "Prices rose by 4.5% in\n\n2019"]
STRINGS = [
    *SENTENCES,
    "",
    " a  b ",
    "京都 🦊",
    "x </s> y<|endoftext|>",
    "I 'm sure , he 's in ' it ' .",
]


@pytest.mark.parametrize("name", [T5, FLAN, GPT2, SMOL])
@pytest.mark.parametrize("beams", [1, 4])
def test_same_tokens_and_text(name, beams):
    expected = reference(name)
    for sentence in SENTENCES:
        text = TO_GERMAN * expected.has_encoder + sentence
        options = {"num_beams": beams, "max_new_tokens": 16}
        result = assert_decodes_like(published(name), expected, text, **options)
        assert result.text == expected.tokenizer.decode(result.token_ids, skip_special_tokens=True)


def test_bart_uses_its_own_settings():
    result = assert_decodes_like(published(BART), reference(BART), ARTICLE)
    assert result.token_ids[0] == 0
    assert len(result.token_ids) >= 55
    assert published(BART).summarize(ARTICLE) == result.text.strip()


def test_t5_summarises_with_its_task_settings():
    expected = reference(T5)
    settings = dict(expected.model.config.task_specific_params["summarization"])
    (tokens,), _ = expected.generate(settings.pop("prefix") + ARTICLE, **settings)
    assert published(T5).summarize(ARTICLE) == expected.tokenizer.decode(tokens, True)


@pytest.mark.parametrize("name", [T5, FLAN])
def test_first_step_logits(name):
    source = published(name).tokenizer.encode(TO_GERMAN + "Close the gate.")
    expected = reference(name).logits([0], source)
    np.testing.assert_allclose(published(name).logits([0], source), expected, atol=2e-4)


@pytest.mark.parametrize("penalty", [-1.0, 0.0, 2.0])
@pytest.mark.parametrize("mode", [True, False, "never"])
def test_length_penalties_and_stopping_modes(penalty, mode):
    options = {"length_penalty": penalty, "early_stopping": mode, "max_new_tokens": 20}
    options |= {"num_beams": 4, "num_return_sequences": 4}
    assert_decodes_like(published(T5), reference(T5), TO_GERMAN + "Close the gate.", **options)


@pytest.mark.parametrize(
    ("name", "most"), [(T5, 0.001), (FLAN, 0.003), (GPT2, 0.02), (SMOL, 0.006)]
)
def test_int8_keeps_the_distribution(name, most):
    exact, encode = published(name), published(name).tokenizer.encode
    inputs = [(encode(ARTICLE),)]
    if exact.spec.encoder:
        sources = ARTICLE.split(". ")
        pairs = zip(sources, published(T5).translate(sources, "en", "de"), strict=True)
        inputs = [([0, *encode(de)[:-1]], encode(TO_GERMAN + en)) for en, de in pairs]
    p, q = (
        log_softmax(np.concatenate([model.logits(*arguments) for arguments in inputs]))
        for model in (exact, published(name, precision="int8"))
    )
    assert (np.exp(p) * (p - q)).sum(axis=1).mean() < most


def assert_tokenizes_like(found, expected):
    for text in STRINGS:
        ids = expected(text).input_ids
        assert found.encode(text) == ids
        assert found.decode(ids) == expected.decode(ids, skip_special_tokens=True)


@pytest.mark.parametrize("name", [T5, FLAN, BART, GPT2, SMOL])
def test_tokenizers(name):
    assert_tokenizes_like(published(name).tokenizer, reference(name).tokenizer)


@pytest.mark.parametrize(("name", "family"), [(T5, "t5"), (BART, "bart"), (GPT2, "gpt2")])
def test_older_tokenizer_files(name, family, tmp_path):
    without = shutil.ignore_patterns("tokenizer.json", "*.safetensors")
    folder = shutil.copytree(locate(name, None), tmp_path / "model", ignore=without)
    assert_tokenizes_like(Tokenizer(folder, family), reference(name).tokenizer)


def test_a_sentencepiece_continuation_keeps_its_first_space(tmp_path):
    pieces = [
        "<unk>",
        "<s>",
        "</s>",
        "▁",
        "a",
        "b",
        "▁a",
        "▁b",
        *(f"<0x{i:02X}>" for i in range(256)),
    ]
    vocabulary = {piece: i for i, piece in enumerate(pieces)}
    expected = transformers.LlamaTokenizer(vocabulary, [("▁", "a"), ("▁", "b")])
    expected.save_pretrained(tmp_path)
    tokenizer = Tokenizer(tmp_path, "llama")
    assert_tokenizes_like(tokenizer, expected)
    for prompt in "a", "a🦊", "🦊京":
        assert tokenizer.decode([7, 6], after=tokenizer.encode(prompt)) == " b a"
