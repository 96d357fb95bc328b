"""Compare rendered pages with their translations."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from links import Site, broken_links, follow_moved_pages
from outline import Outliner, Part
from prose import paragraphs, written_in
from results import Job, Result, short
from tree import Page, split_front_matter

TEXT_FIELDS = {"description", "linkTitle", "sidebar_label", "subtitle", "summary", "title"}
HTML_SYNTAX = r"</?[A-Za-z]|&#?\w+;|[\ufffd\ue000-\uf8ff]"
MARKDOWN_SYNTAX = (
    r"[*`|\\{}\[\]^$]|(?<!\w)_|_(?!\w)|~~|==|\+\+|:::|!!!|\?\?\?|(?<!\S)#+(?!\S)|:[a-z]+-[\w-]+:|"
    + HTML_SYNTAX
)


def describe(parts: tuple[Part, ...]) -> str:
    labels = " ".join(short(part.label, 40) for part in parts[:4]) + " ..." * (len(parts) > 4)
    return f"{labels} {short(parts[0].text, 50)!r}" if parts else "nothing"


def contrast(old: str, new: str) -> str:
    """Both, from just before their first difference."""
    same = 0
    while same < len(old) and old[same] == new[same : same + 1]:
        same += 1
    start = max(0, same - 30)
    return f"{old[start:][:70]!r} -> {new[start:][:70]!r}"


def compare_runs(old: Part, new: Part, syntax: str) -> Iterator[str]:
    lost = Counter(old.inline) - Counter(new.inline)
    gained = Counter(new.inline) - Counter(old.inline)
    leaked = Counter(re.findall(syntax, new.text)) - Counter(re.findall(syntax, old.text))
    faults = [
        f"{verb} {', '.join(short(item, 90) for item in list(items)[:3])}"
        for verb, items in (("lost", lost), ("gained", gained), ("leaked", leaked))
        if items
    ]
    if lost.total() == gained.total() == 1 and not leaked:
        faults = [f"changed {contrast(*lost, *gained)}"]
    if faults:
        yield f"{'; '.join(faults)} in {short(old.text, 50)!r} -> {short(new.text, 50)!r}"


def compare_parts(old: Part, new: Part, syntax: str) -> Iterator[str]:
    if old.label != new.label:
        yield f"{short(old.label, 120)} became {short(new.label, 120)} at {short(old.text, 50)!r}"
    elif old.label == "text":
        yield from compare_runs(old, new, syntax)
    elif old.code != new.code:
        yield f"code in {old.label}: {contrast(old.code, new.code)}"
    else:
        yield from compare_children(old.parts, new.parts, syntax)


def compare_children(old: tuple[Part, ...], new: tuple[Part, ...], syntax: str) -> Iterator[str]:
    stretches = [(old, new)]
    if [part.label for part in old] != [part.label for part in new]:
        opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        stretches = [(old[a:b], new[c:d]) for _, a, b, c, d in opcodes]
    for before, after in stretches:
        if len(before) != len(after):
            yield f"{describe(before)} became {describe(after)}"
            continue
        for pair in zip(before, after, strict=True):
            yield from compare_parts(*pair, syntax)


def compare_front_matter(old: dict, new: dict) -> Iterator[str]:
    if old and not new:
        yield "the front matter is gone, or does not parse"
        return
    for key in old | new:
        before, after = old.get(key), new.get(key)
        is_text = all(isinstance(value, str) and value.strip() for value in (before, after))
        if isinstance(before, dict) and isinstance(after, dict):
            yield from compare_front_matter(before, after)
        elif before != after and not (key in TEXT_FIELDS and is_text):
            yield f"front matter {key}: {short(repr(before))} -> {short(repr(after))}"


def compare_page(name: str, old: Page, new: Page) -> Result:
    if new.error:
        return Result(name, old.tool, [f"{old.tool}: {short(new.error, 300)}"])
    outliner = Outliner(old)
    outlines = [outliner.block(page.root, page.root) for page in (old, new)]
    fields = [split_front_matter(page.written)[0] for page in (old, new)]
    syntax = HTML_SYNTAX if old.tool == "html5lib" else MARKDOWN_SYNTAX
    differences = [*compare_front_matter(*fields), *compare_parts(*outlines, syntax)]
    return Result(name, old.tool, differences, written_in(old, paragraphs(old)), paragraphs(new))


def compare_pages(job: Job, old: dict[str, Page], new: dict[str, Page]) -> list[Result]:
    """Pages that `new` lacks stand in untranslated, so that their links are followed too."""
    source, translated = Site(old), Site(old | new)
    faults = {name: broken_links(source, translated, name) for name in old}
    follow_moved_pages(source, translated)
    results = {n: compare_page(n, old[n], new[n]) for n in job.present if n in old}
    for name in old:
        for target, fault in faults[name]:
            if name in results:
                results[name].differences.append(fault)
            elif target in results:
                results[target].differences.append(f"from {name}: {fault}")
    return list(results.values())
