"""Pages that render one at a time: HTML, Markdown and MDX."""

import html
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import html5lib
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from results import Job, Result, read
from structure import compare_pages
from tree import HEADINGS, Node, Page, from_element, parse_fragment, split_front_matter


def render_html(folder: Path, name: str) -> Page:
    builder = html5lib.getTreeBuilder("etree", fullTree=True)
    data = (folder / name).read_bytes()
    # From bytes, so that a wrong charset shows as it would in a browser.
    parser = html5lib.HTMLParser(builder)
    root = from_element(parser.parse(data, default_encoding="utf-8", useChardet=False))
    page = Page("html5lib", f"/{name}", read(folder / name), root)
    is_utf8 = data.decode(errors="ignore").encode() == data
    if parser.documentEncoding != "utf-8" and is_utf8 and not data.isascii():
        page.error = f"the file is UTF-8, but declares {parser.documentEncoding}"
    return page


def check_html(job: Job) -> list[Result]:
    old = {name: render_html(job.source, name) for name in job.names}
    new = {name: render_html(job.translated, name) for name in job.present}
    for name, page in new.items():
        if page.error == old[name].error:
            page.error = ""
    return compare_pages(job, old, new)


def name_headings(root: Node) -> Node:
    """Give headings the id written after them, or else the one that GitHub would."""
    seen: Counter[str] = Counter()
    for node in root.walk():
        if node.tag not in HEADINGS or "id" in node.attributes:
            continue
        last = node.children[-1] if node.children else None
        if isinstance(last, str) and (match := re.search(r"\s*\{#([^\s}]+)\}\s*$", last)):
            node.attributes["id"] = match[1]
            node.children[-1] = last[: match.start()]
        elif match := re.search(r"\[\[(.+)\]\]\s*$", node.text()):
            node.attributes["id"] = match[1]
        else:
            slug = re.sub(r"[^\w -]", "", node.text().strip().lower()).replace(" ", "-")
            node.attributes["id"] = f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1
    return root


def component(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Read a self-closing JSX tag with expressions as code. CommonMark would take it for prose."""
    rest = state.src[state.bMarks[start] + state.tShift[start] : state.eMarks[end - 1]]
    match = re.match(r"<[A-Z]\w*\s[^<>]*?=\{(?:(?!\n\n).)*?/>[ \t]*$", rest, re.S | re.M)
    if match and not silent:
        state.push("html_block", "", 0).content = f"<pre>{html.escape(match[0])}</pre>"
        state.line = start + match[0].count("\n") + 1
    return bool(match)


def render_markdown(folder: Path, name: str, jsx: bool = False) -> Page:
    parser = MarkdownIt("commonmark").enable("table")
    if jsx:
        parser.block.ruler.before("html_block", "component", component, {"alt": ["paragraph"]})
    written = read(folder / name)
    root = parse_fragment(parser.render(split_front_matter(written)[1]))
    return Page("markdown-it", f"/{name}", written, name_headings(root))


def check_markdown(job: Job) -> list[Result]:
    old = {name: render_markdown(job.source, name) for name in job.names}
    new = {name: render_markdown(job.translated, name) for name in job.present}
    return compare_pages(job, old, new)


def from_json(tree: dict | str) -> Node | str:
    if isinstance(tree, str):
        return tree
    children = [from_json(child) for child in tree["children"]]
    return Node(tree["tag"], tree["attributes"], children, tree["flow"])


def render_mdx(folder: Path, names: list[str], npm_folder: Path) -> dict[str, Page]:
    texts = [read(folder / name) for name in names]
    # As --eval, the script finds its imports in the working directory.
    script = read(Path(__file__).with_name("compile_mdx.mjs"))
    output = subprocess.check_output(
        ["node", "--input-type=module", "--eval", script],
        input=json.dumps(texts).encode(),
        cwd=npm_folder,
    )
    pages = {}
    for name, text, outcome in zip(names, texts, json.loads(output), strict=True):
        pages[name] = Page("MDX", f"/{name}", text, error=outcome.get("error", ""))
        if "tree" in outcome:
            pages[name].root = name_headings(from_json(outcome["tree"]))
    return pages


def check_mdx(job: Job) -> list[Result]:
    old = render_mdx(job.source, job.names, job.npm_folder)
    new = render_mdx(job.translated, job.present, job.npm_folder)
    for name in job.names:
        if old[name].error:
            old[name] = render_markdown(job.source, name, jsx=True)
            if name in new:
                new[name] = render_markdown(job.translated, name, jsx=True)
    return compare_pages(job, old, new)
