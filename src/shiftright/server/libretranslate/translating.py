"""Answers /translate, /translate_file and /detect."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from shiftright import documents
from shiftright.documents.formats import ARCHIVES, checked_format
from shiftright.documents.formats.document import FormatContext
from shiftright.documents.translating import translate_archive, translate_text, translate_texts
from shiftright.files.reading import NotText, decode, is_encoding
from shiftright.server.errors import Refusal
from shiftright.server.libretranslate.alternatives import alternatives
from shiftright.server.libretranslate.archives import open_archive
from shiftright.server.libretranslate.plan import TranslationPlan
from shiftright.server.libretranslate.prose import archive_prose, prose_of
from shiftright.server.models.detection import Detection
from shiftright.server.parsing.bodies import Fields, FormText, Upload, typed
from shiftright.server.parsing.fields import take
from shiftright.server.resources.limits import refuse_above
from shiftright.server.service import Service
from shiftright.translation.translator import Translator

Adapt = Callable[[Translator], Translator]  # for a caller that wants to follow the work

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


def translate(service: Service, fields: Fields, adapt: Adapt = lambda t: t) -> dict[str, Any]:
    is_list, texts = isinstance(fields.get("q"), list), _texts(service, fields)
    format = checked_format(take(fields, "format", str, "") or "text")
    if format in ARCHIVES:
        raise Refusal(f"A file in the format {format} is not text. Send it to /translate_file.")
    wanted = fields.get("alternatives") or 0
    wanted = typed(FormText(wanted)) if isinstance(wanted, str) else wanted  # "2" in JSON too
    count = take({"alternatives": wanted}, "alternatives", int)
    most = min(service.limits.beams, service.limits.n) - 1
    refuse_above(most, count, "alternatives", "--max-beams and --max-n, less one")
    plan = TranslationPlan(service, fields, texts, format)

    translations, others = list(texts), [list[str]() for _ in texts]
    for translator, indices in plan.groups:
        own = [texts[index] for index in indices]
        named = [(texts[i], f"Text {i + 1}" if is_list else "The text") for i in indices]
        if format == "text":
            done = list(adapt(translator).translate(named))
        else:
            done = translate_texts(adapt(translator), named, format)
        for index, translation in zip(indices, done, strict=True):
            translations[index] = translation
        if count > 0 and format == "text":
            found = alternatives(translator, own, done, count)
            for index, versions in zip(indices, found, strict=True):
                others[index] = versions

    lists: dict[str, list[Any]] = {"translatedText": translations}
    if plan.detected is not None:
        lists["detectedLanguage"] = plan.detected
    if count > 0:
        lists["alternatives"] = others
    return {k: values if is_list else values[0] for k, values in lists.items()} | plan.remarks()


def translate_file(
    service: Service, fields: Fields, download_url: str, adapt: Adapt = lambda t: t
) -> dict[str, Any]:
    upload = fields.pop("file", None)
    if not isinstance(upload, Upload):
        raise Refusal("The request has no file. Send one in a multipart form.")
    # The name only picks the format and labels the download.
    name = PurePosixPath(upload.name.replace("\\", "/")[-200:])
    if (format := documents.format_of(name)) is None:
        raise Refusal(f"The file's format is not supported. Send one of {', '.join(SUFFIXES)}.")
    content = upload.content
    if format in ARCHIVES:
        prose = ""
        if fields.get("source") == "auto":
            prose = archive_prose(open_archive(service, content, format, FormatContext()))
        plan = TranslationPlan(service, fields, [prose], "text")
        for translator, _ in plan.groups:
            archive = open_archive(service, content, format, FormatContext(translator.languages))
            content = translate_archive(adapt(translator), archive, "the file")
    else:
        text = _decoded(content, take(fields, "encoding", str, "utf-8"))
        plan = TranslationPlan(service, fields, [text], format)
        for translator, _ in plan.groups:
            text = translate_text(adapt(translator), text, format, "the file")
        content = text.encode()
    saved_as = quote(f"{name.stem}_{plan.target}{name.suffix}", safe="", errors="replace")
    headers = {
        "Content-Type": _CONTENT_TYPES.get(format, "application/octet-stream"),
        "Content-Disposition": f"attachment; filename*=UTF-8''{saved_as}",
    }
    token = service.downloads.add(content, headers)
    return {"translatedFileUrl": download_url + token} | plan.remarks()


def detect(service: Service, fields: Fields) -> list[Detection]:
    if not (text := "\n".join(_texts(service, fields))):
        raise Refusal("q is empty, so it has no language.")
    return service.detector.ranked(prose_of(text, "text"))


def _texts(service: Service, fields: Fields) -> list[str]:
    if "q" not in fields:
        raise Refusal("The request has no q, which is the text.")
    texts = fields["q"] if isinstance(fields["q"], list) else [fields["q"]]
    service.limits.check_texts(texts, "q")
    if not all(isinstance(text, str) for text in texts):
        raise Refusal("q must be a string or a list of strings.")
    return list(map(str, texts))


def _decoded(content: bytes, encoding: str) -> str:
    advice = "If it is text, name its encoding in the field encoding, such as windows-1252."
    if not is_encoding(encoding):
        raise Refusal("The encoding is unknown. Try a name such as windows-1252.")
    try:
        text = decode(content, "the file", encoding, allows_nul=True)
    except NotText:
        raise Refusal(f"The file is not valid {encoding}. {advice}") from None
    if "\0" in text:
        raise Refusal(f"The file holds NUL characters. {advice}")
    return text
