"""The most memory that each kind of work takes, in bytes, as measured on its worst inputs."""

import io
import zipfile
from contextlib import suppress

from shiftright.decoding.choice import rows_per_step
from shiftright.explain.limits import MAX_ATTENTION_WEIGHTS, MAX_ROWS, MAX_STEPS
from shiftright.generation.request import Request

RECORDING_BYTES = 48 << 20  # the windows in flight; a longer recording has no more of them

_PER_JSON_BYTE = 32  # as in [[],[],...]
_PER_DOCUMENT_BYTE = 640  # as in a YAML list of letters
_PER_UNPACKED_BYTE = 160  # as in a book whose paragraphs have one letter
_PER_TOKEN = 400  # with its event, if the client is slow to read a stream
_PER_LOGPROB = 700
_PER_LOGIT = 4
_PER_ATTENTION_WEIGHT = 20  # with its copies on the way into the page


def json_bytes(size: int) -> int:
    return size * _PER_JSON_BYTE


def document_bytes(size: int) -> int:
    return size * _PER_DOCUMENT_BYTE


def archive_bytes(content: bytes) -> int:
    """For what a Word or EPUB file unpacks to. Another file takes nothing here."""
    faults = zipfile.BadZipFile, ValueError, NotImplementedError, OSError
    with suppress(*faults), zipfile.ZipFile(io.BytesIO(content)) as archive:
        return sum(member.file_size for member in archive.infolist()) * _PER_UNPACKED_BYTE
    return 0


def answer_bytes(request: Request, prompts: int, has_logprobs: bool) -> int:
    options = request.options
    tokens = prompts * options.num_return_sequences * _most_tokens(request)
    return tokens * (_PER_TOKEN + has_logprobs * (1 + options.top_logprobs) * _PER_LOGPROB)


def trace_bytes(request: Request) -> int:
    steps = min(_most_tokens(request), MAX_STEPS)
    rows = min(steps * rows_per_step(request.options), MAX_ROWS)
    logits = rows * request.spec.vocabulary
    return logits * _PER_LOGIT + MAX_ATTENTION_WEIGHTS * _PER_ATTENTION_WEIGHT


def _most_tokens(request: Request) -> int:
    """Of a request that `Limits.bound` has given a length."""
    return request.options.max_new_tokens or request.options.max_length or 0
