"""The manual stays true: its links lead somewhere, and its code and commands fit the product."""

import doctest
import re
import shlex
from ast import PyCF_ALLOW_TOP_LEVEL_AWAIT
from functools import cache
from itertools import groupby
from urllib.parse import unquote, urlsplit

import pytest
from manual import CONSOLE_COMMAND, ROOT, blocks, tokens
from typer.main import get_command

from shiftright.cli.main import app

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SHELL_OPERATORS = {"|", "||", "&", "&&", ";", "(", ")"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def inline(page, *kinds):
    return [
        child for token in tokens(page) for child in token.children or () if child.type in kinds
    ]


def anchors(page):
    """As GitHub makes them from the headings."""
    found = set()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            anchor = first = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            repeats = 0
            while anchor in found:
                repeats += 1
                anchor = f"{first}-{repeats}"
            found.add(anchor)
    return found


def leads_somewhere(page, link):
    parts = urlsplit(link)
    if parts.scheme:
        return True
    target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
    if not target.exists() or not target.is_relative_to(ROOT.resolve()):
        return False
    return not parts.fragment or unquote(parts.fragment) in anchors(target)


def invocations(script):
    """The arguments of each shiftright command in a shell script."""
    for line in script.replace("\\\n", " ").splitlines():
        if not re.search(r"(^|[\s;&|(])shiftright\s", line):
            continue
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, words in groupby(lexer, SHELL_OPERATORS.__contains__):
            words = [word for word in words if not re.match(r"[A-Z_]+=", word)]
            if words[:1] == ["shiftright"]:
                yield words[1:]


@cache
def flags_by_command():
    group = get_command(app)
    return {
        name: {"-h", "--help"}.union(*(p.opts + p.secondary_opts for p in command.params))
        for name, command in {"": group, **group.commands}.items()
    }


def unknown_words(arguments):
    command = "" if arguments[0].startswith("-") else arguments[0]
    if command not in flags_by_command():
        return [command]
    flags = [word.partition("=")[0] for word in arguments if re.match(r"--?[a-z]\S*$", word)]
    return [f"{command} {flag}" for flag in flags if flag not in flags_by_command()[command]]


@each_page
def test_links_lead_somewhere(page):
    links = [t.attrs.get("href") or t.attrs["src"] for t in inline(page, "link_open", "image")]
    assert [link for link in links if not leads_somewhere(page, link)] == []


@each_page
def test_python_compiles(page):
    sources = [block.content for block in blocks(page, "python")]
    for session in blocks(page, "pycon"):
        sources += [one.source for one in doctest.DocTestParser().get_examples(session.content)]
    for source in sources:
        assert compile(source, page.name, "exec", flags=PyCF_ALLOW_TOP_LEVEL_AWAIT)


@each_page
def test_commands_and_their_flags_exist(page):
    scripts = [block.content for block in blocks(page, "sh", "bash")]
    for session in blocks(page, "console"):
        scripts += [command for command, _ in CONSOLE_COMMAND.findall(session.content)]
    if page.name != "CHANGELOG.md":  # which may name what is gone
        scripts += [code.content for code in inline(page, "code_inline")]
    commands = [arguments for script in scripts for arguments in invocations(script)]
    assert [word for arguments in commands for word in unknown_words(arguments)] == []


def test_these_checks_find_faults():
    page = ROOT / "docs" / "models.md"
    assert leads_somewhere(page, "decoding.md#the-prefix-cache")
    assert not any(leads_somewhere(page, link) for link in ["#gone", "gone.md", "decoding.md#gone"])
    script = "echo a | A=1 shiftright chat -m x \\\n  --gone 'b; c' && shiftright went --model x"
    assert list(map(unknown_words, invocations(script))) == [["chat --gone"], ["went"]]
