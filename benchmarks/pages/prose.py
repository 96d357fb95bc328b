"""Find prose sentences, those that stayed English, and the warnings about them."""

import ast
import html
import re
from collections import defaultdict
from pathlib import Path

from outline import MARKERS, text_attributes
from results import read
from tree import UNSEEN, Node, Page, split_front_matter

BREAK = "\0"
SENTENCE_END = re.compile(
    r"""(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\b[DM]r\.)(?<!\b[A-Z]\.)"""
    r"""(?:(?<=[.!?])|(?<=[.!?]["'”’)])) (?![a-z])"""
)
WORD = re.compile(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")
WARNING = re.compile(r"""Warning: (.+?), line \d+: ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*") """)
LOREM_IPSUM = re.compile(
    r"\b(?:ac|ad|adipi\w+|aenean|aliqu\w+|amet|arcu|auctor|augue|conse[cq](?:tetur|uat)|cras"
    r"|curabitur|dapibus|dolor\w*|donec|duis|egestas|eget|elit|enim|erat|est|et|eu|facilisis|felis"
    r"|ipsum|lacus|ligula|lorem|luctus|magna|massa|mauris|metus|nam|nec|neque|nibh|nis[il]|nulla\w*"
    r"|nunc|orci|ornare|pellentesque|phasellus|porta|quam|quis\w*|risus|sapien|sed|sem|suspendisse"
    r"|tellus|tempor|tortor|turpis|ut|vel|velit|vestibulum|vitae|vivamus"
    r"|eros|magnis|montes|natoque|pharetra|sociis|sollicitudin)\b",
    re.I,
)

FORM_VALUES = ("textarea",)  # its text is data that the form sends, like an input's value

# An excerpt's markup, any of which may be cut off at its end.
MARKUP = re.compile(
    r"""
    (`+).*?(?:\1|$)
    | <(code|kbd|samp|var)\b.*?(?:</\2>|$)
    | <[/!A-Za-z][^>]*(?:>|$)
    | \]\([^)]*(?:\)|$) | \]\[[^\]]*(?:\]|$) | \[\^[^\]]*(?:\]|$)
    | \{[^}]*(?:\}|$)
    | :[a-z0-9_+-]+: | \+\+\S+\+\+ | &\#?\w*$
    """,
    re.S | re.X,
)


def collect(node: Node, translate: bool, attributes: list[str]) -> str:
    """A node's text, with BREAK around blocks. Adds the prose of attributes to `attributes`."""
    translate = node.translates(translate)
    # The generator writes the tooltips of footnote links and badges, not the page.
    generated = node.is_permalink() or node.has_class("footnote-backref", "mdx-badge__icon")
    if generated or node.tag in UNSEEN or node.tag in FORM_VALUES:
        return ""
    if node.is_code():
        code = "␣".join(node.text().replace("`", "").split())
        return BREAK if node.is_block() else f"`{code}`"
    if translate:
        names = text_attributes(node) & {"alt", "content", "placeholder", "title"}
        attributes += [node.attributes[name] for name in sorted(names & node.attributes.keys())]
    text = ""
    for child in node.children:
        if isinstance(child, Node):
            text += collect(child, translate, attributes)
        elif translate:
            text += child
    if node.tag == "br":
        return " "
    return BREAK + text + BREAK if node.is_block() else text


def long_words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))


def written_in(page: Page, texts: list[str]) -> list[str]:
    """Leaves out text that a shortcode or a hook brought in from another file."""
    known = long_words(page.written)
    return [text for text in texts if len(long_words(text) - known) * 2 <= len(long_words(text))]


def paragraphs(page: Page) -> list[str]:
    fields = split_front_matter(page.written)[0]
    found = [str(fields[key]) for key in ("title", "description") if key in fields]
    body = collect(page.root, True, found)
    return [MARKERS.sub(" ", text) for text in found + body.split(BREAK)]


def sentences(texts: list[str]) -> list[str]:
    """Those with four words or more outside code, of which three are lower-case."""
    found = []
    for text in texts:
        for sentence in SENTENCE_END.split(" ".join(text.split())):
            tokens = re.sub(r"`[^`]*`", " ", sentence).split()
            words = [token.strip("\"'“”‘’()[].,:;!?…*_") for token in tokens]
            words = [word for word in words if WORD.fullmatch(word)]
            if len(words) >= 4 and sum(word.islower() for word in words) >= 3:
                found.append(sentence)
    return found


def is_filler(sentence: str) -> bool:
    return len(LOREM_IPSUM.findall(sentence)) * 4 >= len(sentence.split())


def stayed_english(found: list[str], translation: list[str]) -> list[str]:
    text = " ".join(" ".join(translation).split())
    return [sentence for sentence in found if sentence in text]


def read_warnings(path: Path, names: list[str]) -> dict[str, list[str]]:
    """Each page's excerpts. A warning belongs to the longest name that its path ends with."""
    excerpts = defaultdict(list)
    for file, excerpt in WARNING.findall(read(path)):
        owners = [name for name in names if f"/{file}".endswith(f"/{name}")]
        if owners:
            excerpts[max(owners, key=len)].append(ast.literal_eval(excerpt))
    return excerpts


def letters(text: str) -> str:
    text = html.unescape(MARKUP.sub("", MARKERS.sub("", text)))
    return "".join(filter(str.isalpha, text)).lower()


def was_warned_of(sentence: str, excerpts: list[str]) -> bool:
    """The command may split sentences elsewhere, so a long enough overlap counts too."""
    whole = letters(sentence)
    for excerpt in excerpts:
        is_cut = len(excerpt) == 60 and excerpt.endswith("...")
        part = letters(excerpt.removesuffix("..."))
        if not part or not whole:
            continue
        if whole in part or (is_cut and whole.startswith(part)):
            return True
        if len(part) >= 20 and (part in whole or (is_cut and whole[:20] in part)):
            return True
    return False
