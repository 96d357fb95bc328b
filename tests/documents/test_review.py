"""The review list and its counts."""

import csv
import json
import tracemalloc
from html.parser import HTMLParser

import pytest
from fake_translation import fake_translator
from hypothesis import given
from hypothesis import strategies as st
from permissions import is_private

from shiftright import ShiftrightError
from shiftright.documents import translate_text
from shiftright.documents.review import sentences as review_module
from shiftright.documents.review.sentences import Review
from shiftright.translation.records import Place, SentenceRecord

COLUMNS = ["file", "line", "source", "translation", "confidence", "warnings", "alternatives"]


def record(source, translation, confidence=0.99, **keywords):
    return SentenceRecord(Place("a.txt", 1), source, translation, confidence, **keywords)


def review_of(records, **keywords):
    review = Review(**keywords)
    for one in records:
        review.add(one)
    return review


def test_rows_come_least_confident_first_with_their_places():
    beams = {"Sure.": ("Klar.", -0.01), "Hm.": ("Tja.", -0.5), "Fine.": ("Gut.", -0.05)}
    review = Review()
    translator = fake_translator(beams.get).remembering({"Old.": "Alt."}).recording_to(review.add)
    translate_text(translator, "Old. Sure.\nHm.\nFine.\n", name="a.txt")
    assert [(row.file, row.line, row.translation, row.status) for row in review.rows()] == [
        ("a.txt", 2, "Tja.", "review"),
        ("a.txt", 3, "Gut.", "translated"),
        ("a.txt", 1, "Klar.", "translated"),
        ("a.txt", 1, "Alt.", "reused"),
    ]
    assert review.summary() == "3 translated, 1 reused, 1 in need of review"


@pytest.mark.posix
def test_a_list_is_private_until_its_owner_shares_it(tmp_path):
    review, path = review_of([record("My salary", "Mein Gehalt")]), tmp_path / "review.csv"
    review.write(path)
    assert is_private(path)
    path.chmod(0o644)
    review.write(path)
    assert path.stat().st_mode & 0o777 == 0o644


def test_a_line_break_in_a_catalogs_string_is_no_line_of_the_file():
    review = Review()
    translate_text(fake_translator().recording_to(review.add), '{\n"a": "Go.\\nStay."}', "json")
    assert [row.line for row in review.rows()] == [2, 2]


def test_alternatives_have_their_markup_and_pass_the_checks():
    beams = ["Ann sieht QZX", "QZX sieht Ann", "Ann sieht", "Ann sieht QZX", "Ann kennt QZX"]
    review = Review()
    translator = fake_translator(lambda _: beams).recording_to(review.add)
    for one in translator, translator.with_alternatives():
        page = translate_text(one, "<p><b>Ann</b> sees {x}</p>", "html")
        assert page == "<p><b>Ann</b> sieht {x}</p>"
    assert [row.alternatives for row in review.rows()] == [
        (),
        ("{x} sieht <b>Ann</b>", "<b>Ann</b> kennt {x}"),
    ]


def test_different_sources_with_one_translation_are_flagged():
    review = review_of(
        [
            record("Sign in", "Anmelden"),
            record("Sign out", "Anmelden", is_reused=True, is_earlier=True),
            record("Save", "Speichern"),
            record("SAVE…", "SPEICHERN…"),
            record("Close", "Schließen", 1.0, is_reused=True),
            record("Quit", "Schließen"),
        ]
    )
    assert {row.source: row.warnings for row in review.rows() if row.status == "review"} == {
        "Sign in": ("has the same translation as 'Sign out'",),
        "Sign out": ("has the same translation as 'Sign in'",),
        "Quit": ("has the same translation as 'Close'",),
    }


words = st.sampled_from(["a", "A.", "b", "c", "?"])
warnings = st.sampled_from([(), (), ("is odd",)])
records = st.builds(record, words, words, st.floats(0, 1), warnings=warnings) | st.builds(
    record, words, words, st.just(1.0), is_reused=st.just(True), is_earlier=st.booleans()
)


@given(st.lists(records))
def test_the_counts_agree_with_the_list_whether_or_not_it_is_kept(records):
    review, counted = review_of(records), review_of(records, keeps_rows=False)
    rows = review.rows()
    assert counted.summary() == review.summary()
    assert review.in_need_of_review == sum(row.status == "review" for row in rows)
    assert review.translated + review.reused == len(rows) == len(records)
    assert [row.confidence for row in rows] == sorted(one.confidence for one in records)


def test_counting_takes_bounded_memory(monkeypatch):
    monkeypatch.setattr(review_module, "COMPARED_WHEN_COUNTING", 100)
    tracemalloc.start()
    review = review_of((record(f"a {n}", f"b {n}") for n in range(10_000)), keeps_rows=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (review.translated, peak < 200_000) == (10_000, True)
    with pytest.raises(ShiftrightError, match="only counts"):
        review.rows()


pieces = [
    "=1+1",
    "+",
    "-",
    "@A",
    "＝",
    " ",
    "\t",
    "\r",
    "\n",
    ";",
    ",",
    '"',
    "ü",
    "<script>",
    "&lt;",
]
texts = st.lists(st.sampled_from(pieces), max_size=6).map("".join)


def written(folder, name, text):
    one = SentenceRecord(Place(text), text, text, 0.5, (text,), alternatives=("x", text))
    review_of([one]).write(path := folder.mktemp("review") / name)
    return path


@given(texts)
def test_no_cell_is_a_formula_whichever_sign_parts_the_columns(tmp_path_factory, text):
    path = written(tmp_path_factory, "list.csv", text)
    assert path.read_bytes().startswith(b"\xef\xbb\xbffile,line,")
    for separator in ";\t,":
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file, delimiter=separator))
        assert not [c for row in rows for c in row if c.startswith(tuple("=+-@＝"))]
    header, row = rows
    assert header[:7] == COLUMNS
    assert [cell.replace("'", "") for cell in row[:5]] == [text, "", text, text, "0.5000"]


@given(texts)
def test_the_page_shows_markup_as_text(tmp_path_factory, text):
    tags, shown, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda name, _: tags.add(name), shown.append
    parser.feed(written(tmp_path_factory, "list.html", f"a{text}").read_bytes().decode())
    assert "script" not in tags
    assert shown.count(f"a{text}") == 5


@given(texts)
def test_json_lines_hold_the_text_as_it_is(tmp_path_factory, text):
    row = json.loads(written(tmp_path_factory, "list.JSONL", text).read_bytes())
    assert [row[name] for name in COLUMNS] == [text, None, text, text, 0.5, [text], ["x", text]]


def test_a_name_that_cannot_be_written_is_refused_beforehand(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for name, message in ("a.xlsx", ".csv, .html or .jsonl"), ("folder.csv", "is a folder"):
        with pytest.raises(ShiftrightError, match=message):
            Review.check_path(tmp_path / name)


def test_a_failure_leaves_the_earlier_list(tmp_path):
    (path := tmp_path / "list.jsonl").write_text("earlier")
    with pytest.raises(TypeError):
        review_of([record("a", "b"), record("c", "d", alternatives=(object(),))]).write(
            path, overwrite=True
        )
    assert [(p, p.read_text()) for p in tmp_path.iterdir()] == [(path, "earlier")]
