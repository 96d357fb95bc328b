"""How choices look in the two kinds of answer."""

import codecs
from collections.abc import Iterator
from typing import Any

from shiftright.generator import Generator
from shiftright.results import Result

Json = dict[str, Any]

_LEAST_LOGPROB = -9999.0  # OpenAI's stand-in for minus infinity, which JSON lacks


class CompletionShape:
    id_prefix = "cmpl"
    whole_object = chunk_object = "text_completion"

    def __init__(self, generator: Generator) -> None:
        self._generator = generator

    def whole(self, text: str) -> Json:
        return {"text": text}

    def opening(self) -> Json:
        return self.piece("")

    def piece(self, text: str) -> Json:
        return {"text": text}

    def logprobs(self, result: Result) -> Json:
        tokens, logprobs, tops, offsets, offset = [], [], [], [], 0
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        for spelled, logprob, rivals in self._positions(result):
            tokens.append(_name(spelled))
            logprobs.append(logprob)
            # Two tokens may be spelled alike. The likelier one stays, or the chosen one.
            top = {_name(rival): value for rival, value in reversed(rivals)}
            tops.append(dict(reversed(top.items())) | {tokens[-1]: logprob})
            offsets.append(offset)
            offset += len(decoder.decode(spelled))
        return {
            "tokens": tokens,
            "token_logprobs": logprobs,
            "top_logprobs": tops,
            "text_offset": offsets,
        }

    def _positions(
        self, result: Result
    ) -> Iterator[tuple[bytes, float, list[tuple[bytes, float]]]]:
        """Each token that adds to the text, with its log-probability and its likeliest rivals."""
        spellings = self._generator.requests.text_rules.spelling.tokens
        piece, left, is_first = self._generator.tokenizer.piece, len(result.text.encode()), True
        for index, token in enumerate(result.token_ids):
            if not spellings[token] or (left <= 0 and self._generator.options.stop):
                continue
            # SentencePiece drops the space before a text's first word.
            lead = b" " if is_first and not result.text.startswith(" ") else b""
            rivals = [
                (spellings[i].removeprefix(lead) if spellings[i] else piece(i).encode(), _finite(p))
                for i, p in (result.top_logprobs[index] if result.top_logprobs else ())
            ]
            spelled = spellings[token].removeprefix(lead)
            left, is_first = left - len(spelled), False
            yield spelled, _finite(result.logprobs[index]), rivals


class ChatShape(CompletionShape):
    id_prefix = "chatcmpl"
    whole_object, chunk_object = "chat.completion", "chat.completion.chunk"

    def whole(self, text: str) -> Json:
        return {"message": {"role": "assistant", "content": text, "refusal": None}}

    def opening(self) -> Json:
        return {"delta": {"role": "assistant", "content": ""}}

    def piece(self, text: str) -> Json:
        return {"delta": {"content": text} if text else {}}

    def logprobs(self, result: Result) -> Json:
        def entry(spelled: bytes, logprob: float) -> Json:
            return {"token": _name(spelled), "logprob": logprob, "bytes": list(spelled)}

        content = [
            entry(spelled, logprob) | {"top_logprobs": [entry(*rival) for rival in rivals]}
            for spelled, logprob, rivals in self._positions(result)
        ]
        return {"content": content, "refusal": None}


def _name(spelled: bytes) -> str:
    return spelled.decode(errors="backslashreplace")


def _finite(logprob: float) -> float:
    return max(logprob, _LEAST_LOGPROB)
