"""Run `mkdocs build --strict` on other pages, and save each page's address and article as JSON.

Usage, in the folder of mkdocs.yml: python build_mkdocs.py DOCS_DIR SITE_DIR PAGES.json
"""

import json
import logging
import sys
from pathlib import Path

from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort
from mkdocs.plugins import BasePlugin
from mkdocs.utils.yaml import yaml_load

OFFLINE_PLUGINS = {"blog", "meta", "minify", "search", "tags"}  # others might fetch


class Recorder(BasePlugin):
    def __init__(self):
        self.pages = {}

    def on_page_context(self, context, page, config, nav):
        self.pages[page.file.src_uri] = {"url": f"/{page.url}", "html": page.content}

    def on_post_build(self, config):
        Path(sys.argv[3]).write_text(json.dumps(self.pages))


def plugin_name(entry: str | dict) -> str:
    return entry if isinstance(entry, str) else next(iter(entry))


def main() -> None:
    logging.basicConfig(format="%(levelname)s %(message)s")
    with open("mkdocs.yml", "rb") as file:
        own = yaml_load(file)
    config = load_config(
        "mkdocs.yml",
        docs_dir=sys.argv[1],
        site_dir=sys.argv[2],
        strict=True,
        validation=own.get("validation", {}) | {"anchors": "warn"},
        plugins=[p for p in own.get("plugins", []) if plugin_name(p) in OFFLINE_PLUGINS],
    )
    config.extra.pop("analytics", None)
    config.plugins["recorder"] = Recorder()
    config.plugins.on_startup(command="build", dirty=False)
    try:
        build(config)
    except Abort as error:
        sys.exit(error.message)


if __name__ == "__main__":
    main()
