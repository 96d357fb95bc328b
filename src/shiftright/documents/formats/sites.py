"""What the site that a Markdown page belongs to means for the anchors of its headings."""

import os
import re
from collections.abc import Iterable, Set
from pathlib import Path
from typing import Literal, NamedTuple

from shiftright.files.reading import read_start

_LEVELS_UP = 4  # from the pages to the site's settings
_FRAGMENT = re.compile(r"#([\w-]+)")
_FENCED = re.compile(r"^[ \t]*(```+|~~~+)(?:[\s\S]*?^[ \t]*\1|[\s\S]*)", re.MULTILINE)
_SHORTCODE = re.compile(r"\A\+\+\+|^\{\{[<%] *[\w/]", re.MULTILINE)
_ATTRIBUTE_LIST = re.compile(r"^#+ .* \{ #[\w-]+ \}\s*$|[)\]]\{ \.[\w-]+ \}", re.MULTILINE)


class Site(NamedTuple):
    # The generator, if it is known to let a heading name its anchor.
    generator: Literal["hugo", "mkdocs", None] = None
    fragments: Set[str] = frozenset()  # what follows a # anywhere, as in the links to anchors
    asked: dict[str, bool] | None = None  # takes the anchors that a page's translation depends on

    def links_to(self, anchor: str) -> bool:
        if self.asked is not None:
            self.asked[anchor] = anchor in self.fragments
        return anchor in self.fragments

    def with_page(self, text: str) -> "Site":
        """Return the site with the generator that this page's syntax shows, if it has none."""
        if self.generator:
            return self
        if _ATTRIBUTE_LIST.search(text := without_fenced_code(text)):
            return self._replace(generator="mkdocs")
        return self._replace(generator="hugo") if _SHORTCODE.search(text) else self


def without_fenced_code(text: str) -> str:
    """Remove code blocks, since an example of some syntax does not show that a page uses it."""
    return _FENCED.sub("", text)


def fragments_in(text: str) -> set[str]:
    return set(_FRAGMENT.findall(text))


def find_site(folder: Path, pages: Iterable[Path] = ()) -> Site:
    """Describe a site from the settings in or above the folder, and from these pages."""
    site, fragments = Site(_generator(folder)), set[str]()
    for page in pages:
        text = read_start(page)
        is_hugos = page.name == "_index.md" and not site.generator
        site = Site("hugo") if is_hugos else site.with_page(text)
        fragments |= fragments_in(text)
    return Site(site.generator, fragments)


def _generator(folder: Path) -> Literal["hugo", "mkdocs", None]:
    for place in [folder.resolve(), *folder.resolve().parents][: _LEVELS_UP + 1]:
        if any(os.path.isfile(place / f"hugo.{ending}") for ending in ("toml", "yaml", "json")):
            return "hugo"
        for settings in place / "mkdocs.yml", place / "mkdocs.yaml":
            if re.search(r"(?m)^[^#\n]*\battr_list\b", read_start(settings)):
                return "mkdocs"
    return None
