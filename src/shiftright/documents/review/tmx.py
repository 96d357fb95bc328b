"""Reads a translation memory in TMX, as a stream, since it may be very large."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple
from xml.parsers import expat

from shiftright.documents.formats.document import FileName
from shiftright.documents.formats.xml.tree import sniff_encoding, without_forbidden
from shiftright.errors import OtherLanguages, ShiftrightError, Unreadable
from shiftright.files.reading import NotText, decode_chunks, is_encoding, open_binary
from shiftright.inputs import languages

_CHUNK_BYTES = 1 << 16
_CONTROL_REFERENCE = re.compile(r"&#(?:x0*(1?[0-9A-Fa-f])|0*([12]?\d|3[01]));")
# XML forbids these, but tools pass them on from Word: a line break and two kinds of hyphen.
_WORD_CONTROLS = {0x0B: "&#10;", 0x1E: "\u2011", 0x1F: "\xad"}
_CODES = ("bpt", "ept", "it", "ph", "ut")  # they hold the original's markup, not its text
_NOT_A_SPELLING = re.compile(r"\s*$|\{?\\[a-z]|\}$")  # nothing, or RTF


class TmxUnit(NamedTuple):
    source: str
    target: str
    rank: tuple[int, str]  # of two for one source, the higher counts: by language, then by date


def read_memory(
    path: FileName, source: str | None = None, target: str | None = None
) -> dict[str, str]:
    """Return each text's newest translation. Inline codes come as the markup that they hold.

    A language that is not named is taken from the file, if that leaves no choice.
    """
    pairs: dict[str, str] = {}
    ranks: dict[str, tuple[int, str]] = {}
    for unit in read_units(path, source, target):
        if unit.rank >= ranks.get(unit.source, unit.rank):
            pairs[unit.source], ranks[unit.source] = unit.target, unit.rank
    return pairs


def read_units(
    path: FileName, source: str | None, target: str | None, keeps_tags: bool = True
) -> Iterator[TmxUnit]:
    """Yield the units that have text in both languages, in the file's order."""
    return _TmxParser(path, source, target, keeps_tags).units()


class _Variant(NamedTuple):
    language: str
    date: str
    pieces: list[str]


class _Code(NamedTuple):
    name: str
    attributes: dict[str, str]
    start: int  # among its variant's pieces


class _TmxParser:
    def __init__(self, path: FileName, source: str | None, target: str | None, tags: bool) -> None:
        self._path, self._source, self._target, self._keeps_tags = path, source, target, tags
        self._is_target_named = bool(target)
        self._ready: list[TmxUnit] = []
        self._seen: dict[str, None] = {}  # the languages
        self._has_root = self._has_pair = self._is_in_segment = False
        self._date = ""
        self._variants: list[_Variant] = []
        self._codes: list[_Code] = []  # that are open
        self._numbers: dict[str, str] = {}  # of a segment's pairs of codes
        self._chosen = cache(self._choose)
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = parser.SkippedEntityHandler = self._entity

    def units(self) -> Iterator[TmxUnit]:
        try:
            for chunk in _without_controls(_chunks(self._path)):
                self._parser.Parse(chunk)
                yield from self._ready
                self._ready.clear()
            self._parser.Parse("", True)
        except expat.ExpatError as error:
            reason = expat.ErrorString(error.code)
            cause = f"line {error.lineno}, column {error.offset + 1} is not valid XML ({reason})"
            raise _error(self._path, f"{cause}. Export it again as TMX") from None
        yield from self._ready  # expat may hold text back until the end
        if self._seen and not self._has_pair:
            wanted = f"from {self._source or 'one language'} to {self._target or 'another'}"
            cause = f"it has nothing {wanted}. Its languages are {self._listed()}"
            raise _error(self._path, cause, OtherLanguages)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if not self._has_root and name != "tmx":
            raise _error(self._path, f"it begins with <{name}>, not <tmx>. Export it as TMX")
        self._has_root = True
        if self._is_in_segment:
            if name in _CODES:
                self._codes.append(_Code(name, attributes, len(self._variants[-1].pieces)))
        elif name == "seg" and self._variants:
            self._is_in_segment, self._numbers = True, {}
        elif name == "tuv":
            language = (attributes.get("xml:lang") or attributes.get("lang") or "").strip()
            if not language:
                line = self._parser.CurrentLineNumber
                raise _error(self._path, f"line {line} has a <tuv> without xml:lang. Add it")
            self._variants.append(_Variant(language, _date(attributes) or self._date, []))
        elif name == "tu":
            self._date, self._variants = _date(attributes), []
        elif name == "header" and attributes.get("srclang", "*").strip()[:1].isalpha():
            self._source = self._source or attributes["srclang"].strip()

    def _text(self, text: str) -> None:
        if self._is_in_segment:
            self._variants[-1].pieces.append(text)

    def _end(self, name: str) -> None:
        if name == "seg":
            self._is_in_segment = False
        elif name in _CODES and self._codes:
            code, pieces = self._codes.pop(), self._variants[-1].pieces
            pieces[code.start :] = [self._spelled(code, "".join(pieces[code.start :]))]
        elif name == "tu" and not self._is_in_segment:
            self._end_unit()

    def _spelled(self, code: _Code, content: str) -> str:
        """Return an inline code's markup, or a numbered tag such as <1> if it holds none."""
        name, attributes, _ = code
        is_opening = name == "bpt" or attributes.get("pos") == "begin"
        is_closing = name == "ept" or attributes.get("pos") == "end"
        is_paired = is_opening or is_closing
        is_blank = _NOT_A_SPELLING.match(content) or (is_paired and content == "{}")
        if not self._keeps_tags and (is_paired or is_blank or content.startswith("<")):
            return "" if is_paired else " "
        if not is_blank:
            return content
        # i links a pair's two ends, and x the same code in two languages.
        own = attributes.get("x") or attributes.get("i") or str(len(self._numbers) + 1)
        number = self._numbers.setdefault(attributes.get("i") or f"alone {own}", own)
        return f"<{number}>" if is_opening else f"</{number}>" if is_closing else f"<{number}/>"

    def _end_unit(self) -> None:
        texts = {variant.language: variant for variant in self._variants if _joined(variant)}
        if chosen := self._chosen(tuple(texts)):
            source, target, closeness = texts[chosen[0]], texts[chosen[1]], chosen[2]
            self._ready.append(TmxUnit(_joined(source), _joined(target), (closeness, target.date)))
            self._has_pair = True

    def _choose(self, offered: tuple[str, ...]) -> tuple[str, str, int] | None:
        """Return a unit's source and target language, and how close that target is to ours."""
        self._seen |= dict.fromkeys(offered)
        if len(offered) < 2:
            return None
        if not self._source:
            raise self._undecided()
        source = languages.closest(self._source, offered)
        others = [code for code in offered if code != source]
        if source and not self._is_target_named:
            self._target = self._target or others[0]
            if any(languages.closest(self._target, [code]) is None for code in others):
                raise self._undecided()
        target = self._target and languages.closest(self._target, others)
        if not (source and target and self._target):
            return None
        wanted, found = (languages.parse(code).territory for code in (self._target, target))
        if wanted and found and not languages.is_same_language(self._target, target):
            return None
        return source, target, 2 if found == wanted else int(not found)

    def _entity(self, name: str, *_: object) -> None:
        line = self._parser.CurrentLineNumber
        raise _error(self._path, f"line {line} has the entity {name}. Put its text in its place")

    def _undecided(self) -> Exception:
        return _error(self._path, f"it has {self._listed()}. Choose two with --from and --to")

    def _listed(self) -> str:
        return f"{', '.join(self._seen):.300}"


def _joined(variant: _Variant) -> str:
    return "".join(variant.pieces).strip()


def _date(attributes: dict[str, str]) -> str:
    return attributes.get("changedate") or attributes.get("creationdate") or ""


def _chunks(path: FileName) -> Iterator[str]:
    """Yield the text of a file that may be gzipped, without the space before its first tag."""
    try:
        with open_binary(path, str(path)) as file:
            start = file.read(_CHUNK_BYTES)
            if not is_encoding(encoding := sniff_encoding(start)):
                raise NotText(str(path), f"it is in {encoding}, an unknown encoding")
            data = chain([start], iter(lambda: file.read(_CHUNK_BYTES), b""))
            texts = decode_chunks(data, str(path), encoding, allows_nul=True)
            yield next(texts).lstrip()
            yield from texts
    except NotText as error:
        raise _error(path, f"{error.cause}. Save it as UTF-8") from None
    except Unreadable as error:
        raise _error(path, error.cause) from None


def _without_controls(chunks: Iterator[str]) -> Iterator[str]:
    def replacement(reference: re.Match[str]) -> str:
        code = int(reference[1], 16) if reference[1] else int(reference[2])
        return _WORD_CONTROLS.get(code, reference[0] if chr(code) in "\t\n\r" else "")

    rest = ""
    for chunk in chunks:
        text = rest + chunk
        end = text.rfind("&", -len("&#x0000001E"))  # a reference may go on in the next chunk
        text, rest = (text, "") if end < 0 else (text[:end], text[end:])
        for code, meant in _WORD_CONTROLS.items():
            text = text.replace(chr(code), meant)
        yield without_forbidden(_CONTROL_REFERENCE.sub(replacement, text))
    yield rest


def _error(path: FileName, cause: str, kind: type[Exception] = ShiftrightError) -> Exception:
    return kind(f"Cannot read the translation memory {path}: {cause}.")
