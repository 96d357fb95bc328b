"""Pages that render only as part of a site: MkDocs and Hugo."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from results import Job, Result, read, short
from structure import compare_pages
from tree import Page, parse_fragment

# One more Hugo page, which lists the content of all the others.
LISTING_PAGE = "---\nlayout: all-pages\noutputs: [html]\nbuild: {list: never}\n---\n"
LISTING_LAYOUT = """
{{- $all := dict -}}
{{- range $page := site.Pages -}}{{- with .File -}}
  {{- $all = merge $all (dict .Path (dict "url" $page.RelPermalink "html" $page.Content)) -}}
{{- end -}}{{- end -}}
{{- jsonify $all | safeHTML -}}
"""


@dataclass
class Build:
    passed: bool
    log: list[str]
    pages: dict[str, dict] | None  # None if the build stopped early

    def lines(self, level: str) -> list[str]:
        return [line for line in self.log if line.upper().startswith(level)]


Builder = Callable[[Job, Path], Build]


def run(command: list, folder: Path, listing: Path, **variables: str) -> Build:
    listing.unlink(missing_ok=True)
    done = subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True
    )
    pages = json.loads(read(listing)) if listing.exists() else None
    return Build(done.returncode == 0, (done.stdout + done.stderr).splitlines(), pages)


def build_mkdocs(job: Job, content: Path) -> Build:
    script = Path(__file__).with_name("build_mkdocs.py")
    listing = content.parent / "pages.json"
    command = [sys.executable, "-B", script, content, content.parent / "site", listing]
    return run(command, job.source.parent, listing)


def build_hugo(job: Job, content: Path) -> Build:
    site = content.parent
    skipped = shutil.ignore_patterns(".git", "public", content.name)
    shutil.copytree(job.source.parent, site, ignore=skipped, dirs_exist_ok=True)
    (content / "all-pages.md").write_text(LISTING_PAGE)
    (site / "layouts").mkdir(exist_ok=True)
    (site / "layouts/all-pages.html").write_text(LISTING_LAYOUT)
    command = ["hugo", "build", "--buildDrafts", "--cacheDir", site / "cache"]
    if job.themes:
        command += ["--themesDir", job.themes.resolve()]
    offline = {"HUGO_SECURITY_HTTP_URLS": "none", "HUGO_MODULE_PROXY": "off"}
    listing = site / "public/all-pages/index.html"
    build = run(command, site, listing, HUGO_ENABLEGITINFO="false", **offline)
    return build if build.passed else Build(False, build.log, None)


def render(job: Job, tool: str, builder: Builder, names: list[str]) -> tuple[Build, dict]:
    """Build the site with the translations of `names`. Gives the first build, and the pages."""
    with tempfile.TemporaryDirectory() as folder:
        content = Path(folder, job.source.name)
        # A file that the translation lacks, such as an image, is missing from its build too.
        shutil.copytree(job.translated if names else job.source, content)
        for name in set(job.names) - set(names) if names else ():
            (content / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(job.source / name, content / name)
        first = build = builder(job, content)
        errors: dict[str, str] = {}
        # A page that stops the build fails, and its source stands in for another try.
        while build.pages is None:
            culprits = {
                name: line.replace(f"{content}/", "")
                for line in build.lines("ERROR")
                for name in names
                if name not in errors and (f"{content / name}" in line or f"'{name}'" in line)
            }
            if not culprits:
                sys.exit("\n".join([f"The {tool} build failed:", *build.log[-20:]]))
            for name in culprits:
                shutil.copyfile(job.source / name, content / name)
            errors |= culprits
            build = builder(job, content)
        pages = {}
        for name in job.names:
            pages[name] = Page(tool, f"/{name}", read(content / name), error="it is not built")
            if built := build.pages.get(name):
                pages[name].url, pages[name].root = built["url"], parse_fragment(built["html"])
                pages[name].error = errors.get(name, "")
        return first, pages


def check_site(job: Job, tool: str, builder: Builder, title: str) -> list[Result]:
    before, old = render(job, tool, builder, [])
    after, new = render(job, tool, builder, job.present)
    for side, build in ("source", before), ("translation", after):
        verdict = "passes" if build.passed else "fails"
        print(f"{title} of the {side}: {verdict} (warnings: {len(build.lines('WARN'))})")
    added = [line for line in after.lines("WARN") if line not in before.log]
    print(f"Build warnings that only the translation has: {len(added)}")
    for line in added[:3]:
        print(f"    {short(line, 220)}")
    for name in [name for name, page in old.items() if page.error]:
        print(f"SKIPPED {name}: the source's build leaves it out")
        del old[name], new[name]
    return compare_pages(job, old, new)


def check_mkdocs(job: Job) -> list[Result]:
    return check_site(job, "MkDocs", build_mkdocs, "Strict build")


def check_hugo(job: Job) -> list[Result]:
    return check_site(job, "Hugo", build_hugo, "Build")
