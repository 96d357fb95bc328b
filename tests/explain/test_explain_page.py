"""The page's numbers and controls, in a browser."""

import random

import numpy as np
import pytest
from checkpoints import text_of, tiny

import shiftright
from shiftright import masks, sampling
from shiftright.explain.output import histogram

pytestmark = pytest.mark.slow

PROMPT = "The cat sat on the"


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def number(text):
    return float(text.replace("−", "-").replace("∞", "inf"))


def assert_shows(page, logits, temperature, *filters):
    """Each column of the table is `sampling.probabilities` with one more filter."""
    rows = page.eval_on_selector_all(
        "#stages tbody tr",
        """rows => rows.map(row => [row.dataset.id,
            [...row.querySelectorAll('[data-p]')].map(td => [+td.dataset.p, td.textContent])])""",
    )
    ids = [int(token) for token, _ in rows[:-1]]
    for column in range(len(filters) + 1):
        expected = sampling.probabilities(logits, temperature, *filters[:column])
        wanted = [*expected[ids], np.delete(expected, ids).sum()]
        shares, labels = zip(*(cells[column] for _, cells in rows), strict=True)
        assert shares == pytest.approx(wanted, abs=1e-4)
        assert sum(shares) == pytest.approx(1)
        read = [0 if label in ("cut", "<0.001") else float(label) for label in labels]
        assert read == pytest.approx(wanted, abs=6e-4)
    kept = int(page.get_attribute("#kept", "data-count"))
    if temperature >= 0.2:  # below that, float64 rounds the tail to nothing
        assert kept == pytest.approx(np.count_nonzero(expected), rel=0.002)


def test_sliders_agree_with_sampling_probabilities(open_page, gpt2, sampled):
    page = open_page(sampled.html())
    logits = gpt2.logits(gpt2.tokenizer.encode(PROMPT) + sampled.token_ids[:-1])[-8:]
    assert_shows(page, logits[0], 0.8, 40, 0.85)

    stream = random.Random(0)
    settings = [(0, 0, 1), (0.01, 3, 0.5), (3, 0, 1), (3, 0, 0.99), (1, 0, 0.9), (1, 100, 0.01)]
    settings += [
        (stream.randint(20, 300) / 100, stream.choice([0, 0, 7, 60]), stream.randint(1, 100) / 100)
        for _ in range(10)
    ]
    for setting in settings:
        step = stream.randrange(8)
        page.fill("#step", str(step + 1))
        for name, value in zip(["temperature", "topK", "topP"], setting, strict=True):
            page.fill(f"#{name}", f"{value:g}")
        assert_shows(page, logits[step], *setting)
    page.click("#reset")
    assert_shows(page, logits[step], 0.8, 40, 0.85)


def test_the_rarer_filters_get_sliders_when_the_run_uses_them(open_page, gpt2, sampled):
    assert not open_page(sampled.html()).is_visible("#minP")
    filters = {"min_p": 0.05, "typical_p": 0.3, "epsilon_cutoff": 0.06}
    trace = gpt2.explain(PROMPT, **filters, seed=1, max_new_tokens=4, layers=[])
    page = open_page(trace.html())
    logits = gpt2.logits(gpt2.tokenizer.encode(PROMPT) + trace.token_ids[:-1])[-4:]
    for step, (min_p, typical_p) in enumerate([(0.05, 0.3), (0.3, 1), (0.02, 0.8), (0.01, 0.1)]):
        for name, value in ("step", step + 1), ("minP", min_p), ("typicalP", typical_p):
            page.fill(f"#{name}", f"{value:g}")
        assert_shows(page, logits[step], 1, 0, 1, min_p, typical_p, 0.06)


@pytest.mark.parametrize(
    ("logits", "top_k", "top_p"),
    [
        (np.log([0.4, 0.3, 0.15, 0.08, 0.07]), 0, 0.85),  # the sum falls just short of p
        ([3.0, 2.0, 2.0, 2.0, 1.0], 2, 1),  # top-k keeps ties
        ([2.0, 2.0, 2.0, 2.0], 0, 0.5),  # top-p does not
        ([1.0, 0.0], 50, 0.99),
    ],
)
def test_the_pages_sampling_at_the_edges(open_page, logits, top_k, top_p):
    shares = open_page(tiny("gpt2").explain("w5", max_new_tokens=1).html()).evaluate(
        "([histogram, settings]) => samplingStages(histogram, settings).afterTopP.shares",
        [
            histogram(np.array(logits), [])._asdict(),
            {"temperature": 1, "topK": top_k, "topP": top_p},
        ],
    )
    assert shares == pytest.approx(sampling.probabilities(logits, 1, top_k, top_p), abs=1e-6)


def test_the_cut_falls_after_the_last_kept_bar(open_page, sampled):
    page = open_page(sampled.html())
    page.fill("#topK", "3")
    page.fill("#topP", "1")
    bars = [float(bar.get_attribute("x")) for bar in page.locator("#nucleus rect").all()]
    assert bars[2] < float(page.get_attribute("#cut", "x1")) < bars[3]
    assert page.locator("#nucleus rect:not(.cut)").count() == 3


def test_tokens_and_masks_follow_the_step(open_page, translated):
    page = open_page(translated.html())
    page.fill("#step", "3")
    labels = translated.token_ids
    rows = [texts(page, f"#shift tr:nth-child({row}) small") for row in (2, 3)]
    assert [list(map(int, row)) for row in rows] == [masks.shift_right(labels, 0, 0), labels]
    assert texts(page, "#shift .now .token") == ["·Haus", "·ist"]
    causal = list(map(number, texts(page, "#causal td[class]")))
    assert causal == masks.causal(len(labels)).ravel().tolist()
    padding = list(map(number, texts(page, "#padding td[class]")))
    assert padding == masks.padding([[1] * 6, [1, 1, 1, 0, 0, 0]], pad_id=0).ravel().tolist()
    assert texts(page, "#stack-in code, #stack-out code") == ["[3, 512]", "[3, 32128]"]
    picks = [layer.picks[2].token.text for layer in translated.layers]
    assert texts(page, "#layer-list .token") == picks


def test_everything_works_from_the_keyboard(open_page, translated):
    page = open_page(translated.html())

    def tab_to(selector, key="Tab"):
        for _ in range(40):
            page.keyboard.press(key)
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}")

    def press(key, times):
        for _ in range(times):
            page.keyboard.press(key)

    tab_to("#step")
    press("ArrowRight", 3)
    assert page.text_content("#step-label").startswith("Step 4 of 6")
    tab_to("[name=layer]")
    press("ArrowUp", 2)
    tab_to("[name=head]")
    press("ArrowRight", 6)  # the first is the mean
    layer = translated.layers[3]
    for name, weights in ("cross", layer.cross_attention[5]), ("self", layer.self_attention[5]):
        if name == "self":
            tab_to("[name=kind]", "Shift+Tab")
            press("ArrowRight", 1)
        tab_to("#map .plot")
        press("ArrowLeft", 12)
        if name == "cross":  # the row then stays
            press("ArrowDown", 1)
        for column in range(5):
            shown = float(page.text_content("#map .readout b"))
            assert shown == pytest.approx(weights[4, column], abs=6e-4)
            press("ArrowRight", 1)
    assert page.text_content("#map .readout b") == "masked"
    tab_to("#topK")
    press("ArrowRight", 2)
    assert page.text_content("#kept") == "2 tokens"


def test_beams_forcing_and_comparisons_show_their_numbers(open_page, translated):
    page = open_page(translated.html())
    assert "".join(texts(page, "#tree .node.winner .token")) == "·Das·Haus·ist·wunderbar.</s>"
    scores = list(map(number, texts(page, "#tree .node small")))
    assert scores == pytest.approx([node.score for node in translated.tree], abs=0.006)
    assert all(page.locator(f"#tree .node.{kind}").count() for kind in ("kept", "pruned"))
    best = number(page.text_content("#finished .chosen td:last-child"))
    assert best == pytest.approx(translated.result.score, abs=6e-4)
    losses = list(map(number, texts(page, "#forced .loss")))
    assert losses == pytest.approx([step.loss for step in translated.forced], abs=6e-4)
    assert texts(page, "#forced .missed .token") == ["·ist", "·herrlich", "·wunderbar"]
    assert texts(page, ".said") == [one.result.text for one in translated.comparisons]


def test_a_merged_beam_points_to_the_one_that_it_follows(open_page):
    t5 = shiftright.load("google-t5/t5-small", precision="int8", threads=1)
    text = "The council has hired two boats to carry food to the island."
    trace = t5.explain(text, "en", "de", layers=[])
    assert trace.text == t5.translate(text, "en", "de")
    merged = [node for node in trace.tree if node.follows is not None]
    assert merged
    for node in merged:
        leader = trace.tree[node.follows]
        assert (leader.step, leader.follows, node.winner) == (node.step, None, False)
        assert leader.score >= node.score
    page = open_page(trace.html())
    assert page.locator("#tree .node.merged").count() == len(merged)
    assert page.locator("#tree path.merge").count() == len(merged)
    assert "merged" in page.text_content("#tree-legend")


def test_markup_in_any_text_stays_text(open_page, gpt2):
    text = "</script><img src=x onerror=alert(1)><!--<script> $data ${x} &lt; \"'\u2028"
    trace = gpt2.explain(
        text, target_text=text, num_beams=2, compare=True, max_new_tokens=2, layers=[0]
    )
    for html in trace.html(), trace._repr_html_():
        frame = open_page(html).frames[-1]
        assert frame.text_content("#input") == text
        assert frame.locator("img").count() == 0
        assert frame.locator("script").count() == 2
        frame.fill("#step", "2")
        assert frame.text_content("#step-label").startswith("Step 2")


def test_chinese_and_its_bytes_are_readable(open_page, gpt2):
    page = open_page(gpt2.explain("猫坐在", max_new_tokens=3).html())
    assert page.text_content("#input") == "猫坐在"
    assert texts(page, "#shift tr:nth-child(2) .token")[:3] == ["\\xe7", "\\x8c", "\\xab"]
    assert texts(page, "#map .rows .token:first-child")[:3] == ["猫 1/3", "猫 2/3", "猫 3/3"]


def test_a_phone_needs_no_sideways_scrolling(open_page, translated, sampled):
    for trace in translated, sampled:
        page = open_page(trace.html(), width=360)
        assert page.eval_on_selector("html", "root => root.scrollWidth - root.clientWidth") == 0


@pytest.mark.parametrize(
    "options",
    [
        {"max_new_tokens": 1},
        {"layers": []},
        {"layers": [1], "heads": [2]},
        {"num_beams": 3, "do_sample": True},
        {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1.0},
        {"force_words": ["w20 w21 w22 w23 w24"]},
        {"target_prefix": "w9", "return_alternatives": True, "num_return_sequences": 2},
        {"num_beams": 2, "forced_bos_token_id": 9, "suppress_tokens": list(range(6, 53))},
    ],
    ids=lambda options: "+".join(options),
)
def test_unusual_traces_show_every_step(open_page, options):
    trace = tiny("bart").explain(text_of([5, 6]), **{"max_new_tokens": 4, "seed": 0, **options})
    page = open_page(trace.html())
    for place, step in enumerate(trace.steps, 1):
        page.fill("#step", str(place))
        assert page.text_content("#chosen .token") == step.token.text
        assert not any(word in page.inner_text("main") for word in ("NaN", "undefined", "null"))
