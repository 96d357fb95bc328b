"""Review lists that come back with corrections and approvals."""

import csv
import io
import json
from pathlib import Path

import polib
import pytest
from updating import PAGE, Project

from shiftright import OutOfDate, ShiftrightError
from shiftright.documents import Review, read_corrections


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def review_list(project, changes, separator=",", encoding="utf-8-sig", name="list.csv"):
    """Write the last run's list, and save it again as a spreadsheet would, with these changes."""
    review = Review()
    for record in project.records:
        review.add(record)
    review.write(name)
    with open(name, encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    table = csv.DictWriter(text := io.StringIO(), list(rows[0]), delimiter=separator)
    table.writeheader()
    table.writerows(row | changes.get(row["source"].lstrip("'"), {}) for row in rows[::-1])
    with open(name, "w", encoding=encoding, newline="") as file:
        file.write(text.getvalue())
    return review


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8-sig"), (";", "utf-8"), ("\t", "utf-16")]
)
def test_a_review_list_brings_corrections_and_approvals(project, separator, encoding):
    def doubtful(text):
        return [(text.upper(), -0.45)]

    project.source("a.md", PAGE).source(
        "a.json", '{"a": "Saved.\\nClose {it}.", "b": "=Sum", "c": "Go"}'
    )
    project.source("a.po", 'msgid "Open"\nmsgstr ""\n\nmsgid "Shut"\nmsgstr ""\n').run(
        doubtful, include="*.json"
    )
    changes = {
        "See the [list](a.md).": {"translation": "Siehe [Liste](a.md)."},
        "Salt first.": {"status": "Approved "},
        "Close {it}.": {"translation": "{it} schließen."},
        "Go": {"status": "approved"},
        "Open": {"status": "approved"},
    }
    review = review_list(project, changes, separator, encoding)
    with pytest.raises(OutOfDate, match="has changed since"):
        review.write("list.csv")
    for _ in range(2):
        assert project.run(doubtful, include="*.json", reviewed="list.csv").stale == []
        assert (project.read, sum(record.is_approved for record in project.records)) == ([], 3)
    review.write("list.csv")
    project.run_another_model(include="*.json")
    assert "Hot. Siehe [Liste](a.md).\n\n* SALT FIRST.\n* Then Flour." in project.text("a.md")
    assert json.loads(project.text("a.json")) == {
        "a": "Saved.\n{it} schließen.",
        "b": "=Sum",
        "c": "GO",
    }
    assert [(e.msgstr, e.fuzzy) for e in polib.pofile(project.text("a.po"))] == [
        ("OPEN", False),
        ("Shut", True),
    ]
    assert len(read_corrections(project.de)) == 5


def test_each_of_two_equal_sentences_has_its_row(project):
    project.source("a.txt", "ok\nno\nok\n").run()
    review_list(project, {})
    path = Path("list.csv")
    path.write_bytes(path.read_bytes().replace(b"3,ok,OK", b"3,ok,Gut"))
    assert project.run(reviewed="list.csv").text("a.txt") == "OK\nNO\nGut\n"


@pytest.mark.parametrize(
    ("row", "meanwhile", "reason"),
    [
        ("Siehe Liste.", lambda p: p, "it lacks"),
        ("", lambda p: p, "is empty"),
        (
            "Die [Liste](a.md).",
            lambda p: p.correct("a.md", "SEE", "Sieh"),
            "translation has changed",
        ),
        ("Die [Liste](a.md).", lambda p: p.source("a.md", "Other.").run(), "source has changed"),
    ],
)
def test_a_row_that_cannot_be_taken_is_named_and_keeps_its_list(project, row, meanwhile, reason):
    review = review_list(
        project.source("a.md", PAGE).run(), {"See the [list](a.md).": {"translation": row}}
    )
    before = meanwhile(project).text("a.md")
    (message,) = project.run(reviewed="list.csv").stale
    assert ("list.csv, line" in message, reason in message, project.text("a.md")) == (
        True,
        True,
        before,
    )
    with pytest.raises(OutOfDate):
        review.write("list.csv")


def test_only_a_review_list_approves_other_placeholders(project):
    source = '#, python-format\nmsgid "{}"\nmsgstr ""\n'.format
    project.source("a.po", source("Today is %d")).run().correct("a.po", "TODAY IS", "Heute ist")
    project.run().source("a.po", source("Today is %s")).run().correct("a.po", "fuzzy, ", "")
    assert project.run().findings() == [("broken", "Today is %s")]
    review_list(project, {"Today is %s": {"status": "approved"}})
    assert project.run(reviewed="list.csv").findings() == []


def test_a_list_with_a_persons_note_stays(project):
    review = review_list(project.source("a.md", "Go.").run(), {"Go.": {"warnings": "Ask legal"}})
    project.run(reviewed="list.csv")
    with pytest.raises(OutOfDate):
        review.write("list.csv")


def test_an_unknown_status_is_refused(project):
    review_list(project.source("a.md", "Go.").run(), {"Go.": {"status": "aproved"}})
    with pytest.raises(ShiftrightError, match="line 2 has the status 'aproved'"):
        project.run(reviewed="list.csv")
