"""A transcription as a stream: its progress, and then the transcript in every format."""

from collections.abc import Callable
from typing import IO, Any

from shiftright.families.speech import language_name
from shiftright.server.openai.audio import transcription
from shiftright.server.parsing.bodies import Fields
from shiftright.server.service import Service
from shiftright.server.transport.workers import Reporting
from shiftright.speech.formats import SUFFIXES, render


def transcribe(service: Service, fields: Fields, file: IO[bytes]) -> Reporting:
    def report(send: Callable[[dict[str, Any]], None]) -> None:
        def progress(done: float, seconds: float | None) -> None:
            send({"done": done, "seconds": seconds})

        with transcription(service, fields, file, "transcribe", progress, True) as segments:
            transcript = segments.finish()
        code = transcript.language
        send(
            {
                "files": {suffix: render(transcript, name) for name, suffix in SUFFIXES.items()},
                "language": code and language_name(code).title(),
                "warnings": transcript.warnings,
            }
        )

    return report
