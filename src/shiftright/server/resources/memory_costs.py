"""The most memory that each kind of work takes, in bytes, as measured on its worst inputs."""

import io
import zipfile
import zlib
from contextlib import suppress

from shiftright.explain.limits import MAX_ATTENTION_WEIGHTS, MAX_STEPS
from shiftright.generation.request import Request

RECORDING_BYTES = 64 << 20  # the windows in flight; a longer recording has no more of them

_PER_JSON_BYTE = 32  # as in [[],[],...]
_PER_DOCUMENT_BYTE = 720  # as in a YAML list of letters
_PER_UNPACKED_BYTE = 4
_PER_XML_SIGN = {b"<": 700, b"&": 200, b"=": 80}  # a tag, an entity and an attribute
_PER_TOKEN = 400  # with its event, if the client is slow to read a stream
_PER_LOGPROB = 700
_PER_LOGIT = 4
_PER_ATTENTION_WEIGHT = 20  # with its copies on the way into the page
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError)


def json_bytes(size: int) -> int:
    return size * _PER_JSON_BYTE


def document_bytes(size: int) -> int:
    return size * _PER_DOCUMENT_BYTE


def archive_bytes(content: bytes, unpacked_limit: int) -> int:
    """Estimate the XML trees of a Word or EPUB file. A file that will be refused takes nothing."""
    total = 0
    with suppress(*_ZIP_ERRORS), zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [m for m in archive.infolist() if m.compress_type <= zipfile.ZIP_DEFLATED]
        if sum(member.file_size for member in members) > unpacked_limit:
            return 0
        for member in members:
            with archive.open(member) as file:
                while data := file.read(1 << 20):
                    signs = sum(data.count(sign) * cost for sign, cost in _PER_XML_SIGN.items())
                    total += signs + len(data) * _PER_UNPACKED_BYTE
    return total


def answer_bytes(request: Request, prompts: int, has_logprobs: bool) -> int:
    options = request.options
    tokens = prompts * options.num_return_sequences * max_tokens(request)
    logprobs = 1 + options.top_logprobs if has_logprobs else 0
    return tokens * (_PER_TOKEN + logprobs * _PER_LOGPROB)


def scored_prompt_bytes(tokens: int, top_logprobs: int) -> int:
    return tokens * (_PER_TOKEN + (1 + top_logprobs) * _PER_LOGPROB)


def trace_bytes(request: Request) -> int:
    logits = min(max_tokens(request), MAX_STEPS) * request.spec.decoder.vocabulary
    return logits * _PER_LOGIT + MAX_ATTENTION_WEIGHTS * _PER_ATTENTION_WEIGHT


def max_tokens(request: Request) -> int:
    """Return the length limit, which `Limits.bound` has set."""
    return request.options.max_new_tokens or request.options.max_length or 0
