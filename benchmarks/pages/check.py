"""Check a translated folder against its source, with each format's own tool.

Reports the share of pages that keep their structure, links and code, and the share of prose
sentences that stayed English without a warning. It does not import shiftright.

    shiftright translate --from en --to de -i docs -o docs-de 2> warnings.txt
    python benchmarks/pages/check.py docs docs-de --warnings warnings.txt --tool mkdocs

What to install:

    always     pip install html5lib markdown-it-py polib pyyaml srt webvtt-py
    mkdocs     the site's own requirements, in the same environment
    mdx        node on PATH and, in the folder that --npm-folder names, npm install
               @mdx-js/mdx remark-directive remark-frontmatter remark-gfm remark-math
    hugo       hugo on PATH
    po         gettext's msgfmt on PATH

The mkdocs and hugo tools build the site whose configuration lies in SOURCE's parent folder. That
runs the site's hooks and templates, so read them first. The exit status is 1 if a page is damaged.
"""

import argparse
import sys
from pathlib import Path

import catalogs
import rendering
import sites
import subtitles
from prose import is_filler, read_warnings, sentences, stayed_english, was_warned_of
from results import Job, Result

TOOLS = {
    "markdown": (rendering.check_markdown, {".md", ".markdown"}),
    "mdx": (rendering.check_mdx, {".md", ".mdx"}),
    "html": (rendering.check_html, {".html", ".htm"}),
    "mkdocs": (sites.check_mkdocs, {".md"}),
    "hugo": (sites.check_hugo, {".md"}),
    "po": (catalogs.check, {".po", ".pot"}),
    "subtitles": (subtitles.check, {".srt", ".vtt"}),
}


def pages_in(folder: Path, tool: str) -> list[str]:
    paths = [path for path in folder.rglob("*") if path.suffix in TOOLS[tool][1]]
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.1%})" if whole else "0 of 0"


def report_structure(results: list[Result], shown: int) -> None:
    for result in results:
        if result.differences:
            print(f"DAMAGED {result.name} ({len(result.differences)})")
            for difference in result.differences[:shown]:
                print(f"    {difference}")
    for tool in sorted({result.tool for result in results}):
        kept = [not result.differences for result in results if result.tool == tool]
        print(f"Pages that keep structure, links and code, by {tool}:", share(sum(kept), len(kept)))


def report_english(results: list[Result], excerpts: dict[str, list[str]], listed: bool) -> None:
    total = warned = silent = filler = 0
    for result in results:
        if result.translated_text is None:
            continue
        found = sentences(result.source_text)
        total += len(found)
        for sentence in stayed_english(found, result.translated_text):
            if was_warned_of(sentence, excerpts[result.name]):
                warned += 1
                continue
            silent += 1
            filler += is_filler(sentence)
            if listed:
                print("FILLER" if is_filler(sentence) else "ENGLISH", f"{result.name}: {sentence}")
    print("Sentences that stayed English without a warning:", share(silent, total))
    if filler:
        print(f"    of which look like lorem ipsum: {filler:,}")
    print("Sentences that stayed English with a warning:", share(warned, total))
    if unread := sum(result.translated_text is None for result in results):
        print(f"Pages left out of the sentence counts, as missing or unreadable: {unread}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path)
    parser.add_argument("translated", type=Path)
    parser.add_argument("--warnings", type=Path, required=True, help="the command's standard error")
    parser.add_argument("--tool", choices=TOOLS, help="by default, the one that reads most files")
    parser.add_argument("--sample", action="store_true", help="skip pages with no translation")
    parser.add_argument("--english", action="store_true", help="list the unwarned sentences")
    parser.add_argument("--differences", type=int, default=3, help="how many to show per page")
    parser.add_argument("--npm-folder", type=Path, default=Path(), help="holds node_modules")
    parser.add_argument("--themes", type=Path, help="Hugo's themes folder")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    source, translated = arguments.source.resolve(), arguments.translated.resolve()
    tool = arguments.tool or max(TOOLS, key=lambda tool: len(pages_in(source, tool)))
    names = pages_in(source, tool)
    present = [name for name in names if (translated / name).is_file()]
    if not present:
        sys.exit(f"{translated} holds no translation of a page that the {tool} tool reads.")
    job = Job(source, translated, names, present, arguments.npm_folder, arguments.themes)
    results = TOOLS[tool][0](job)
    if not arguments.sample:
        missing = [name for name in names if name not in present]
        results += [Result(name, results[0].tool, ["no translation"]) for name in missing]
    report_structure(results, arguments.differences)
    report_english(results, read_warnings(arguments.warnings, names), arguments.english)
    sys.exit(any(result.differences for result in results))


if __name__ == "__main__":
    main()
