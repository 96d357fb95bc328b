"""Faults that users of other engines report."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from published import ARTICLE, BART, GPT2, T5, published

from shiftright import ShiftrightError, sampling

pytestmark = pytest.mark.slow


def test_the_length_penalty_counts_generated_tokens_only():
    options = {"num_beams": 3, "length_penalty": 2, "max_new_tokens": 12}
    alone = published(GPT2).generate("The ferry left", **options)
    assert published(GPT2).generate(["The ferry left", " word" * 150], **options)[0] == alone
    assert alone.score == pytest.approx(sum(alone.logprobs) / 12**2, rel=1e-5)


@pytest.mark.parametrize(
    ("precision", "options", "merges"),
    [
        ("int8", {}, True),
        ("float32", {}, False),
        ("int8", {"no_repeat_ngram_size": 3}, False),
        ("int8", {"repetition_penalty": 1.2}, False),
    ],
)
def test_beams_merge_by_default_only_in_a_plain_int8_search(precision, options, merges):
    model = published(T5, precision=precision)

    def rows(**own):
        usage = model._resources.scheduler.usage
        model.generate(ARTICLE[:150], source="en", target="de", num_beams=4, **options, **own)
        return model._resources.scheduler.usage.decoded_rows - usage.decoded_rows

    assert rows(merge_beams=True) < rows(merge_beams=False)
    assert rows() == rows(merge_beams=merges)


@pytest.mark.parametrize("temperature", [0, 1e-6, 1e-40])
def test_tiny_temperatures_are_greedy(temperature):
    greedy = published(GPT2).generate("The ferry left", max_new_tokens=8)
    assert (
        published(GPT2).generate("The ferry left", max_new_tokens=8, temperature=temperature)
        == greedy
    )


def test_a_seed_fixes_the_tokens():
    def run(prompt, seed=11):
        return published(GPT2).generate(prompt, top_p=0.95, seed=seed, max_new_tokens=12)

    first = run("Once")
    with ThreadPoolExecutor(1) as pool:
        assert (
            run("Once")
            == run(["A", "B c", "Once"])[2]
            == pool.submit(run, "Once").result()
            == first
        )
    assert run("Once", 12).token_ids != first.token_ids


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_the_engine_draws_the_token_that_sample_draws(precision):
    model = published(GPT2, precision=precision)
    logits = model.logits(ids := model.tokenizer.encode("My"))[-1]
    for seed in range(10):
        options = {"temperature": 0.8, "top_p": 0.9, "seed": seed}
        drawn = model.generate("My", max_new_tokens=1, **options)
        assert drawn.token_ids == [sampling.sample(logits, prompt=ids, **options)]


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("beams", [1, 4])
def test_no_generated_token_completes_a_repeat(size, beams):
    model, text = published(GPT2), "up down up down up down"
    prompt = model.tokenizer.encode(text)
    result = model.generate(text, no_repeat_ngram_size=size, num_beams=beams, max_new_tokens=12)
    tokens = prompt + result.token_ids
    ngrams = [tokens[end - size : end] for end in range(size, len(tokens) + 1)]
    for index in range(len(prompt) - size + 1, len(ngrams)):
        assert ngrams[index] not in ngrams[:index]


def test_prompts_of_different_lengths_each_get_their_own_tokens():
    prompts = [" day" * length for length in (1, 9, 120)]
    together = published(GPT2).generate(prompts, max_new_tokens=10)
    assert together == [published(GPT2).generate(prompt, max_new_tokens=10) for prompt in prompts]
    assert [len(result.token_ids) for result in together] == [10, 10, 10]


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_translation_is_the_same_in_any_batch(precision):
    model, found = published(T5, precision=precision), set()
    for size in 1, 2, 17, 64:
        batch = [
            "It costs $7.45.",
            *(" ".join(ARTICLE.split()[n : n + n % 9]) for n in range(1, size)),
        ]
        random.Random(size).shuffle(batch)
        found.add(model.translate(batch, "en", "de")[batch.index("It costs $7.45.")])
    assert len(found) == 1


def test_an_input_that_is_too_long_is_named():
    with pytest.raises(ShiftrightError, match=r"Input 2 of 3 has 1500 tokens.* 1024"):
        published(BART).generate(["Short.", " word" * 1498, "Short."])
    with pytest.raises(ShiftrightError, match=r"1030 tokens.* 1024"):
        published(GPT2).generate(" word" * 1030)


def test_a_token_that_the_model_lacks_is_named():
    with pytest.raises(ShiftrightError, match="<mask>"):
        published(BART).generate("A <mask>.")


def test_every_sentence_of_a_line_is_translated():
    line = " ".join(f"This is house number {n}." for n in range(1, 61))
    numbers = [word.rstrip(".") for word in published(T5).translate(line, "en", "de").split()]
    assert [word for word in numbers if word.isdigit()] == list(map(str, range(1, 61)))


def test_no_word_loses_a_letter_to_the_unknown_token():
    words = " ".join(published(T5).translate(["Changes were saved.", "Open the file."], "en", "de"))
    assert not {"nderungen", "ffnen"} & set(words.split())


def test_a_language_that_the_model_lacks():
    with pytest.raises(ShiftrightError, match=r"from en to zh.*en to de, en to fr, en to ro"):
        published(T5).translate("Hello", "en", "zh")
