"""What `Model.explain` returns: a trace that can show itself."""

import html
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shiftright.explain.html_page import render_page
from shiftright.explain.table import render_table
from shiftright.explain.trace import Trace, TracedSentence, TracedTranslation
from shiftright.files.outputs import open_output

JSON_VERSION = 2  # the first had no such field, and no sentences


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Trace):
    """A trace that prints as a table of steps, and shows as a page in a notebook.

    For a translation, the steps are those of its first decode, and `sentences` has them all.
    """

    translation: TracedTranslation | None = None

    @classmethod
    def of(cls, trace: Trace, translation: TracedTranslation | None = None) -> "Explanation":
        return cls(**vars(trace), translation=translation)

    @property
    def text(self) -> str:
        return self.translation.text if self.translation else self.result.text

    @property
    def sentences(self) -> list[TracedSentence]:
        return self.translation.sentences if self.translation else []

    @property
    def step_count(self) -> int:
        """The number of traced steps, over all sentences."""
        traces = self.translation.traces if self.translation else [self]
        return sum(len(trace.steps) for trace in traces)

    @property
    def token_ids(self) -> list[int]:
        return self.result.token_ids

    def to_dict(self) -> dict[str, Any]:
        sentences = [sentence.to_dict(Trace.to_dict) for sentence in self.sentences]
        own = {"version": JSON_VERSION, "text": self.text, "sentences": sentences}
        return super().to_dict() | own

    def html(self) -> str:
        """Return the trace as one page that needs no other file and no network."""
        return render_page(self, self.translation)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the page. Without `overwrite`, a file that may be a person's work is refused."""
        with open_output(Path(path), overwrite=overwrite) as write:
            write(self.html())

    def __str__(self) -> str:
        return render_table(self, self.translation)

    def __repr__(self) -> str:
        return f"<Explanation of {self.step_count} steps: {self.text!r}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and ids apart from the notebook's, and from other traces.
        return (
            '<iframe title="shiftright trace" sandbox="allow-scripts" '
            f'style="width: 100%; height: 800px; border: 0" srcdoc="{html.escape(self.html())}">'
            "</iframe>"
        )
