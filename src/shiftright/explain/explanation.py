"""What `Model.explain` returns: a trace that can show itself."""

import html
import os
from pathlib import Path

from shiftright.explain.html_page import render_page
from shiftright.explain.table import render_table
from shiftright.explain.trace import Trace
from shiftright.files.writing import open_output


class Explanation(Trace):
    """Prints as a table of steps, and shows as a page in a notebook."""

    @property
    def text(self) -> str:
        return self.result.text

    @property
    def token_ids(self) -> list[int]:
        return self.result.token_ids

    def html(self) -> str:
        """One page that needs no other file and no network."""
        return render_page(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page. An existing file is replaced only once the new one is complete."""
        with open_output(Path(path)) as write:
            write(self.html())

    def __str__(self) -> str:
        return render_table(self)

    def __repr__(self) -> str:
        return f"<Explanation of {len(self.steps)} steps: {self.text!r}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and ids apart from the notebook's, and from other traces.
        return (
            '<iframe title="shiftright trace" sandbox="allow-scripts" '
            f'style="width: 100%; height: 800px; border: 0" srcdoc="{html.escape(self.html())}">'
            "</iframe>"
        )
