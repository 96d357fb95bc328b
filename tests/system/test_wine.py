"""Windows beside Linux. These run on Linux, once scripts/windows/test has set Wine up."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import docx
import pytest
from published import ARTICLE, GPT2, SMOL, T5, TO_GERMAN

PYTHONS = {"linux": sys.executable, "windows": os.environ.get("WINDOWS_PYTHON")}

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PYTHONS["windows"], reason="scripts/windows/test runs it"),
]

SENTENCES = [f"{sentence.rstrip('.')}." for sentence in ARTICLE.split(". ")]
TOKENS = """
import json, sys, shiftright
calls = json.load(sys.stdin)
results = [shiftright.load(name).generate(texts, **options) for name, texts, options in calls]
print(json.dumps([[one.token_ids for one in own] for own in results]))
"""


def run(system, *arguments, **keywords):
    done = subprocess.run(
        [PYTHONS[system], *arguments], capture_output=True, encoding="utf-8", **keywords
    )
    assert done.returncode == 0, done.stderr
    return done


def test_float32_gives_the_same_tokens():
    calls = [
        (T5, [TO_GERMAN + sentence for sentence in SENTENCES], {"num_beams": 4}),
        (GPT2, SENTENCES, {}),
        (SMOL, SENTENCES, {"top_p": 0.9, "seed": 1}),
    ]
    given = json.dumps([(*call, options | {"max_new_tokens": 32}) for *call, options in calls])
    linux, windows = (json.loads(run(one, "-c", TOKENS, input=given).stdout) for one in PYTHONS)
    assert windows == linux
    assert all(len(own) == len(SENTENCES) for own in linux)


def write_sources(folder):
    (folder / "über 中").mkdir(parents=True)
    (folder / "über 中" / "ferry.md").write_text("# The ferry\n\n" + "\n\n".join(SENTENCES) + "\n")
    (folder / "film.srt").write_bytes(b"1\r\n00:00:01,000 --> 00:00:02,000\r\nGood night.\r\n")
    (folder / "app.po").write_text('msgid "Save the file"\nmsgstr ""\n')
    document = docx.Document()
    document.add_paragraph("The house is wonderful.")
    document.save(folder / "report.docx")


def translate(system, project):
    """Return the summary. Each system has its own state, as it would on its own machine."""
    flags = f"-m {T5} --from en --to de --precision int8 -i en -o de --review {system}.csv"
    own = os.environ | {"XDG_STATE_HOME": str(project.parent / system)}
    done = run(
        system, "-m", "shiftright", "translate", *flags.split(), cwd=project, env=own, input=""
    )
    return done.stderr.splitlines()[-1]


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(("first", "second"), [("linux", "windows"), ("windows", "linux")])
def test_a_folder_from_one_system_is_updated_on_the_other(tmp_path, first, second):
    write_sources(tmp_path / "made" / "en")
    (tmp_path / "made" / ".shiftright").mkdir()
    assert translate(first, tmp_path / "made").startswith("11 translated")
    project = Path(shutil.copytree(tmp_path / "made", tmp_path / "clone"))
    before = files_in(project)
    assert translate(second, project).startswith("0 translated")
    assert {k: v for k, v in files_in(project).items() if k.stem != second} == before

    # An editor on Windows, or git, may also change the line ends.
    source, output = (project / name / "über 中" / "ferry.md" for name in ("en", "de"))
    lines = ["# Unsere Fähre", *output.read_text().splitlines()[1:]]
    output.write_text("\n".join(lines) + "\n", newline="\r\n")
    source.write_text(source.read_text() + "\nGood morning.\n", newline="\r\n")
    assert translate(second, project).startswith("1 translated")
    assert output.read_text().splitlines() == [*lines, "", "Guten Morgen."]
    assert "en/über 中/ferry.md" in (project / f"{second}.csv").read_text()
