"""Streams on random models, whose outputs are full of broken characters and special tokens."""

import gc
from concurrent.futures import ThreadPoolExecutor

import pytest
from checkpoints import tiny
from hypothesis import example, given, settings
from hypothesis import strategies as st
from layouts import ENGLISH, GERMAN, with_layout

from shiftright import ShiftrightError
from shiftright.generation.outputs import OutputReader
from shiftright.tokenization.detokenizer import Detokenizer, before_stop, whole_characters

KINDS = ["marian", "nllb", "mt5", "qwen2", "llama2"]
LONG = {"min_new_tokens": 150, "max_new_tokens": 150}
_PARTS = [*f"{ENGLISH} {GERMAN}".split(), *[" ", " ", "🦊", "あ", "'", ".", "n't", "</s>" * 5] * 4]
texts = st.lists(st.sampled_from(_PARTS), max_size=10).map("".join)
stops = st.lists(st.text("ien .🦊", min_size=1, max_size=3), max_size=2)


@pytest.mark.slow
@pytest.mark.parametrize("layout", KINDS)
@settings(max_examples=300)
@example("", "the</s></s></s></s></s>  the", [], 1)
@given(texts, texts, stops, st.integers(1, 3))
def test_pieces_begin_the_final_text_however_the_tokens_arrive(layout, prompt, text, stop, stride):
    tokenizer = with_layout(layout).tokenizer
    after, tokens = tokenizer.encode(prompt, False), tokenizer.encode_target(text, False)
    detokenizer, reader = Detokenizer(tokenizer, after), OutputReader(tokenizer, after, stop)
    output = sent = ""
    for end in range(1, len(tokens) + 1, stride):
        output += detokenizer.push(tokens[:end])
        sent += reader.certain(output)[1][len(sent) :]
        so_far = whole_characters(tokenizer, tokens[:end], after)
        assert before_stop(so_far, stop).startswith(sent)
        if any(one in so_far for one in stop):
            return
        assert len(so_far) - len(sent) <= (3 if stop or tokenizer.clean_ups else 0)
    assert "\ufffd" not in sent
    assert before_stop(whole_characters(tokenizer, tokens, after), stop).startswith(sent)


@pytest.mark.slow
@pytest.mark.parametrize("layout", KINDS)
@settings(max_examples=60)
@given(
    texts,
    stops,
    st.integers(1, 40),
    st.integers(0, 99),
    st.sampled_from(
        [
            {"temperature": 2, "top_k": 0, "top_p": 1},
            {"do_sample": False, "num_beams": 1},
            {"do_sample": False, "num_beams": 3},
            {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1},
            {"force_words": "die"},
        ]
    ),
)
def test_pieces_join_to_the_unstreamed_result(layout, prompt, stop, limit, seed, options):
    model, options = with_layout(layout), options | {"stop": stop, "max_new_tokens": limit}
    stream = model.stream(f"a{prompt}", seed=seed, **options)
    pieces = list(stream)
    assert stream.result == model.generate(f"a{prompt}", seed=seed, **options)
    assert "".join(pieces) == stream.result.text
    assert all(pieces)
    assert not any(one in stream.result.text for one in stop)


@pytest.mark.parametrize("beams", [1, 3])
def test_text_comes_before_the_search_ends(beams):
    lengths = []

    def watch(token_ids, scores):
        lengths.append(len(token_ids))
        return scores

    with tiny("gpt2").stream("w5", num_beams=beams, logits_callback=watch, **LONG) as stream:
        assert next(stream)
        assert max(lengths) < 75


@pytest.mark.parametrize("ending", ["close", "drop", "with"])
def test_leaving_a_stream_cancels_its_work_and_frees_its_cache(ending):
    model, steps = tiny("t5"), []
    stream = model.stream("w5", logits_callback=lambda _, s: steps.append(1) or s, **LONG)
    next(stream)
    if ending == "close":
        stream.close()
        assert (list(stream), stream.result) == ([], None)
    elif ending == "with":
        with stream:
            pass
    else:
        del stream
        gc.collect()
    count = len(steps)
    model.generate("w6", min_new_tokens=5, max_new_tokens=5)
    assert len(steps) == count
    assert model.usage.cache_bytes == 0


def test_streams_can_be_read_in_turn_or_from_threads():
    model, prompts = tiny("llama"), ["w5", "w6 w7", "w8"]
    expected = [result.text for result in model.generate(prompts, **LONG)]
    streams = [model.stream(prompt, **LONG) for prompt in prompts]
    firsts = list(map(next, streams))
    with ThreadPoolExecutor(3) as pool:
        rests = list(pool.map("".join, streams))
    assert list(map(str.__add__, firsts, rests)) == expected


def test_bad_requests_fail_before_the_first_piece():
    with pytest.raises(ShiftrightError, match="one text"):
        tiny("gpt2").stream("w5", num_beams=2, num_return_sequences=2)
    with pytest.raises(ShiftrightError, match="limit is 700"):
        tiny("gpt2").stream("w5 " * 701)
    with pytest.raises(ShiftrightError, match="Messages must be"):
        with_layout("qwen2").stream(["a", "b"])


def test_a_special_token_can_be_a_stop():
    model = with_layout("qwen2")
    (token,) = model.tokenizer.encode("<|im_start|>")
    result = model.generate("a", stop="<|im_start|>", logit_bias={token: 99}, max_new_tokens=5)
    assert (result.token_ids, result.finish_reason) == ([token], "stop")
