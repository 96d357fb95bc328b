"""What a trace records, against the untraced call and against transformers."""

import json
import threading
from contextlib import contextmanager
from dataclasses import asdict
from math import exp

import numpy as np
import pytest
import torch
from checkpoints import CONFIGS, FAMILIES, LONG_AFTER, VOCABULARY, text_of, tiny, tiny_folder
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, with_layout
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from shiftright import ShiftrightError, sampling
from shiftright.backends.cpu.backend import taps_of
from shiftright.explain import limits

TEXT = text_of([5, 9, 17, 33, 8])
TEXTS = st.lists(st.integers(4, VOCABULARY - 1), min_size=1, max_size=12).map(text_of)
METHODS = [
    {},
    {"num_beams": 3},
    {"num_beams": 4, "num_return_sequences": 2, "length_penalty": 0.5},
    {"num_beams": 3, "do_sample": True, "top_k": 8},
    {"top_p": 0.8, "temperature": 1.3},
    {"top_k": 5, "num_return_sequences": 3},
    {"min_p": 0.2, "typical_p": 0.6},
    {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 0.7, "num_return_sequences": 3},
    {"num_beams": 3, "force_words": ["w20 w21", "w30"]},
    {"return_alternatives": True, "num_return_sequences": 3},
    {"return_alternatives": True, "num_return_sequences": 2, "num_beams": 2},
]
RULES = [
    {},
    {"repetition_penalty": 1.7, "no_repeat_ngram_size": 2},
    {"eos_token_id": list(range(1, 12)), "min_new_tokens": 2},
    {"forced_bos_token_id": 7, "forced_eos_token_id": 1},
    {"presence_penalty": 1.0, "frequency_penalty": 0.5, "logit_bias": {9: 2.0}, "top_logprobs": 2},
    {"logits_callback": lambda ids, scores: scores + np.sin(np.arange(VOCABULARY) * len(ids))},
    {"target_prefix": "w11 w12", "bad_words": ["w13"], "stop": ["w4"]},
]


def ids(tokens):
    return [token.id for token in tokens]


def reference_pass(name, trace):
    kind = AutoModelForSeq2SeqLM if trace.source else AutoModelForCausalLM
    reference = kind.from_pretrained(tiny_folder(name), attn_implementation="eager")
    tokens = torch.tensor([ids(trace.prompt) + trace.token_ids[:-1]])
    inputs = {"input_ids": tokens}
    if trace.source:
        inputs = {"input_ids": torch.tensor([ids(trace.source)]), "decoder_input_ids": tokens}
    with torch.no_grad():
        return reference, reference(**inputs, output_attentions=True, output_hidden_states=True)


def path_to(tree, node):
    return [*([] if node.parent is None else path_to(tree, tree[node.parent])), node.token.id]


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=15)
@given(st.sampled_from(FAMILIES), TEXTS, st.sampled_from(RULES), st.integers(0, 99))
def test_tracing_changes_no_result(method, name, text, rules, seed):
    options = {**method, **rules, "seed": seed, "max_new_tokens": 7}
    trace, result = tiny(name).explain(text, **options), tiny(name).generate(text, **options)
    assert trace.result == result
    assert [step.token.id for step in trace.steps] == result.token_ids
    assert [step.logprob for step in trace.steps] == pytest.approx(result.logprobs, abs=1e-4)
    for step in trace.steps:
        shown = sum(one.probability for one in step.candidates)
        assert shown + step.other_probability == pytest.approx(1)
        if step.method == "greedy":
            assert step.candidates[0].token == step.token
        if step.method != "forced":
            assert next(one.rank for one in step.candidates if one.token == step.token) is not None
    assert bool(trace.tree) == ("num_beams" in method or "return_alternatives" in method)
    if trace.tree:
        assert [node.token.id for node in trace.tree if node.winner] == result.token_ids
    assert json.dumps(trace.to_dict(), allow_nan=False)


@pytest.mark.parametrize("rules", RULES)
def test_the_shown_scores_allow_the_drawn_token(rules):
    filters = {"temperature": 1.5, "min_p": 0.05, "typical_p": 0.8}
    trace = tiny("gpt2").explain(TEXT, **filters, **rules, seed=5, max_new_tokens=7)
    for step, histogram in zip(trace.steps, trace.histograms, strict=True):
        if step.method == "draw":
            chances = sampling.probabilities(histogram.scores, **filters)
            assert chances[next(c.rank for c in step.candidates if c.token == step.token)] > 0
            assert 0 <= step.uniform < 1


@given(
    TEXTS,
    st.sampled_from([{}, {"top_k": 6}, {"top_p": 0.7}, {"min_p": 0.2}, {"typical_p": 0.6}]),
    st.sampled_from(RULES),
    st.integers(0, 99),
)
def test_the_random_number_falls_in_the_drawn_tokens_interval(text, filters, rules, seed):
    options = {**filters, **rules, "temperature": 1.2, "seed": seed, "max_new_tokens": 6}
    for step in tiny("gpt2").explain(text, layers=[], **options).steps:
        if step.method == "draw":
            drawable = [one for one in step.candidates if one.interval]
            hit = [
                one.token for one in drawable if one.interval[0] <= step.uniform < one.interval[1]
            ]
            assert hit == [step.token]


@pytest.mark.parametrize("beams", [1, 3])
def test_a_callback_runs_as_often_as_without_a_trace_and_its_changes_show(beams):
    def counting(calls):
        def callback(ids, scores):
            calls.append(ids)
            scores[10 + len(calls) % 7] += 50
            return scores

        return callback

    traced, plain, options = [], [], {"num_beams": beams, "max_new_tokens": 5}
    trace = tiny("gpt2").explain(TEXT, logits_callback=counting(traced), **options)
    assert trace.result == tiny("gpt2").generate(TEXT, logits_callback=counting(plain), **options)
    assert traced == plain
    for step in trace.steps:
        best = step.candidates[0]
        assert (best.token, best.score - best.logit) == (step.token, pytest.approx(50, abs=1e-3))


def test_the_tree_of_beam_groups_holds_their_penalty():
    options = {"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 0.01}
    tree = tiny("gpt2").explain(TEXT, **options, max_new_tokens=3).tree
    first, second = (node for node in tree if (node.step, node.status) == (0, "kept"))
    assert (first.token, first.group, second.group) == (second.token, 0, 1)
    assert first.score - second.score == pytest.approx(0.01, abs=1e-5)


def test_int8_is_traced_as_it_decodes():
    model = tiny("t5", "int8")
    trace = model.explain(TEXT, max_new_tokens=6)
    assert trace.result == model.generate(TEXT, max_new_tokens=6)
    assert ids(pick.token for pick in trace.layers[-1].picks) == trace.token_ids


def test_a_draw_without_a_seed_states_one_that_repeats_it():
    trace = tiny("gpt2").explain(TEXT, temperature=2.0, max_new_tokens=9)
    seed = trace.to_dict()["seed"]
    assert tiny("gpt2").generate(TEXT, temperature=2.0, max_new_tokens=9, seed=seed) == trace.result


@pytest.mark.parametrize("length", [LONG_AFTER - 5, LONG_AFTER, LONG_AFTER + 1])
def test_steps_under_long_rope_show_what_the_search_saw(length):
    text = text_of(range(4, 4 + length))
    trace = tiny("phi3-long").explain(text, min_new_tokens=9, max_new_tokens=9)
    found = [step.logprob for step in trace.steps]
    assert found == pytest.approx(trace.result.logprobs, abs=1e-4)


@pytest.mark.parametrize("name", CONFIGS)
def test_attention_weights_equal_transformers(name):
    trace = tiny(name).explain(TEXT, min_new_tokens=24, max_new_tokens=25, num_beams=2)
    _, output = reference_pass(name, trace)
    own = output.decoder_attentions if trace.source else output.attentions
    for layer, expected in zip(trace.layers, own, strict=True):
        np.testing.assert_allclose(layer.self_attention, expected[0], atol=1e-4)
        if trace.source:
            cross = output.cross_attentions[layer.index][0]
            np.testing.assert_allclose(layer.cross_attention, cross, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "final_norm"), [("gpt2", "transformer.ln_f"), ("llama", "model.norm"), ("bart", "")]
)
def test_each_layers_pick_is_the_head_on_transformers_hidden_state(name, final_norm):
    trace = tiny(name).explain(TEXT, min_new_tokens=5, max_new_tokens=6)
    reference, output = reference_pass(name, trace)
    _, *states = output.decoder_hidden_states if trace.source else output.hidden_states
    for layer, state in zip(trace.layers, states, strict=True):
        if final_norm and state is not states[-1]:  # the last one comes normed
            state = reference.get_submodule(final_norm)(state)
        logits = reference.lm_head(state) + getattr(reference, "final_logits_bias", 0)
        best = logits[0, -6:].softmax(-1).max(-1)
        assert ids(pick.token for pick in layer.picks) == best.indices.tolist()
        found = [pick.probability for pick in layer.picks]
        assert found == pytest.approx(best.values.tolist(), abs=1e-4)


def test_layers_and_heads_narrow_the_trace():
    whole = tiny("llama").explain(TEXT, max_new_tokens=4)
    (layer,) = tiny("llama").explain(TEXT, max_new_tokens=4, layers=1, heads=[4, 1]).layers
    assert layer.index == 1
    np.testing.assert_allclose(layer.self_attention, whole.layers[1].self_attention[[1, 4]])


@settings(max_examples=10)
@given(TEXTS, st.integers(2, 5))
def test_the_tree_holds_the_search(text, width):
    model = tiny("gpt2")
    options = {"num_beams": width, "max_new_tokens": 5, "eos_token_id": list(range(1, 9))}
    trace = model.explain(text, **options)
    tree, prompt = trace.tree, ids(trace.prompt)
    for node in tree:
        path = path_to(tree, node)
        logits = torch.tensor(model.logits(prompt + path[:-1])[-len(path) :])
        total = logits.log_softmax(-1)[range(len(path)), path].sum()
        assert node.score == pytest.approx(float(total), abs=1e-3)
        assert node.parent is None or tree[node.parent].status == "kept"
    for step in range(tree[-1].step):
        kept = [node.score for node in tree if (node.step, node.status) == (step, "kept")]
        pruned = [node for node in tree if (node.step, node.status) == (step, "pruned")]
        assert len(kept) == width
        assert all(node.score <= min(kept) for node in pruned if node.token.id > 8)
        assert all(bool(node.reason) == (1 <= node.token.id <= 8) for node in pruned)
        best = [node for node in tree if node.step == step][:width]
        assert all((n.reason == "outscored") == (n in best) for n in pruned if n.reason)

    every = model.generate(text, **options, num_return_sequences=width)
    finished = sorted((n for n in tree if n.status == "finished"), key=lambda n: -n.final_score)
    assert [(path_to(tree, node), node.final_score) for node in finished[:width]] == [
        (one.token_ids, one.score) for one in [every, *every.alternatives]
    ]


def test_a_banned_favourite_stays_in_view():
    (favourite,) = tiny("gpt2").generate(TEXT, max_new_tokens=1).token_ids
    trace = tiny("gpt2").explain(TEXT, max_new_tokens=1, suppress_tokens=[favourite])
    last = trace.steps[0].candidates[-1]
    assert (last.token.id, last.score, last.rank) == (favourite, None, None)
    assert "(banned)" in str(trace)


@pytest.mark.parametrize("name", FAMILIES)
def test_teacher_forcing_agrees_with_score(name):
    model, target = tiny(name), text_of([12, 40, 7])
    trace, score = (
        model.explain(TEXT, target_text=target, max_new_tokens=2),
        model.score(TEXT, target),
    )
    assert ids(step.label for step in trace.forced) == score.token_ids
    assert ids(step.read for step in trace.forced) == [trace.prompt[-1].id, *score.token_ids[:-1]]
    assert [-step.loss for step in trace.forced] == pytest.approx(score.logprobs, abs=1e-5)
    assert trace.forced[0].probability == pytest.approx(exp(score.logprobs[0]), rel=1e-4)
    assert trace.forced[0].prediction == trace.steps[0].token


def test_each_comparison_is_the_call_that_it_names():
    model = tiny("llama")
    trace = model.explain(TEXT, compare=True, top_k=7, seed=4, max_new_tokens=6)
    calls = {
        "greedy": {},
        "beam": {"num_beams": 4},
        "top-k": {"top_k": 7},
        "top-p": {"top_p": 0.9},
    }
    assert {one.name: one.result for one in trace.comparisons} == {
        name: model.generate(TEXT, seed=4, max_new_tokens=6, **own) for name, own in calls.items()
    }


def test_traces_and_plain_calls_share_a_model_between_threads():
    model = tiny("bart")
    calls = [
        lambda: model.explain(TEXT, num_beams=3, max_new_tokens=9).html(),
        lambda: model.explain(text_of([4, 6]), max_new_tokens=5).html(),
        lambda: asdict(model.generate(TEXT, min_new_tokens=60, max_new_tokens=60)),
    ]
    expected, found = [call() for call in calls], [[] for _ in calls]
    threads = [
        threading.Thread(target=lambda call=call, out=out: out.extend(call() for _ in range(8)))
        for call, out in zip(calls, found, strict=True)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == [[one] * 8 for one in expected]


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        (TEXT, {"min_new_tokens": 600}, "--max-new-tokens"),
        (TEXT, {"min_new_tokens": 200, "num_beams": 40}, "--num-beams"),
        (TEXT, {"target_text": "w5 " * 300}, "target has 300 tokens"),
        (TEXT, {"target_text": ""}, "empty"),
        (TEXT, {"layers": [2]}, "layers must be whole numbers from 0 to 1"),
        (TEXT, {"heads": "0"}, "heads must be whole numbers"),
        (TEXT, {"heads": []}, "heads is empty"),
        (TEXT, {"num_beam": 2}, "Did you mean num_beams"),
        ([TEXT], {}, "must be a string"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_refusals_name_the_way_out(text, options, advice):
    with pytest.raises(ShiftrightError, match=advice):
        tiny("gpt2").explain(text, **options)
    assert tiny("gpt2").explain(TEXT, max_new_tokens=2).steps  # and the model still works


def test_too_much_attention_is_narrowed_unless_the_caller_named_it():
    text = "w5 " * 1100
    with pytest.raises(ShiftrightError, match="--layers"):
        tiny("llama").explain(text, max_new_tokens=2, layers=[0, 1])
    assert [layer.index for layer in tiny("llama").explain(text, max_new_tokens=2).layers] == [1]
    assert tiny("llama").explain(text, max_new_tokens=2, layers=[0], heads=[0]).layers
    with pytest.raises(ShiftrightError, match="Shorten"):
        tiny("t5").explain("w5 " * limits.MAX_INPUT_TOKENS)


@given(st.integers(1, 80), st.integers(1, 64), st.integers(1, 2304 * 2305 // 2))
def test_a_trace_keeps_as_many_layers_as_fit(layers, heads, weights):
    kept = limits.Selection.of(None, None, layers, heads).fitted(weights)
    assert len(kept.layers) * len(kept.heads) * weights <= limits.MAX_ATTENTION_WEIGHTS
    assert kept.layers == sorted(set(kept.layers))
    assert kept.layers[-1] == layers - 1
    one_more = (len(kept.layers) + 1) * heads * weights
    assert len(kept.layers) == layers or one_more > limits.MAX_ATTENTION_WEIGHTS


@pytest.mark.parametrize(
    "options", [{"min_new_tokens": 300}, {"min_length": 300}, {"min_length": 200, "num_beams": 40}]
)
def test_a_trace_that_cannot_fit_is_refused_before_any_step(options):
    steps = tiny("gpt2").usage.steps
    with pytest.raises(ShiftrightError, match="a trace holds"):
        tiny("gpt2").explain(TEXT, **options)
    assert tiny("gpt2").usage.steps == steps


@pytest.mark.parametrize("method", METHODS[:5])
def test_a_long_output_is_decoded_in_full_and_its_first_steps_are_kept(method, monkeypatch):
    never_ends = {"suppress_tokens": [1, 2], "logits_callback": lambda _, scores: scores * 1.1}
    options = {**method, **never_ends, "max_new_tokens": 9, "seed": 1}
    whole = tiny("gpt2").explain(TEXT, **options)
    monkeypatch.setattr(limits, "MAX_STEPS", 4)
    trace = tiny("gpt2").explain(TEXT, **options)
    assert (trace.result, trace.steps) == (whole.result, whole.steps[:4])
    assert trace.tree == [node for node in whole.tree if node.step < 4]
    assert "(and 5 more steps)" in str(trace)


def test_a_chat_is_traced_with_its_history():
    model, options = with_layout("llama3"), {"max_new_tokens": 5, "temperature": 1.0, "seed": 2}
    messages = [
        {"role": "user", "content": "the ferry"},
        {"role": "assistant", "content": "left"},
        {"role": "user", "content": "die Fähre"},
    ]
    trace = model.explain(messages, **options)
    assert trace.result == model.chat(messages, **options)
    assert ids(trace.prompt).count(trace.prompt[0].id) == 1  # no second start token


def test_ordinary_results_carry_the_alignments_that_a_trace_shows():
    model, texts = tiny("bart"), [TEXT, text_of([7, 12])]
    options = {"num_beams": 2, "num_return_sequences": 2, "min_new_tokens": 3, "max_new_tokens": 5}
    for text, result in zip(texts, model.generate(texts, alignments=True, **options), strict=True):
        trace = model.explain(text, **options)
        assert (result.token_ids, result.alignments) == (trace.token_ids, trace.alignments)
        for one in result, *result.alternatives:
            assert [link.target for link in one.alignments] == one.text.split() != []
    assert model.generate(TEXT, **options).alignments == []
    with pytest.raises(ShiftrightError, match="Use an encoder-decoder"):
        tiny("gpt2").generate(TEXT, alignments=True)


def test_a_replay_pauses_for_one_layer_at_a_time_and_others_may_come_between():
    model, pauses = tiny("bart"), []
    taps, spec = taps_of(model._backend), model.spec

    @contextmanager
    def paused():
        pauses.append(model.explain(text_of([4, 6, 7]), max_new_tokens=3))
        yield

    (alone,) = taps.layers([5, 9, 17], [2, 8, 11], [1])
    (interrupted,) = taps.layers([5, 9, 17], [2, 8, 11], [1], paused)
    np.testing.assert_array_equal(interrupted.output, alone.output)
    assert len(pauses) > spec.encoder.layers + spec.decoder.layers


def test_a_back_end_without_taps_is_refused():
    with pytest.raises(ShiftrightError, match="--device cpu"):
        taps_of(object())


def test_saving_replaces_a_file_only_with_a_whole_page(tmp_path):
    trace = tiny("t5").explain(TEXT, max_new_tokens=2)
    trace.save(tmp_path / "trace.html")
    assert (tmp_path / "trace.html").read_text("utf-8") == trace.html()
    for wrong in tmp_path, tmp_path / "missing" / "trace.html":
        with pytest.raises(ShiftrightError, match="Cannot write"):
            trace.save(wrong)
    assert [path.name for path in tmp_path.iterdir()] == ["trace.html"]
    assert str(tiny_folder("t5").parent) not in trace.html()


@pytest.mark.filterwarnings("ignore::shiftright.ShiftrightWarning")
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "mt5"])  # it has no task
def test_each_familys_translation_task_is_traced_and_scored(layout):
    model, text, target = with_layout(layout), "the ferry left", "die Fähre fuhr"
    options = {"source": "en", "target": "de", "max_new_tokens": 5, "num_beams": 4}
    trace = model.explain(text, target_text=target, **options)
    assert trace.text == model.translate(text, **options)
    (shown,) = [attempt.trace for attempt in trace.sentences[0].attempts if attempt.trace]
    beams = {"num_return_sequences": 4, "stop": ["\n"] if trace.suffix else []}
    best = model.generate(shown.input, alignments=bool(trace.source), **options, **beams)
    results = [(one.token_ids, one.alignments) for one in (best, *best.alternatives)]
    assert (trace.token_ids, shown.alignments) in results
    score = model.score(text, target, "en", "de")
    assert ids(step.label for step in trace.forced) == score.token_ids
    assert [-step.loss for step in trace.forced] == pytest.approx(score.logprobs, abs=1e-4)
    data = json.loads(trace.html().split('type="application/json">')[1].split("</script>")[0])
    assert [step["label"]["id"] for step in data["forced"]] == score.token_ids


@pytest.mark.parametrize("beams", [1, 3])
def test_a_regex_shows_as_bans(beams):
    model = with_layout("qwen2")
    options = {"regex": "[a-e]{6}", "num_beams": beams, "do_sample": False}
    trace = model.explain("the ferry", **options)
    assert trace.result == model.generate("the ferry", **options)
    allowed = {one.token.text for one in trace.steps[0].candidates if one.score is not None}
    assert allowed
    assert set("".join(allowed)) <= set("abcde")
