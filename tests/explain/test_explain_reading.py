"""What a student reads off the page, and whether it stays in view, in a browser."""

import re

import pytest
from checkpoints import text_of, tiny
from sound_files import WHISPER, speech

from shiftright.explain import limits

pytestmark = pytest.mark.slow

DESKTOP, PHONE = 1280, 390


@pytest.fixture(scope="package")
def sentences(t5):
    text = "Open source software. Send <b>{name}</b> the file.\n猫坐在垫子上。"
    return t5.explain(text, "en", "de", layers=[5])


@pytest.fixture(scope="package")
def long():
    return tiny("bart").explain(text_of([5, 6, 7, 8] * 13), min_new_tokens=52, max_new_tokens=52)


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def box(page, selector):
    return page.eval_on_selector(selector, "node => node.getBoundingClientRect().toJSON()")


def test_the_padding_mask_has_the_causal_masks_positions(open_page, translated, long):
    page = open_page(translated.html())
    tokens = ["<pad>", "·Das", "·Haus", "·ist", "·wunderbar", "."]
    for step in "1", "6":
        page.fill("#step", step)
        assert texts(page, "#padding .positions [scope=col]") == list("012345")
        labels = texts(page, "#padding .labels th")
        assert labels == [*tokens, *tokens[:3], *["padding"] * 3]
        assert [cell == "−∞" for cell in texts(page, "#padding td[class]")] == [
            label == "padding" for label in labels
        ]
    assert re.search("start token, <pad>.*no padding.*visible", page.inner_text("#start-note"))

    page = open_page(long.html())
    page.fill("#step", "30")
    assert texts(page, "#padding .positions th") == texts(page, "#causal .positions th")
    assert "29" in texts(page, "#padding .positions th")


def test_a_row_says_what_it_reads_and_writes(open_page, translated):
    page = open_page(translated.html())
    page.fill("#step", "2")
    assert texts(page, "#map .corner small") == ["reads", "writes"]
    assert texts(page, "#map .rows .now .token") == ["·Das", "·Haus"]
    assert "reads ·Das and writes ·Haus looks at" in page.text_content("#map .readout")


def test_an_alignment_can_be_worked_out_from_the_maps_as_its_note_says(open_page, translated):
    page = open_page(translated.html())
    assert "mean of all 8 heads in layers 3 to 5" in page.inner_text("#aligned")
    page.fill("#step", "2")
    words = dict.fromkeys(["·The", "·house", "·is", "·wonderful", "."], 0.0)
    for layer in "345":
        page.check(f"[name=layer][value='{layer}']")
        page.focus("#map .plot")
        for _ in translated.source:
            page.keyboard.press("ArrowRight")  # to the end token
        for _ in words:
            page.keyboard.press("ArrowLeft")
            column = texts(page, "#map .readout .token")[-1]
            words[column] += float(page.text_content("#map .readout b"))
    shown = float(texts(page, "#alignments small")[1].removeprefix("↑"))
    assert shown == pytest.approx(words["·house"] / sum(words.values()), abs=0.01)


def test_the_random_number_falls_in_the_chosen_tokens_bar(open_page, sampled, translated):
    page = open_page(sampled.html())
    for place, step in enumerate(sampled.steps, 1):
        page.fill("#step", str(place))
        bar, pointer = box(page, "#draw-line .chosen"), box(page, "#draw-line .pointer")
        assert bar["left"] - 1 <= pointer["left"] + pointer["width"] / 2 <= bar["right"] + 1
        assert page.text_content("#draw-line .chosen") == step.token.text
        uniform, low, high = map(float, texts(page, "#draw-note b"))
        assert low <= uniform <= high
        final = page.get_attribute("#stages .chosen td:last-child", "data-p")
        assert high - low == pytest.approx(float(final), abs=0.002)
    assert "order of their ids" in page.inner_text("#draw-note")
    assert not open_page(translated.html()).is_visible("#draw")


def test_controls_and_data_agree_after_going_back(browser, open_page, translated):
    page = open_page(translated.html())
    page.fill("#step", "4")
    page.fill("#topK", "3")
    page.check("[name=layer][value='1']")
    page.check("[name=head][value='2']")
    if browser.browser_type.name == "firefox":
        page.reload()  # which restores controls too; Playwright loses a page that Firefox cached
    else:
        page.goto("about:blank")
        page.go_back()
    assert page.text_content("#step-label").startswith(f"Step {page.input_value('#step')} ")
    assert page.text_content("#topK-value").replace("off", "0") == page.input_value("#topK")
    layer, head = (page.input_value(f"[name={name}]:checked") for name in ("layer", "head"))
    assert re.search(rf"layer {layer}, (head )?{head}\b", page.text_content("#map .readout"))


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_a_long_sentences_map_shares_a_screen_with_its_pickers(open_page, long, width):
    page = open_page(long.html(), width, height=720)
    page.fill("#step", "45")
    page.click("#contents :text-is('Attention')")
    bar = box(page, "#stepper")
    for part in ".pickers", "#map .readout", "#map .scroll", "#map .cursor":
        assert bar["bottom"] <= box(page, part)["top"] < box(page, part)["bottom"] <= 720


def test_the_tree_says_why_an_end_was_pruned_and_why_it_goes_on(open_page, translated):
    page = open_page(translated.html())
    assert texts(page, "#tree .refused .token") == ["</s>"]
    assert texts(page, "#finished .refused th > *") == [
        "Das Haus ist herrlich.",
        "pruned: it was in place 5 of step 6, and only a step's best 4 may finish",
    ]
    note = page.inner_text("#outlast-note")
    assert re.search("ended at step 6.*on to step 8.*once 4 sequences have finished", note)
    assert ["past" in title for title in texts(page, "#tree .column")] == [False] * 6 + [True] * 2


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_top_bar_keeps_the_view_and_reaches_every_stage(open_page, translated, width):
    page = open_page(translated.html(), width)
    page.click("#contents :text-is('Output')")
    before = page.evaluate("scrollY")
    page.focus("#previous")
    stages = page.locator("#contents button")
    for _ in range(2 + stages.count()):
        page.keyboard.press("Tab")
        assert page.evaluate("scrollY") == before
        assert 0 <= box(page, ":focus")["left"] < box(page, ":focus")["right"] <= width
    assert page.text_content(":focus") == "Compare"
    assert stages.count() == page.locator("main section").count()
    for stage in stages.all():
        stage.click()
        assert box(page, "#stepper")["bottom"] <= box(page, "section:focus h2")["top"] < 900


def test_each_sentence_shows_its_attempts_and_its_own_steps(open_page, sentences):
    page = open_page(sentences.html(), PHONE)
    assert page.text_content("#output") == sentences.text
    assert texts(page, "#sentences .source") == [one.source for one in sentences.sentences]
    verdicts = texts(page, "#sentence-list > li:first-child .verdict")
    assert verdicts[0] == "Rejected, because it is still in the source language."
    assert verdicts[-1] == f"Kept, as attempt {len(verdicts)}."
    assert "cannot read its script" in page.text_content("#sentences .warning")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE

    first, second = sentences.translation.traces
    for trace, choose in [
        (second, page.locator("#sentences button").last.click),
        (first, lambda: page.select_option("#decode", label="Sentence 1")),
    ]:
        choose()
        assert texts(page, "#source .token") == [token.text for token in trace.source]
        assert page.get_attribute("#step", "max") == str(len(trace.steps))
        assert texts(page, ".attempt.shown dd")[0] == trace.input


def test_a_spoken_word_looks_at_the_moment_at_which_it_is_heard(open_page, load):
    whisper, samples = load(WHISPER), speech()
    trace = whisper.explain(samples, "en", num_beams=1)
    transcript = whisper.transcribe(samples, language="en", word_timestamps=True, num_beams=1)
    words = [word for segment in transcript.segments for word in segment.words]
    steps = [n for n, step in enumerate(trace.steps, 1) if step.token.text.startswith("·")]
    page = open_page(trace.html())
    assert len(words) > 5
    assert "alignment heads" in page.text_content("#map .readout")
    for kind in "timing", "cross":
        page.check(f"[name=kind][value={kind}]")
        for step, word in zip(steps, words, strict=True):
            page.fill("#step", str(step))
            seconds = float(texts(page, "#map .readout .token")[-1].removesuffix("s"))
            assert word.start - 0.4 <= seconds <= word.end + 0.4


def test_a_picked_cell_stays_while_the_head_or_layer_changes(open_page, translated):
    page = open_page(translated.html())
    page.locator("#map .plot").scroll_into_view_if_needed()
    cell = box(page, "#map .cursor")["width"]
    page.click("#map .plot", position={"x": 6.5 * cell, "y": 3.5 * cell})
    page.hover("#map .plot", position={"x": 5, "y": 5})  # on the way to the pickers
    for layer, head in (5, 2), (1, 2), (1, 7):
        page.check(f"[name=layer][value='{layer}']")
        page.check(f"[name=head][value='{head}']")
        assert texts(page, "#map .readout .token") == ["·ist", "·wunderbar", "·house"]
        weight = translated.layers[layer].cross_attention[head, 3, 6]
        assert float(page.text_content("#map .readout b")) == pytest.approx(weight, abs=6e-4)
    page.check("[name=kind][value=self]")
    assert texts(page, "#map .readout .token")[:2] == ["·ist", "·wunderbar"]
    page.fill("#step", "2")
    assert texts(page, "#map .readout .token")[:2] == ["·Das", "·Haus"]


def test_the_pickers_and_sliders_outlast_a_change_of_sentence(open_page, t5):
    page = open_page(t5.explain("Good morning. The house is red.", "en", "de").html())
    picked = {"kind": "self", "layer": "1", "head": "2"}
    for name, value in picked.items():
        page.check(f"[name={name}][value='{value}']")
    page.fill("#topK", "3")
    page.select_option("#decode", label="Sentence 2")
    assert "·house" in texts(page, "#source .token")
    assert {name: page.input_value(f"[name={name}]:checked") for name in picked} == picked
    assert "layer 1, head 2" in page.text_content("#map .readout")
    assert (page.input_value("#topK"), page.text_content("#kept")) == ("3", "3 tokens")


def test_no_note_depends_on_the_colour_scheme(open_page, translated):
    notes = open_page(translated.html()).text_content("main")
    assert "strongly coloured column" in notes
    assert not re.findall(r"\b(?:dark|light|bright|pale|white|black)(?:er|est)?\b", notes)


def test_a_text_without_a_decode_and_a_cut_trace_say_so(open_page, t5, monkeypatch):
    page = open_page(t5.explain("17", "en", "de").html())
    assert "the model was not run" in page.inner_text("#sentences")
    assert not page.is_visible("#stepper")

    monkeypatch.setattr(limits, "MAX_STEPS", 3)
    page = open_page(t5.explain("The house is wonderful.", "en", "de").html())
    assert page.inner_text("#more-steps").endswith(
        "6 tokens. This page holds the steps of the first 3."
    )
