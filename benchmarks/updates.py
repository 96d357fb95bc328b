"""Time the update of a folder of pages after one sentence has changed.

The pages are NTREX's lines, in Markdown. Before the update, one paragraph of every page is
replaced by the reference translation, as a person would correct it. Beyond 500 pages, the
same ones come again.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from corpus import T5, Corpus, argument_parser

PAGES = 500
CHANGED = "The museum opens at {} in the morning."


def run(folder: Path, options: list[str]) -> float:
    command = [sys.executable, "-m", "shiftright", "translate", "--from", "en", "--to", "de"]
    command += ["-i", "en", "-o", "de", "--review", "review.csv", *options]
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    seconds = time.perf_counter() - began
    print(f"  {seconds:.2f} s: {done.stderr.splitlines()[-1]}")
    return seconds


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--model", default=T5, help="one that translates English to German")
    parser.add_argument("--precision", default="int8")
    parser.add_argument("--pages", type=int, default=PAGES)
    arguments = parser.parse_args()
    corpus = Corpus.read(arguments.data)
    pages = arguments.pages
    options = ["--model", arguments.model, "--precision", arguments.precision]
    with tempfile.TemporaryDirectory() as name:
        folder, names = Path(name), [f"{page:04}.md" for page in range(pages)]
        (folder / "en").mkdir()
        (folder / ".shiftright").mkdir()  # so that the snapshots go with it

        def write_source(page: int, hour: int | None = None) -> None:
            lines = corpus.english[page % PAGES :: PAGES] + ([CHANGED.format(hour)] if hour else [])
            (folder / "en" / names[page]).write_text("\n\n".join(lines) + "\n", "utf-8")

        for page in range(pages):
            write_source(page, hour=9 if page == 0 else None)
        print("First run")
        first = run(folder, options)

        expected = {}
        for page, path in enumerate(folder / "de" / name for name in names):
            _, *others = path.read_text("utf-8").split("\n\n")
            expected[path] = [corpus.german[page % PAGES], *others]
            path.write_text("\n\n".join(expected[path]), "utf-8")
        write_source(0, hour=10)
        print("Update")
        update = run(folder, options)
        write_source(0, hour=11)
        print("Update with no new corrections")
        run(folder, options)

        found = {path: path.read_text("utf-8").split("\n\n") for path in expected}
        kept = sum(found[path][0] == expected[path][0] for path in expected)
        changed = [new for p in expected for new in found[p] if new not in expected[p]]
        size = sum(path.stat().st_size for path in (folder / ".shiftright").rglob("*.draft"))
        sources = sum(path.stat().st_size for path in (folder / "en").iterdir())
    print(f"The update took 1/{first / update:.0f} of the first run.")
    print(f"{kept} of {pages} corrections were kept. Changed paragraphs: {changed}")
    print(f"The snapshots have {size / 1e6:.1f} MB, and the sources {sources / 1e6:.1f} MB.")
    sys.exit(kept < pages or len(changed) != 1 or (pages <= PAGES and 20 * update > first))


if __name__ == "__main__":
    main()
