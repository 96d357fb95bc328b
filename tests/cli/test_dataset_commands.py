"""generate, chat and score over the rows of a file."""

import csv
import gzip
import io
import json
from dataclasses import replace
from importlib.metadata import version

import pytest
from checkpoints import tiny, tiny_folder
from hypothesis import given
from hypothesis import strategies as st
from layouts import layout_folder, with_layout
from typer.main import get_command

from shiftright import ShiftrightError
from shiftright.cli.main import app
from shiftright.cli.printing import one_line
from shiftright.cli.rows import TableRows
from shiftright.files.reading import Input
from shiftright.files.tables import TableReader
from shiftright.generation.request import Request

SHORT = ["--max-new-tokens", "4"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, content, *flags, model=None, name="in.jsonl", output="out"):
    with open(name, "wb") as file:
        file.write(content if isinstance(content, bytes) else content.encode())
    arguments = [command, "-m", str(model or tiny_folder("gpt2")), "-i", name, "-o", output, *flags]
    get_command(app).main(arguments, standalone_mode=False)
    with open(output, encoding="utf-8", newline="") as file:
        return file.read()


def texts(prompts, **options):
    return [result.text for result in tiny("gpt2").generate(prompts, max_new_tokens=4, **options)]


def test_a_json_row_keeps_its_own_text():
    rows = ['{"id": 1.10, "big": 1e999, "q": "w5", "odd": "\\ud800"}', '{"q":[6, 7]}']
    lines = run("generate", "\n\n".join(rows), "--column", "q", *SHORT).splitlines()
    assert all(line.startswith(row[:-1]) for line, row in zip(lines, rows, strict=True))
    assert [json.loads(line)["completion"] for line in lines] == texts(["w5", "w6 w7"])
    assert json.loads(lines[0])["completion_finish_reason"] in ("stop", "length")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("separator", ",;\t")
def test_csv_as_spreadsheets_save_it(encoding, separator):
    content = 'id|q|note\r\n007|w5|"a|b ""c""\nd"\r\n\r\n2|w6 w7|é\r\n'.replace("|", separator)
    written = run("generate", content.encode(encoding), "--column", "q", *SHORT, name="in.csv")
    header, *rows = csv.reader(io.StringIO(written), delimiter=separator)
    assert header == ["id", "q", "note", "completion", "completion_finish_reason"]
    first, second = texts(["w5", "w6 w7"])
    assert [row[:4] for row in rows] == [
        ["007", "w5", f'a{separator}b "c"\nd', first],
        ["2", "w6 w7", "é", second],
    ]


CELL = st.text('ab ,;"\n\té', max_size=6)


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_cells_that_the_csv_module_writes_are_read_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("a", "b"), *rows])
    table = TableReader(Input(text.getvalue(), None, "utf-8"), ["b"])
    assert [tuple(row.fields.values()) for row in table] == [
        row for row in rows if "".join(row).strip()
    ]


def test_old_line_ends_empty_rows_and_a_header_in_capitals():
    written = run("generate", "ID;Q\r1;w5\r;\r2;w6\r", "--column", "q", *SHORT, output="o.jsonl")
    assert [json.loads(line)["completion"] for line in written.splitlines()] == texts(["w5", "w6"])


def test_an_output_named_gz_is_gzipped_in_the_format_before_that(tmp_path):
    (tmp_path / "in.csv").write_text("q\nw5\n")
    flags = ["-m", str(tiny_folder("gpt2")), "-i", "in.csv", "--column", "q", *SHORT]
    get_command(app).main(["generate", *flags, "-o", "out.jsonl.gz"], standalone_mode=False)
    row = json.loads(gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()))
    assert [row["completion"]] == texts(["w5"])


def test_text_is_not_written_under_a_spreadsheets_name():
    with pytest.raises(ShiftrightError, match=r"cannot be \.xlsx"):
        run("generate", "q\nw5\n", "--column", "q", name="in.csv", output="out.xlsx")


@pytest.mark.parametrize("line", ["sep=;\r\n", '"sep=;"\r\n', "SEP=;\r"])
def test_excels_line_that_names_the_separator_is_no_header(line):
    table = TableReader(Input(f"{line}id;q\r\n1;yes, sir\r\n", None, "utf-8"), ["q"])
    assert [(row.line, row.fields) for row in table] == [(3, {"id": "1", "q": "yes, sir"})]


def test_titles_above_the_header_are_skipped_but_rows_of_data_never_are():
    table = TableReader(Input("Report, May;\n\nid;q\n1;yes, sir\n", None, "utf-8"), ["q"])
    assert [(row.line, row.fields) for row in table] == [(4, {"id": "1", "q": "yes, sir"})]
    with pytest.raises(ShiftrightError, match="has no column 'q'"):
        TableReader(Input("id;letter\n1;q\n2;r\n", None, "utf-8"), ["q"])


def test_a_single_column_may_hold_commas():
    table = TableReader(Input('q\nyes, sir\n"a; b"\n', None, "utf-8"), ["q"])
    assert [row.fields["q"] for row in table] == ["yes, sir", "a; b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ('[{"q": "w5"}]', "not JSON Lines"),
        ('{"q": "w5"}\n{"q": \n', "line 2 is not one whole JSON object"),
        ('{"q": "w5"}\n{"p": "w5"}\n', "line 2 has no column 'q'. It has 'p'"),
        ('{"q": null}', "Line 1 has no text in 'q'"),
        ("id,q\n", "no rows"),
        ('{"q": "w5", "completion": "mine"}', "already has a field 'completion'"),
        ("id,p\n1,w5\n", "the header has no column 'q'"),
        ("q,q\n1,w5\n", "names 'q' twice"),
        ("id,q\n1,w5, w6\n", "line 2 has 3 cells"),
        ('id,q\n1,"w5\n2,w6\n', "line 2 is not valid CSV"),
    ],
)
def test_a_faulty_table_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(ShiftrightError, match=message):
        run("generate", content, "--column", "q", *SHORT)
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_chat_takes_a_message_or_a_conversation_per_row():
    chats = ["why", [{"role": "user", "content": "the ferry"}]]
    content = "".join(json.dumps({"m": chat}) + "\n" for chat in chats)
    flags = ["--column", "m", "--system", "rice", "--seed", "1", "--output-column", "a", *SHORT]
    written = run("chat", content, *flags, model=layout_folder("qwen2"))
    system = {"role": "system", "content": "rice"}
    asked = [[system, {"role": "user", "content": text}] for text in ("why", "the ferry")]
    expected = with_layout("qwen2").chat(asked, seed=1, max_new_tokens=4)
    assert [json.loads(line)["a"] for line in written.split("\n")[:-1]] == [
        r.text for r in expected
    ]


def test_scores_of_rows_and_lines():
    expected = tiny("gpt2").score("w5 w6", ["w7", "w8 w9"])
    flags = ["--column", "q", "--target-column", "a"]
    written = run("score", "q,a\nw5 w6,w7\nw5 w6,w8 w9\n", *flags, name="in.csv", output="o.jsonl")
    rows = list(map(json.loads, written.splitlines()))
    assert [(row["score"], row["score_perplexity"]) for row in rows] == [
        (score.total, score.perplexity) for score in expected
    ]
    written = run("score", "w5 w6\n", "--lines", "--target", "w7\nw8 w9")
    assert written == "".join(f"{score.total:.4f}\n" for score in expected)
    written = run("score", "w5 w6 w7 w8", "--perplexity", "--window", "3")
    assert written == f"{tiny('gpt2').score('w5 w6 w7 w8', window=3).perplexity:.4f}\n"


@given(st.lists(st.text("a\\n\n\r\t\u2028\x85é"), min_size=1, max_size=3))
def test_any_results_make_one_line_that_can_be_read_back(results):
    (line,) = one_line(results).splitlines()
    cells = [cell.encode("latin-1").decode("unicode_escape") for cell in line.split("\t")]
    assert cells == results


@pytest.mark.parametrize("sampling", [[], ["--temperature", "3", "--seed", "1"]])
def test_an_interrupted_run_resumes_to_the_same_file(tmp_path, monkeypatch, sampling):
    content = "".join(f'{{"n": {n}, "q": "w{5 + n % 30}"}}\n' for n in range(40))
    flags = ["--column", "q", *SHORT, *sampling]
    whole, format = run("generate", content, *flags, output="whole"), TableRows.format

    def interrupt(rows, row, record):
        if row.line == 25:
            raise RuntimeError
        return format(rows, row, record)

    with monkeypatch.context() as patch, pytest.raises(RuntimeError):  # noqa: PT012
        patch.setattr(TableRows, "format", interrupt)
        run("generate", content, *flags)
    assert not (tmp_path / "out").exists()
    submitted, submit = [], Request.submit
    monkeypatch.setattr(Request, "submit", lambda *both: submitted.append(submit(*both)))
    assert run("generate", content, *flags) == whole
    assert len(submitted) == (15 if sampling else 5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.jsonl", "out", "whole"]


def test_version(capsys):
    get_command(app).main(["--version"], standalone_mode=False)
    assert capsys.readouterr().out == f"shiftright {version('shiftright')}\n"


def test_a_models_formula_is_text_in_a_table(monkeypatch):
    result = Request.result
    monkeypatch.setattr(Request, "result", lambda *given: replace(result(*given), text="=1+1"))
    written = run("generate", "id,q\n-1,w5\n", "--column", "q", *SHORT, name="in.csv")
    assert list(csv.reader(io.StringIO(written)))[1][:3] == ["-1", "w5", "'=1+1"]
