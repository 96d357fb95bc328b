"""A line of plain text keeps its own words, even where it looks like wrapped prose."""

import pytest
from fake_translation import fake_translator

from shiftright.documents import translate_text
from shiftright.translation.records import Place

WAYS = {
    "text": lambda translator, text: next(translator.translate([(text, "Input")])),
    "lines": lambda translator, text: "".join(
        translator.translate_lines(text.splitlines(keepends=True), Place())
    ),
    "document": translate_text,
}
TEXTS = {
    "interface": "Send me an email when someone replies to my post\nminutes are left to reply.\n",
    "address": "The Mill House in Station Road, Little Wick\nnear the old church.\n",
    "verse": "The tide went out and left the harbour dry\nand all the boats lay down to sleep.\n",
    "speakers": "I think we should go down to the harbour today\nno thanks i am tired.\n",
    "transcript": "so we went down to the harbour to look at the boats\nand then it rained\n",
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", TEXTS)
def test_each_line_is_read_alone(way, kind):
    text, translator = TEXTS[kind], fake_translator()
    assert WAYS[way](translator, text) == text.upper()
    assert translator.request.submitted == text.splitlines()


def test_wrapped_prose_is_read_whole_as_markdown():
    text, translator = TEXTS["verse"], fake_translator()
    translate_text(translator, text, "markdown")
    assert translator.request.submitted == [" ".join(text.split())]
