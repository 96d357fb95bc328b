"""A translated heading keeps the anchor that its source had, so that links to it still work.

Site generators make anchors from a heading's words, by one of two rules. Where the generator is
known, the heading names its old anchor. Elsewhere it gets empty links as anchors, which all take.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import regex
from markdown_it.token import Token

from shiftright.documents.formats.markdown.inline import is_attribute_list
from shiftright.documents.formats.sites import Site
from shiftright.translation.passages import (
    Mark,
    Passage,
    Role,
    cut,
    joined,
    marks_by_offset,
    outline,
    tidied,
)

_OWN_ANCHOR = re.compile(r"\{[^{}]*(?:#|\bid=)[^{}]*\}\s*$|\[\[[^\]]+\]\]\s*$")
_EMPTY_LINK = re.compile(r'<a id="[^"]*"></a>')


class OldAnchors(NamedTuple):
    links: Sequence[str] = ()  # to be written as <a id="...">
    name: str = ""  # to be written in an attribute list
    spelling: str = "{{#{}}}"  # of that list
    slugs: tuple[str, ...] = ()  # what each rule made of the source

    def added_to(self, heading: Passage, source: Passage) -> Passage:
        """Add the anchors after a heading's words, and before its attributes, which come last."""
        parts, end = list(heading), _end_of_words(heading)
        present, ending = cut(heading, [end])[1], cut(source, [_end_of_words(source)])[1]
        if present and joined(present) != joined(ending):  # a person's has the earlier anchors
            heading = parts = tidied([*cut(heading, [end])[0], *ending])
        words = "".join(part for part in parts if isinstance(part, str)).strip()
        is_same = self.slugs == (_github_slug(words), _python_slug(words))
        if is_same or not (self.links or self.name):
            return heading
        links = Mark("".join(f'<a id="{name}"></a>' for name in self.links), Role.HIDDEN)
        attributes = self.spelling.format(self.name) if self.name else ""
        if len(parts) > 1:
            space, last = parts[-2:]
            if is_attribute_list(last) and isinstance(space, str) and space.endswith(" "):
                parts[-2:], own = [space.rstrip()], joined([last])
                attributes = f"{attributes.rstrip(' }')} {own.lstrip('{: ')}" if attributes else own
        return (
            [*parts, links, " ", Mark(attributes, Role.HIDDEN)] if attributes else [*parts, links]
        )


class Anchors:
    """Finds the old anchors of one page's headings and tabs, in order."""

    def __init__(self, site: Site, is_mdx: bool, own_fragments: set[str]) -> None:
        self._site = site
        self._is_mdx = is_mdx
        self._own_fragments = own_fragments
        self._github: Counter[str] = Counter()
        self._python: Counter[str] = Counter()
        self._section = ""

    def of_heading(self, source: str, tokens: Sequence[Token], is_title: bool) -> OldAnchors:
        if _OWN_ANCHOR.search(source):
            return OldAnchors()
        github = _numbered(_github_slug(_shown(tokens, with_icons=True)), "-", self._github)
        python = _numbered(_python_slug(_shown(tokens, with_icons=False)), "_", self._python)
        self._section = python
        return self._for_site(github, python, is_title)._replace(slugs=(github, python))

    def _for_site(self, github: str, python: str, is_title: bool) -> OldAnchors:
        names = [name for name in dict.fromkeys([github, python]) if name]
        if self._is_mdx:  # Docusaurus gives a title no anchor, and would show one in its menus
            return OldAnchors([name for name in names if not is_title or self._is_linked(name)])
        if self._site.generator == "hugo" and github:  # it drops HTML unless told otherwise
            return OldAnchors(name=github)
        # MkDocs' blog finds no other kind of anchor, but would put a title's into the address.
        if self._site.generator == "mkdocs" and python and not is_title:
            links = [github] if github != python and self._is_linked(github) else []
            is_like_an_issue = python[0].isdigit()  # an extension would make a link of #12
            return OldAnchors(links, python, '{{ id="{}" }}' if is_like_an_issue else "{{ #{} }}")
        return OldAnchors(names)

    def of_tab(self, tokens: Sequence[Token]) -> OldAnchors:
        """Return the anchor that MkDocs can make from a tab's label and the heading above."""
        name = f"{self._section}-{_github_slug(_shown(tokens, with_icons=False))}"
        return OldAnchors([name] if self._is_linked(name) else [])

    def _is_linked(self, name: str) -> bool:
        return name in self._own_fragments or self._site.links_to(name)


def _end_of_words(heading: Passage) -> int:
    """Return the offset after which a heading has only empty links and an attribute list."""
    text, marks = outline(heading, tag="_"), marks_by_offset(heading)
    end = len(text.rstrip(" "))
    while True:
        last = [marks.get(at, "?") for at in (end - 2, end - 1)]
        if _EMPTY_LINK.fullmatch(joined(last)):
            end -= 2
        elif is_attribute_list(last[1]):
            end -= 1
        else:
            return end
        end = len(text[:end].rstrip(" "))


def _shown(tokens: Sequence[Token], with_icons: bool) -> str:
    roles = (Role.WORD, Role.ORNAMENT) if with_icons else (Role.WORD,)
    texts = []
    for token in tokens:
        if token.type in ("text", "text_special", "code_inline"):
            texts.append(token.content)
        elif token.type == "softbreak":
            texts.append(" ")
        elif token.type == "autolink" or token.meta.get("role") in roles:
            texts.append(token.meta["source"])
    return "".join(texts).strip()


def _github_slug(text: str) -> str:
    """Make an anchor as GitHub, Docusaurus and Hugo do."""
    return regex.sub(r"[^\p{L}\p{M}\p{Nd}_ -]", "", text.lower()).replace(" ", "-")


def _python_slug(text: str) -> str:
    """Make an anchor as Python-Markdown and MkDocs do."""
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", letters).strip().lower())


def _numbered(slug: str, separator: str, seen: Counter[str]) -> str:
    seen[slug] += 1
    return f"{slug}{separator}{seen[slug] - 1}" if seen[slug] > 1 else slug
