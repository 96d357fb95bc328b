"""An update keeps what people have corrected, and translates only what is new."""

import os
import pathlib
from contextlib import suppress
from itertools import count

import pytest
from fake_translation import TO_GERMAN, shifted
from permissions import is_private
from updating import Project

from shiftright import ShiftrightError
from shiftright.documents import Review, export_corrections, job, read_corrections, read_memory
from shiftright.inputs.languages import Pair

PAGE = "The oven is hot. Bread needs time.\n\nSalt comes last.\n"
CUE = "{}\n00:00:0{},000 --> 00:00:0{},000\n{}\n\n".format


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def corrected(project):
    return (
        project.source("a.md", PAGE).run().correct("a.md", "BREAD NEEDS TIME", "Brot braucht Zeit")
    )


def test_only_the_changed_sentence_of_a_corrected_paragraph_is_translated(corrected):
    corrected.source("a.md", PAGE.replace("hot", "cold")).run()
    assert corrected.text("a.md") == "THE OVEN IS COLD. Brot braucht Zeit.\n\nSALT COMES LAST.\n"
    assert (corrected.read, corrected.warnings) == (["The oven is cold."], [])
    assert corrected.corrected == [corrected.de / "a.md"]


def test_a_correction_outlives_another_model_but_not_overwriting(corrected):
    for _ in range(2):
        corrected.run_another_model()
        assert corrected.text("a.md") == "The Oven Is Hot. Brot braucht Zeit.\n\nSalt Comes Last.\n"
    assert corrected.run(overwrite=True).text("a.md") == PAGE.upper()
    assert read_corrections(corrected.de) == {}


def test_a_correction_whose_source_has_changed_is_named_saved_and_listed(corrected):
    corrected.run().source("a.md", PAGE.replace("needs time", "needs more time")).run()
    assert "BREAD NEEDS MORE TIME" in corrected.text("a.md")
    (warning,) = corrected.warnings
    assert "'Brot braucht Zeit.' was dropped, because its source 'Bread needs time.'" in warning
    corrected.run()
    assert "corrected to 'Brot braucht Zeit.'" in corrected.records[1].warnings[0]
    assert read_corrections(corrected.de) == {"Bread needs time.": "Brot braucht Zeit."}
    assert "Brot braucht Zeit." in corrected.source("a.md", PAGE).run().text("a.md")


def test_a_changed_source_is_noticed_even_if_the_model_gives_the_same(project):
    project.source("a.md", "Sign in").run(lambda _: "Anmelden").correct("a.md", "Anmelden", "Login")
    project.run()
    assert project.source("a.md", "Sign out").run(lambda _: "Anmelden").text("a.md") == "Anmelden"


def test_a_correction_follows_its_sentence_into_another_file(corrected):
    (corrected.en / "a.md").unlink()
    assert "Brot braucht Zeit." in corrected.source("b.md", "Bread needs time.").run().text("b.md")
    (message,) = corrected.stale
    assert message.startswith(f"{corrected.de / 'a.md'} has no source any more. It holds people's")
    (corrected.de / "a.md").unlink()
    assert "Brot braucht Zeit." in corrected.run_another_model().text("b.md")
    assert (corrected.warnings, len(read_corrections(corrected.de))) == ([], 1)


@pytest.mark.parametrize(
    ("name", "source", "edit", "change", "expected"),
    [
        # Notes, removals, code and links.
        (
            "a.md",
            "a b\n\nc d\n",
            ("A B\n", "A B\n\nNote\n"),
            ("c d", "c e"),
            "A B\n\nNote\n\nC E\n",
        ),
        ("a.md", "a b\n\nc d\n\ne f\n", ("C D\n\n", ""), ("e f", "e g"), "A B\n\nE G\n"),
        (
            "a.md",
            "a\n\n    x # one\n    y\n",
            ("one", "eins"),
            ("y", "z"),
            "A\n\n    x # eins\n    z\n",
        ),
        ("a.md", "[a b](/en)\n\nc\n", ("/en", "/de"), ("c", "d"), "[A B](/de)\n\nD\n"),
        ("a.md", "![a cat](x)\n\nc\n", ("A CAT", "Katze"), ("c\n", "d\n"), "![Katze](x)\n\nD\n"),
        ("a.md", "|a|b|\n|-|-|\n|c|d|\n", ("C", "Ze"), ("d", "e"), "|A|B|\n|-|-|\n|Ze|E|\n"),
        (
            "a.md",
            "---\ntitle: a b\n---\nc\n",
            ("A B", "Ab"),
            ("c", "d"),
            "---\ntitle: Ab\n---\nD\n",
        ),
        (
            "a.html",
            "<p>One &amp; two. Six.",
            ("TWO", "zwei"),
            ("Six", "Ten"),
            "<p>ONE &amp; zwei. TEN.",
        ),
        ("a.html", "<p>a b</p>", ("A B", "<i>x</i>"), ("p>", "li>"), "<li><i>x</i></li>"),
        # Each of two equal sentences has its own correction.
        (
            "a.txt",
            "a\nok\nb\nok\n",
            ("B\nOK", "B\nGut"),
            ("a\n", "z\nok\na\n"),
            "Z\nOK\nA\nOK\nB\nGut\n",
        ),
        # Joined sentences stay, as long as both do.
        ("a.txt", "One. Two.\nsix\n", ("ONE. TWO", "Both"), ("six", "ten"), "Both.\nTEN\n"),
        # An editor that drops the last line end must not join two paragraphs.
        ("a.md", "a b\n", ("A B\n", "Mine"), ("b\n", "b\n\nc\n"), "Mine\n\nC\n"),
        ("a.txt", "天很好。我走了。\n", ("我走了", "我去"), ("天", "水"), "水很好。我去。\n"),
        ("a.txt", "Is it?\nyes\n", ("IT?", "IT\xa0?"), ("yes", "no"), "IS IT\xa0?\nNO\n"),
    ],
)
def test_edits_of_every_kind(project, name, source, edit, change, expected):
    project.source(name, source).run().correct(name, *edit)
    project.source(name, source.replace(*change)).run()
    assert (project.text(name), project.warnings) == (expected, [])


def test_a_paragraph_that_both_sides_have_added_gets_a_warning(project):
    project.source("a.md", "a b\n").run().correct("a.md", "B\n", "B\n\nNeu\n")
    (warning,) = project.source("a.md", "a b\n\nnew\n").run().warnings
    assert "'Neu' was added to the translation" in warning
    assert project.text("a.md") == "A B\n\nNeu\n\nNEW\n"


def test_a_sentence_over_two_cues_keeps_its_correction_when_they_move(project):
    project.source("a.srt", CUE(1, 1, 2, "I did not") + CUE(2, 2, 3, "take it.")).run()
    project.correct("a.srt", "I DID NOT", "Ich nahm").correct("a.srt", "TAKE IT", "es nicht")
    later = CUE(1, 1, 2, "Listen.") + CUE(2, 3, 4, "I did not") + CUE(3, 4, 5, "take it.")
    project.source("a.srt", later).run()
    expected = CUE(1, 1, 2, "LISTEN.") + CUE(2, 3, 4, "Ich nahm") + CUE(3, 4, 5, "es nicht.")
    assert (project.text("a.srt"), project.read) == (expected, ["Listen."])
    assert read_corrections(project.de) == {"I did not take it.": "Ich nahm es nicht."}


def test_a_corrected_sentence_keeps_its_words_when_its_cues_are_cut_anew(project):
    project.source("a.srt", CUE(1, 1, 2, "I did not ever") + CUE(2, 2, 3, "take it.")).run()
    project.correct("a.srt", "TAKE", "nimm")
    project.source("a.srt", CUE(1, 1, 2, "I did") + CUE(2, 2, 3, "not ever take it.")).run()
    assert project.text("a.srt") == CUE(1, 1, 2, "I DID NOT EVER") + CUE(2, 2, 3, "nimm IT.")


def test_sentences_with_links_that_keep_their_names_are_told_apart(project):
    source = "Use [X1] now. See [Y2] {}.\n\n[X1]: x\n[Y2]: y\n".format
    project.source("a.md", source("too")).run().correct("a.md", "NOW", "jetzt")
    assert "USE [X1] jetzt. SEE [Y2] HERE." in project.source("a.md", source("here")).run().text(
        "a.md"
    )
    assert read_corrections(project.de) == {"Use [X1][X1] now.": "USE [X1][X1] jetzt."}


@pytest.mark.parametrize(
    ("source", "edit", "change"),
    [
        ("One. Two.\n", ("ONE. TWO", "Both"), ("Two", "Six")),
        ("a b c\n\nx\n\nd e f\n", ("A B C\n\nX\n\nD E F", "D E F\n\nX\n\nA B C"), ("a b", "a z")),
        ("a b\n\nc d\n", ("C D", "Mine\n\nA note"), ("c d", "c e")),
        ("ok\n\nok\n", ("OK", "Gut"), ("ok\n\n", "")),
    ],
)
def test_a_file_whose_edits_are_in_doubt_is_kept_and_named(project, source, edit, change):
    before = project.source("a.md", source).run().correct("a.md", *edit).text("a.md")
    for _ in range(2):
        (warning,) = project.source("a.md", source.replace(*change)).run().stale
        assert warning.startswith(f"{project.de / 'a.md'} was kept, because it is not certain")
        assert project.text("a.md") == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ends", [("\n", "\r\n"), ("\r\n", "\n"), ("\r\n", "\r\n")])
def test_files_as_people_save_them(corrected, encoding, ends):
    saved = corrected.text("a.md").replace("\n", ends[1]).encode(encoding)
    (corrected.de / "a.md").write_bytes(saved)
    assert (corrected.run().de / "a.md").read_bytes() == saved
    corrected.source("a.md", PAGE.replace("hot", "cold").replace("\n", ends[0]).encode(encoding))
    expected = "THE OVEN IS COLD. Brot braucht Zeit.\n\nSALT COMES LAST.\n"
    assert corrected.run().text("a.md") == expected.replace("\n", ends[0])
    assert (corrected.warnings, len(read_corrections(corrected.de))) == ([], 1)


def test_a_translation_in_an_unknown_encoding_is_kept(corrected):
    (corrected.de / "a.md").write_bytes(saved := "Der Ofen ist heiß.".encode("cp1252"))
    (warning,) = corrected.source("a.md", "New").run().stale
    assert "was kept, because it cannot be read: line 1 is not valid utf-8" in warning
    assert (corrected.de / "a.md").read_bytes() == saved


def test_corrections_are_not_carried_into_another_language(project):
    project.source("a.md", PAGE).run(shifted, TO_GERMAN).correct("a.md", shifted("hot"), "heiß")
    (warning,) = project.run(shifted, Pair("en", "fr")).stale
    assert "was kept, because it was translated into de" in warning


def test_the_review_list_of_an_update_keeps_what_is_still_doubtful(project):
    def model(text):
        return [("SAME" if "Sign" in text else text.upper(), -0.45 if "vague" in text else 0.0)]

    def doubtful():
        review = Review()
        for record in project.records:
            review.add(record)
        rows = [(row.source, row.line) for row in review.rows() if row.status == "review"]
        return rows, review.translated, review.reused

    project.source("a.txt", "vague one\nvague two\n").source("b.txt", "Sign in\nSign out\n")
    namesakes = [("Sign in", 1), ("Sign out", 2)]
    project.run(model)
    assert doubtful() == ([("vague one", 1), ("vague two", 2), *namesakes], 4, 0)
    project.correct("a.txt", "VAGUE ONE", "Mine").run(model)
    assert doubtful() == ([("vague two", 2), *namesakes], 0, 4)
    project.source("a.txt", "new\nvague one\nvague two\n").run(model)
    assert doubtful() == ([("vague two", 3), *namesakes], 1, 4)


def test_a_new_memory_reaches_old_sentences_but_yields_to_corrections(corrected):
    memory = {"Salt comes last.": "Salz zuletzt.", "Bread needs time.": "Anders."}
    corrected.run(memory=memory)
    assert corrected.text("a.md") == "THE OVEN IS HOT. Brot braucht Zeit.\n\nSalz zuletzt.\n"
    assert corrected.read == []
    assert read_corrections(corrected.de) == {"Bread needs time.": "Brot braucht Zeit."}


def test_a_match_for_a_whole_paragraph_yields_to_its_corrections(project):
    project.source("a.md", PAGE).run().correct("a.md", "HOT. BREAD", "heiß, und Brot")
    memory = read_corrections(project.de)
    assert list(memory) == ["The oven is hot. Bread needs time."]
    project.correct("a.md", "TIME", "Zeit").source("a.md", PAGE.replace("last", "first"))
    assert "IS heiß, und Brot NEEDS Zeit." in project.run(memory=memory).text("a.md")
    assert (project.read, project.warnings) == (["Salt comes first."], [])


def test_exported_corrections_serve_as_a_memory(project, tmp_path):
    source = "<p>Salt &amp; <b>bread</b> are\n  <a href='x'>here</a>. Come in.</p>"
    project.source("a.html", source).run(shifted, TO_GERMAN)
    project.correct("a.html", shifted("bread"), "Brot")
    path = tmp_path / "own.tmx"
    assert export_corrections(project.de, path) == 1
    assert is_private(path)
    other = Project(tmp_path / "other").source("b.html", source)
    other.run(shifted, TO_GERMAN, memory=read_memory(path, "en", "de"))
    assert (other.text("b.html"), other.read) == (project.text("a.html"), ["Come in."])
    with pytest.raises(ShiftrightError, match="has no record"):
        export_corrections(project.en, path)


@pytest.mark.posix
def test_a_kill_at_any_step_loses_nothing(tmp_path):
    def die_at(step):
        steps = count()

        def dying(original):
            def function(*arguments):
                if next(steps) == step:
                    os._exit(1)
                result = original(*arguments)
                if next(steps) == step:
                    os._exit(1)
                return result

            return function

        pathlib.Path.replace = dying(pathlib.Path.replace)

    for step in count():
        project = Project(tmp_path / str(step)).source("a.md", PAGE).run()
        project.correct("a.md", "BREAD", "Brot").correct("a.md", "SALT", "Salz").run()
        project.source("a.md", PAGE.replace("last", "first"))
        if (child := os.fork()) == 0:
            with suppress(BaseException):
                die_at(step)
                project.run()
                os._exit(0)
            os._exit(2)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        project.source("a.md", PAGE.replace("last", "first").replace("hot", "cold")).run()
        assert project.text("a.md") == "THE OVEN IS COLD. Brot NEEDS TIME.\n\nSALT COMES FIRST.\n"
        assert len(read_corrections(project.de)) == 2
        if status != 1:
            break
    assert (status, step) == (0, 10)


def test_a_text_that_is_too_long_for_the_record_is_kept_whole(project, monkeypatch):
    monkeypatch.setattr(job, "MAX_TRANSLATED_CHARACTERS", 5)
    assert project.source("a.txt", "one\ntwo\n").run().text("a.txt") == "ONE\nTWO\n"
    assert "not counted" in project.run().warnings[0]
    assert project.source("a.txt", "one\nsix\n").run().text("a.txt") == "ONE\nSIX\n"
    project.correct("a.txt", "ONE", "eins").source("a.txt", "one\nten\n").run()
    assert ("was kept" in project.stale[0], project.text("a.txt")) == (True, "eins\nSIX\n")


def test_a_correction_outlives_a_change_on_its_line(tmp_path):
    text = (
        "Whatever the baker may have told you, please do not open the\n"
        "oven before the bell rings. Salt comes {}.\n"
    )
    project = Project(tmp_path).source("a.txt", text.format("last"))
    project.run()
    project.correct("a.txt", "BELL", "gong")
    project.source("a.txt", text.format("first")).run()
    assert project.text("a.txt") == text.format("first").upper().replace("BELL", "gong")
    assert (project.read, project.warnings) == (["Salt comes first."], [])
