"""A request's fields, from JSON, a form or the query."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import IO, Any, NamedTuple
from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.types import Message

from shiftright.server.errors import Refusal

Fields = dict[str, Any]

_MAX_TEXT_BYTES = 1 << 17  # in the fields beside a recording
_MAX_FORM_FIELDS = 1000
_MAX_DEPTH = 64


class Upload(NamedTuple):
    name: str
    content: bytes


class FormText(str):
    """A value from a form or query, which cannot say whether it means a number or a list."""


async def audio_form(
    request: Request, body: AsyncGenerator[bytes, None]
) -> tuple[Fields, IO[bytes]]:
    """Return a form's text fields and its file, which the caller closes. A large one is on disk."""
    if _content_type(request) != "multipart/form-data":
        raise Refusal("Send the recording as the field `file` of a multipart form.", "file")
    head, tail = bytearray(), bytearray()  # the text fields lie before or after the file

    async def parts() -> AsyncGenerator[bytes, None]:
        async with aclosing(body):
            async for part in body:
                head.extend(part[: 2 * _MAX_TEXT_BYTES - len(head)])
                tail.extend(part)
                del tail[: -2 * _MAX_TEXT_BYTES]
                yield part

    try:
        async with aclosing(parts()) as stream:
            form = await MultiPartParser(
                request.headers, stream, max_files=1, max_fields=100, max_part_size=_MAX_TEXT_BYTES
            ).parse()
    except MultiPartException as error:
        raise Refusal(f"The multipart form is refused. {error.message}") from None
    except (FormParserError, ValueError):
        raise Refusal("The multipart form is malformed.") from None
    try:
        if len(form.getlist("file")) != 1 or not isinstance(upload := form["file"], UploadFile):
            raise Refusal("The request has no file. Upload the recording's bytes as one.", "file")
        pairs = [pair for pair in form.multi_items() if pair[0] != "file"]
        _check_utf8(pairs, bytes(head + tail))
    except Refusal:
        await form.close()
        raise
    return _as_fields(pairs), upload.file


def json_fields(body: bytes) -> Fields:
    """Parse a JSON object, and drop its null fields, which clients send for "not set"."""
    fields = parse_json(body, "The body")
    if not isinstance(fields, dict):
        raise Refusal("The body must be a JSON object.")
    return {name: value for name, value in fields.items() if value is not None}


def parse_json(text: str | bytes, label: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeError:
        raise Refusal(f"{label} is not valid Unicode. Send it as UTF-8.") from None
    except ValueError as error:
        raise Refusal(f"{label} is not valid JSON: {error}.") from None
    except RecursionError:
        raise Refusal(f"{label} is nested deeper than {_MAX_DEPTH} levels.") from None
    level = [value]
    for _ in range(_MAX_DEPTH + 1):
        inside = (v.values() if type(v) is dict else v for v in level if type(v) in (dict, list))
        if not (level := [item for items in inside for item in items]):
            return value
    raise Refusal(f"{label} is nested deeper than {_MAX_DEPTH} levels.")


async def multipart_fields(request: Request, body: bytes) -> Fields | None:
    """Return the fields of a multipart form, or None if the body is of another kind."""
    if _content_type(request) != "multipart/form-data":
        return None
    return _as_fields(await _multipart(request, body))


def text_fields(request: Request, body: bytes) -> Fields:
    # `curl -d` and `fetch` label JSON as a form or as text unless they are told otherwise.
    if body and (_content_type(request).endswith("json") or body.lstrip().startswith(b"{")):
        return json_fields(body)
    return _as_fields(_urlencoded(body))


def query_fields(request: Request) -> Fields:
    return _as_fields(_urlencoded(request.scope["query_string"]))


def typed(value: Any) -> Any:
    """Parse a form's value as JSON if possible, for a field that takes more than text."""
    if isinstance(value, FormText):
        with suppress(Refusal):
            return parse_json(value, "A field")
    return value


def _content_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _as_fields(pairs: list[tuple[str, Any]]) -> Fields:
    """Collect pairs into fields. A name that is repeated, or ends in [], gives a list."""
    lists: dict[str, list[Any]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(FormText(value) if isinstance(value, str) else value)
    return {
        name.removesuffix("[]"): values if len(values) > 1 or name.endswith("[]") else values[0]
        for name, values in lists.items()
    }


def _urlencoded(data: bytes) -> list[tuple[str, Any]]:
    try:
        return parse_qsl(data.decode(), True, errors="strict", max_num_fields=_MAX_FORM_FIELDS)
    except UnicodeError:
        raise Refusal("The form or query is not valid UTF-8.") from None
    except ValueError:
        raise Refusal(f"A form or query may have {_MAX_FORM_FIELDS:,} fields.") from None


async def _multipart(request: Request, body: bytes) -> list[tuple[str, Any]]:
    async def replay() -> Message:
        return {"type": "http.request", "body": body}

    again = Request(request.scope, replay)
    try:
        async with again.form(max_files=1, max_part_size=len(body)) as form:
            pairs = [
                (name, Upload(value.filename or "", await value.read()))
                if isinstance(value, UploadFile)
                else (name, value)
                for name, value in form.multi_items()
            ]
    except (FormParserError, ValueError):
        raise Refusal("The multipart form is malformed.") from None
    _check_utf8(pairs, body)
    return pairs


def _check_utf8(pairs: list[tuple[str, Any]], body: bytes) -> None:
    """Refuse text that is not UTF-8, which Starlette would silently read as Latin-1."""
    texts = (value for _, value in pairs if isinstance(value, str) and not value.isascii())
    position = 0
    for text in texts:
        if (position := body.find(text.encode(errors="replace"), position)) < 0:
            raise Refusal("The form is not valid UTF-8.")
