"""Follow links between the pages of one folder, down to their fragments."""

import posixpath
import re
from urllib.parse import unquote, urljoin, urlsplit

from tree import HEADINGS, Page, split_front_matter


def plain(path: str) -> str:
    """The same for a.md, a.html, a and a/index.html."""
    return re.sub(r"(/index)?(\.(mdx?|html?))?/?$", "", unquote(path), count=1)


def places(page: Page) -> dict[str, str]:
    """Where each id leads. Headings and tabs go by number, since their ids may change."""
    found: dict[str, str] = {}
    headings = [node for node in page.root.walk() if node.tag in HEADINGS]
    tabs = [node for node in page.root.walk() if node.is_tab()]
    numbered = {tab: f"tab {number}" for number, tab in enumerate(tabs, 1)}
    by_id = {tab.attributes.get("id"): numbered[tab] for tab in tabs}
    for label in (node for node in page.root.walk() if node.tag == "label"):
        if tab := by_id.get(label.attributes.get("for")):
            numbered |= dict.fromkeys(label.walk(), tab)
    for number, heading in enumerate(headings, 1):
        numbered |= dict.fromkeys(heading.walk(), f"heading {number}")
    for node in page.root.walk():
        for attribute in ("id", "name") if node.tag == "a" else ("id",):
            if value := node.attributes.get(attribute):
                found.setdefault(value, numbered.get(node, f"<{node.tag}>"))
    return found


class Site:
    def __init__(self, pages: dict[str, Page]):
        self.pages = pages
        self.places = {name: places(page) for name, page in pages.items()}
        self.names = {plain(page.url): name for name, page in pages.items()}
        for name, page in pages.items():
            fields = split_front_matter(page.written)[0]
            if "id" in fields:  # Docusaurus serves a page under its id
                alias = posixpath.join(posixpath.dirname(page.url), str(fields["id"]))
                self.names.setdefault(alias, name)

    def heading_count(self, name: str) -> int:
        return sum(node.tag in HEADINGS for node in self.pages[name].root.walk())

    def target(self, name: str, href: str) -> str | None:
        """The page that a link on page `name` leads to."""
        if re.match(r"[\w+.-]+:|//", href.strip()):
            return None
        path = plain(urlsplit(urljoin(self.pages[name].url, href)).path)
        if href.startswith("/") and path not in self.names:  # the site may have a prefix
            path = "/" + path[1:].partition("/")[2]
        return self.names.get(path)

    def fragment_links(self, name: str) -> list[tuple[str, str]]:
        """The page and the fragment of every link that resolves."""
        found = []
        for node in self.pages[name].root.walk():
            href = node.attributes.get("href", "")
            if "#" in href and not node.is_permalink():
                target, fragment = self.target(name, href), unquote(href.partition("#")[2])
                if target and fragment in self.places[target]:
                    found.append((target, fragment))
        return list(dict.fromkeys(found))


def follow_moved_pages(source: Site, translated: Site) -> None:
    """Point links at a page's old address where the generator derives it from the title."""
    moved = {n for n, page in translated.pages.items() if page.url != source.pages[n].url}
    for name in sorted(moved):
        print(f"MOVED {name}: {source.pages[name].url} is now {translated.pages[name].url}")
    for site in source, translated:
        for name, page in site.pages.items():
            for node in page.root.walk():
                path, mark, fragment = node.attributes.get("href", "").partition("#")
                target = site.target(name, path) if path else None
                if target in moved:
                    node.attributes["href"] = source.pages[target].url + mark + fragment


def broken_links(source: Site, translated: Site, name: str) -> list[tuple[str, str]]:
    """The target page and the fault of each link on page `name` that has stopped working."""
    faults = []
    for target, fragment in source.fragment_links(name):
        if translated.pages[target].error:
            continue
        before, after = source.places[target][fragment], translated.places[target].get(fragment)
        # Numbers say nothing once a heading is lost, and that page fails by itself.
        comparable = source.heading_count(target) == translated.heading_count(target)
        if after is None:
            faults.append((target, f"dead link to {target}#{fragment}"))
        elif after != before and comparable:
            faults.append((target, f"{target}#{fragment} leads to {after}, not {before}"))
    return faults
