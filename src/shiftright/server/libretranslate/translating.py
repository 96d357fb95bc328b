"""Answers /translate, /translate_file and /detect."""

from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

import webencodings

from shiftright import documents
from shiftright.documents.archives import read_archive
from shiftright.documents.document import Context, Document
from shiftright.documents.formats import ARCHIVES, checked_format, parse
from shiftright.documents.jobs import translate_bytes, translate_texts
from shiftright.errors import ShiftrightError
from shiftright.inputs.languages import english_name, is_same_language
from shiftright.server.bodies import Fields, FormText, Upload, typed
from shiftright.server.detection import UNSURE, Detection
from shiftright.server.errors import Refusal
from shiftright.server.fields import ENGINE_OPTIONS, engine_options, take
from shiftright.server.libretranslate.alternatives import alternatives
from shiftright.server.limits import MAX_OPTION_ITEMS, refuse_above
from shiftright.server.service import Service
from shiftright.translation.markup.spans import with_spans
from shiftright.translation.passages import Passage
from shiftright.translation.translator import Translator

SUFFIXES = [suffix for suffixes in documents.FORMATS.values() for suffix in suffixes]
# HTML and XML get none. Shown as a page of this server, their scripts would have our origin.
_CONTENT_TYPES = {
    "text": "text/plain; charset=utf-8",
    "markdown": "text/markdown; charset=utf-8",
    "srt": "application/x-subrip",
    "vtt": "text/vtt; charset=utf-8",
    "po": "text/x-gettext-translation; charset=utf-8",
    "json": "application/json",
    "arb": "application/json",
    "yaml": "application/yaml",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "epub": "application/epub+zip",
}
_TEXT_OPTIONS = ("target_prefix", "regex")
_MAX_WARNINGS = 100
_MOST_DETECTED = 200_000  # characters of an archive, which may hold far more than a request


def translate(service: Service, fields: Fields) -> dict[str, Any]:
    is_list, texts = isinstance(fields.get("q"), list), _texts(service, fields)
    format = checked_format(take(fields, "format", str, "") or "text")
    if format in ARCHIVES:
        raise Refusal(f"A file in the format {format} is not text. Send it to /translate_file.")
    wanted = fields.get("alternatives") or 0
    wanted = typed(FormText(wanted)) if isinstance(wanted, str) else wanted  # "2" in JSON too
    count = take({"alternatives": wanted}, "alternatives", int)
    most = min(service.limits.beams, service.limits.n) - 1
    refuse_above(most, count, "alternatives", "--max-beams and --max-n, less one")
    order = _Order(service, fields, texts, format)

    translations, others = list(texts), [list[str]() for _ in texts]
    for translator, indices in order.groups:
        own = [texts[index] for index in indices]
        named = [(texts[i], f"Text {i + 1}" if is_list else "The text") for i in indices]
        if format == "text":
            done = list(translator.translate(named))
        else:
            done = translate_texts(translator, named, format)
        for index, translation in zip(indices, done, strict=True):
            translations[index] = translation
        if count > 0 and format == "text":
            for index, found in zip(
                indices, alternatives(translator, own, done, count), strict=True
            ):
                others[index] = found

    lists: dict[str, list[Any]] = {"translatedText": translations}
    if order.detected is not None:
        lists["detectedLanguage"] = order.detected
    if count > 0:
        lists["alternatives"] = others
    return {k: values if is_list else values[0] for k, values in lists.items()} | order.remarks()


def translate_file(service: Service, fields: Fields, download_url: str) -> dict[str, Any]:
    upload = fields.pop("file", None)
    if not isinstance(upload, Upload):
        raise Refusal("The request has no file. Send one in a multipart form.")
    # The name only picks the format and labels the download.
    name = PurePosixPath(upload.name.replace("\\", "/")[-200:])
    if (format := documents.format_of(name)) is None:
        raise Refusal(f"The file's format is not supported. Send one of {', '.join(SUFFIXES)}.")
    content, limit = upload.content, service.limits.unpacked_bytes
    if format in ARCHIVES:
        is_detected = fields.get("source") == "auto"
        prose = _archive_prose(content, format, limit) if is_detected else ""
        order = _Order(service, fields, [prose], "text")
    else:
        text = _decoded(content, take(fields, "encoding", str, "utf-8"))
        content, order = text.encode(), _Order(service, fields, [text], format)
    for translator, _ in order.groups:
        content = translate_bytes(translator, content, format, "the file", limit=limit)
    saved_as = quote(f"{name.stem}_{order.target}{name.suffix}", safe="", errors="replace")
    headers = {
        "Content-Type": _CONTENT_TYPES.get(format, "application/octet-stream"),
        "Content-Disposition": f"attachment; filename*=UTF-8''{saved_as}",
    }
    token = service.downloads.add(content, headers)
    return {"translatedFileUrl": download_url + token} | order.remarks()


def detect(service: Service, fields: Fields) -> list[Detection]:
    if not (text := "\n".join(_texts(service, fields))):
        raise Refusal("q is empty, so it has no language.")
    return service.detector.ranked(_prose(text, "text"))


class _Order:
    """The translators that a request needs, each with the indices of its texts."""

    def __init__(self, service: Service, fields: Fields, texts: list[str], format: str) -> None:
        source, self.target = (take(fields, name, str) for name in ("source", "target"))
        if not source or not self.target:
            raise Refusal("source and target are language codes, such as en. source may be auto.")
        self._service = service
        self._model_name = take(fields, "model", str, "")
        if self._model_name:
            service.catalog.name(self._model_name)
        self._glossary = take({"glossary": typed(fields.get("glossary"))}, "glossary", dict, {})
        if len(self._glossary) > MAX_OPTION_ITEMS:
            raise Refusal(f"glossary may have {MAX_OPTION_ITEMS} terms.")
        # Like LibreTranslate, pass over fields that mean nothing here.
        given = {k: v if k in _TEXT_OPTIONS else typed(v) for k, v in fields.items()}
        given = {name: value for name, value in given.items() if name in ENGINE_OPTIONS}
        self._options = engine_options(given, service.limits)
        self._warnings: list[str] = []

        self.detected = None
        self._labels = [
            f"Text {i + 1}" if len(texts) > 1 else "The text" for i in range(len(texts))
        ]
        by_source = {source: list(range(len(texts)))}
        if source == "auto":
            proses = [_prose(text, format) for text in texts]
            self.detected = service.detector.of_each(proses)
            by_source = self._by_language(proses, self.detected)
        self.groups = [
            (self._translator(code, indices), indices)
            for code, indices in by_source.items()
            if indices and not self._is_target(code)
        ]

    def remarks(self) -> dict[str, list[str]]:
        """What the command would print as warnings. They quote the text, so no log gets them."""
        return {"warnings": self._warnings[:_MAX_WARNINGS]} if self._warnings else {}

    def _by_language(self, proses: list[str], detected: list[Detection]) -> dict[str, list[int]]:
        """Without the texts that have no words, since any language would be a guess."""
        indices: dict[str, list[int]] = {}
        for index, (prose, found) in enumerate(zip(proses, detected, strict=True)):
            if not any(map(str.isalpha, prose)):
                continue
            indices.setdefault(code := found["language"], []).append(index)
            if found["confidence"] < UNSURE and self._is_target(code):
                self._warnings.append(
                    f"{self._labels[index]} is unchanged, because it may be in "
                    f"{english_name(code)} already. If it is not, give source."
                )
        return indices

    def _is_target(self, source: str) -> bool:
        return is_same_language(source, self.target) and bool(english_name(source))

    def _translator(self, source: str, indices: list[int]) -> Translator:
        try:
            model = self._service.catalog.translating(source, self.target, self._model_name)
        except ShiftrightError as error:
            if self.detected is None or self._model_name:
                raise
            guess = f"{self._labels[indices[0]]} seems to be in {english_name(source)}"
            raise Refusal(f"{guess}. {error} If the guess is wrong, give source.") from None
        translator = model.translator(source, self.target, self._glossary or None, **self._options)
        bounded = self._service.limits.bound(translator.request)
        return translator.decoding_with(bounded).reporting_to(self._warnings.append)


def _texts(service: Service, fields: Fields) -> list[str]:
    if "q" not in fields:
        raise Refusal("The request has no q, which is the text.")
    texts = fields["q"] if isinstance(fields["q"], list) else [fields["q"]]
    service.limits.check_texts(texts, "q")
    if not all(isinstance(text, str) for text in texts):
        raise Refusal("q must be a string or a list of strings.")
    return list(map(str, texts))


def _prose(text: str, format: str) -> str:
    """A document's words. Markup, addresses and placeholders say nothing about its language."""
    if format != "text":
        text = _all_words(parse(text.removeprefix("\ufeff"), format, "the text", Context()))
    return _words(with_spans([text])).strip()


def _archive_prose(content: bytes, format: str, limit: int) -> str:
    archive = read_archive(content, format, "the file", Context(), limit)
    return " ".join(map(_all_words, archive.documents.values()))[:_MOST_DETECTED]


def _all_words(document: Document) -> str:
    return _words([part for slot in document.slots for one in slot.passages for part in one])


def _words(passage: Passage) -> str:
    return " ".join(part for part in passage if isinstance(part, str))


def _decoded(content: bytes, encoding: str) -> str:
    advice = "If it is text, name its encoding in the field encoding, such as windows-1252."
    try:
        text, _ = webencodings.decode(content, encoding, errors="strict")
    except LookupError:
        raise Refusal("The encoding is unknown. Try a name such as windows-1252.") from None
    except UnicodeError:
        raise Refusal(f"The file is not valid {encoding}. {advice}") from None
    if "\0" in text:
        raise Refusal(f"The file holds NUL characters. {advice}")
    return str(text)
