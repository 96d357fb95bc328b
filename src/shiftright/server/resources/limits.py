"""How much a request may ask for, alone and with all others."""

import json
from collections.abc import Mapping, Sized
from dataclasses import dataclass
from typing import Any

from shiftright.decoding.choice import rows_per_step
from shiftright.engine.jobs import Generation
from shiftright.errors import ShiftrightError
from shiftright.generation.request import Repeats, Request
from shiftright.inputs.texts import Prompt
from shiftright.server.errors import Refusal

# Every request in a step waits while Python goes through one request's lists.
MAX_OPTION_ITEMS = 300
MAX_OPTION_CHARACTERS = 20_000
MAX_LOGPROBS = 500_000  # in one answer, which is built in memory
_CHARACTERS_PER_TOKEN = 32  # far above any real text, and known without tokenising
_MAX_COMPRESSION = 32  # Word's XML packs to between a fifth and a thirtieth
_MAX_RECORDINGS = 20  # that the server holds at once
_DEFAULT_ANSWER_TOKENS = 1024  # where an encoder-decoder that loops is stopped


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 1 << 20
    input_tokens: int = 4096  # of one prompt or conversation
    output_tokens: int = 4096  # of one choice, or one sentence of a translation
    beams: int = 16
    n: int = 16
    texts: int = 256  # prompts times n, or texts to translate
    requests: int = 128  # arriving, waiting or running
    audio_bytes: int = 100 << 20  # of a request that holds a recording
    audio_seconds: int = 3600
    working_mib: int = 1024  # of memory for all requests, besides the models and their caches

    @property
    def unpacked_bytes(self) -> int:
        """The limit on a Word or EPUB file, once unpacked."""
        return self.body_bytes * _MAX_COMPRESSION

    @property
    def all_audio_bytes(self) -> int:
        """The limit on all the recordings that wait in temporary files."""
        return self.audio_bytes * _MAX_RECORDINGS

    def bound(self, request: Request) -> Request:
        """Refuses a search that is too wide, and ends an open-ended one at the output limit."""
        options = request.options
        refuse_above(self.beams, options.num_beams, "num_beams", "--max-beams")
        refuse_above(self.n, options.num_return_sequences, "n", "--max-n")
        if options.return_alternatives:
            refuse_above(self.beams, rows_per_step(options), "num_beams times n", "--max-beams")
        length = options.max_new_tokens or options.max_length
        if length is not None and length <= self.output_tokens:
            return request
        length = self.output_tokens
        if request.spec.encoder:
            least = max(options.min_new_tokens or 0, options.min_length)
            length = min(length, max(_DEFAULT_ANSWER_TOKENS, 2 * least))
        return request.with_options(max_new_tokens=length)

    def check_option(self, name: str, value: Any, field: str) -> None:
        """Refuse a value that is too large. `field` is what the request calls the option."""
        if name in ("min_new_tokens", "min_length"):
            refuse_above(self.output_tokens, value, field, "--max-output-tokens")
        elif isinstance(value, tuple) and len(value) > MAX_OPTION_ITEMS:
            raise Refusal(f"{field} may have {MAX_OPTION_ITEMS} items, not {len(value)}.", field)
        elif isinstance(value, tuple | str | Mapping):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if len(text) > MAX_OPTION_CHARACTERS:
                raise Refusal(f"{field} may have {MAX_OPTION_CHARACTERS:,} characters.", field)

    def check_texts(self, texts: Sized, field: str) -> None:
        refuse_above(self.texts, len(texts), "The number of texts", "--max-texts", field)

    def generation(
        self,
        request: Request,
        prompt: Prompt,
        label: str,
        repeats: Repeats | None = None,
        streams: bool = False,
    ) -> Generation:
        """Return a job, unless the prompt is longer than the server or the model allows."""
        spec = request.spec
        room = spec.encoder.max_length if spec.encoder else spec.decoder.max_length - 1
        limit = min(room, self.input_tokens)
        if len(prompt) <= self.input_tokens * _CHARACTERS_PER_TOKEN:
            try:
                job = request.generation(prompt, label, repeats, streams)
                if len(job.source or job.prompt) <= limit:
                    return job
            except ShiftrightError:
                if isinstance(prompt, str):
                    prompt = request.tokenizer.encode_input(prompt, request.task)
                if len(prompt) <= limit:
                    raise
        whose = f"this server's limit of {limit:,} tokens (--max-input-tokens)"
        if room < self.input_tokens:
            whose = f"the model's limit of {limit:,} tokens"
        raise Refusal(
            f"{label} is longer than {whose}. Shorten it.", code="context_length_exceeded"
        )


def check_logprobs(tokens: int, top_logprobs: int) -> None:
    if tokens * (1 + top_logprobs) > MAX_LOGPROBS:
        raise Refusal(
            f"The answer could hold more than {MAX_LOGPROBS:,} logprobs. Lower max_tokens, or ask "
            "for fewer choices or fewer likeliest tokens.",
            "logprobs",
        )


def refuse_above(limit: int, value: int, what: str, flag: str, field: str | None = None) -> None:
    if value > limit:
        message = f"{what} is {value:,}, and this server's limit is {limit:,} ({flag})."
        raise Refusal(message, field or what)
