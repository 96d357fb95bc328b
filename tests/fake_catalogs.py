"""Translates and updates catalogs with a function in place of the model."""

from fake_translation import fake_translator, shifted
from hypothesis import strategies as st

from shiftright.documents import translate_text
from shiftright.documents.formats import catalogs
from shiftright.documents.formats.document import FormatContext
from shiftright.inputs.languages import Pair
from shiftright.translation.records import Place

PLURALS = {
    "de": ["one", "other"],
    "ru": ["one", "few", "many", "other"],
    "pl": ["one", "few", "many", "other"],
    "ar": ["zero", "one", "two", "few", "many", "other"],
    "ja": ["other"],
}
# What a model may write that means something in one syntax or another.
AWKWARD = [
    "l'eau",
    '"so"',
    "a: b",
    "a #b",
    "@a",
    "?a",
    "- a",
    "a, [b]",
    "a & b",
    "a ]]> b",
    "*a",
    "no",
]
_PIECES = [
    "go",
    "Stop now.",
    "it's",
    '"so"',
    "é",
    "😀",
    "{{n}}",
    "%s",
    "<b>a</b>",
    "a: b",
    "#",
    "&",
]
texts = st.lists(st.sampled_from([*_PIECES, " ", " ", "\n", "\\", ", "]), max_size=6).map("".join)
names = st.sampled_from(["a", "b", "c", "d", "e.f", "g/h", "é"])


def trees(leaves):
    def groups(inner):
        return st.dictionaries(names, inner, max_size=4)

    return groups(st.recursive(leaves, lambda t: groups(t) | st.lists(t, max_size=3), max_leaves=8))


def context(target="de"):
    return FormatContext(Pair("en", target))


def read(text, format, target="de", is_translation=False):
    name = "the translation of en" if is_translation else "en"
    own = FormatContext(Pair("en", target), is_translation=is_translation)
    return catalogs.CatalogFile(text, format, name, own)


def messages(text, format, target="de", is_translation=False):
    found = read(text, format, target, is_translation).messages
    return {key: message.text for key, message in found.items()}


def translations(text, format):
    return messages(text, format, is_translation=True) if text.strip() else {}


def translate(text, format, target="de", function=shifted):
    return translate_text(fake_translator(function, Pair("en", target)), text, format)


def unchanged(text, format):
    return translate(text, format, "en", str)


def read_by_model(text, format, target="de"):
    translator = fake_translator(shifted, Pair("en", target))
    translate_text(translator, text, format)
    return translator.request.submitted


def update(source, existing, format, target="de", **changes):
    translator = fake_translator(shifted, Pair("en", target))
    present = read(existing, format, target, is_translation=True) if existing.strip() else None
    keys = changes.get("outdated", ()), changes.get("deleted", ())
    document = read(source, format, target).filled(present, *keys)
    passages = ((passage, Place()) for slot in document.slots for passage in slot.passages)
    return document.render(translator.translate_passages(passages))
