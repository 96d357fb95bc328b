"""The transcribe command."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from shiftright.cli.flags import DecodingFlags, ModelFlags, Overwrite
from shiftright.cli.progress import progress_bar
from shiftright.errors import OutOfDate, ShiftrightError, ShiftrightWarning
from shiftright.files.listing import listed
from shiftright.files.manifest import Entry
from shiftright.generation.fingerprint import digest
from shiftright.speech.audio import Recording, open_recording
from shiftright.speech.transcript import Transcript

if TYPE_CHECKING:  # else it is imported when needed, to keep the other commands' start quick
    from shiftright.speech.transcriber import Progress

_speech = partial(Option, rich_help_panel="Speech")
_file = partial(Option, rich_help_panel="Input and output")

Transcribe = Callable[[Recording, "Progress"], Transcript]


@dataclass(frozen=True)
class SpeechFlags:
    language: Annotated[
        str | None, _speech(help="What is spoken, such as en. By default, it is detected.")
    ] = None
    task: Annotated[str, _speech(help="transcribe, or translate into English.")] = "transcribe"
    prompt: Annotated[str | None, _speech(help="Names and terms, as they are spelled.")] = None
    word_timestamps: Annotated[
        bool, _speech("--word-timestamps", help="Time each word, for JSON and for exact cues.")
    ] = False


@dataclass(frozen=True)
class TranscriptFlags:
    input: Annotated[
        Path | None, _file("--input", "-i", help="A recording, a video, or a folder of them.")
    ] = None
    output: Annotated[
        Path | None, _file("--output", "-o", help="A file, written once it is whole, or a folder.")
    ] = None
    format: Annotated[
        str | None,
        _file(help="text, srt, vtt or json. By default, the output's extension decides."),
    ] = None
    overwrite: Overwrite = False


def transcribe(
    *,
    recording: Annotated[
        Path | None, Argument(help="The recording. Without it, --input or standard input.")
    ] = None,
    model: ModelFlags,
    speech: SpeechFlags,
    files: TranscriptFlags,
    decoding: DecodingFlags,
) -> None:
    """Turn a recording, a video or a folder of them into text or subtitles.

    Example: shiftright transcribe -m openai/whisper-base -i talk.mp3 -o talk.srt
    """
    if recording and files.input:
        raise ShiftrightError("Give the recording as an argument or with --input, not both.")
    source = recording or files.input or Path("-")
    options: dict[str, Any] = asdict(speech) | decoding.options()
    load = cache(model.load)  # a bad file or a finished folder needs no model

    def run(recording: Recording, progress: "Progress") -> Transcript:
        transcript = load().transcribe(recording, progress=progress, warn=_warn, **options)
        if not transcript.text:
            _warn(f"No speech was found in {recording.name}.")
        return transcript

    def settings() -> str:
        return digest(model.weights_digest(), sorted(options.items()))

    if source != Path("-") and source.is_dir():
        _transcribe_folder(run, settings(), source, files)
    else:
        _transcribe_one(run, settings, source, files)


def _transcribe_one(
    run: Transcribe, settings: Callable[[], str], source: Path, files: TranscriptFlags
) -> None:
    from shiftright.speech.folder import write_transcript
    from shiftright.speech.formats import choose_format, render

    is_piped = source == Path("-")
    if is_piped and sys.stdin.isatty():
        raise ShiftrightError("Name a recording with -i, or pipe one in.")
    if files.output and files.output.is_dir():
        raise ShiftrightError(f"{files.output} is a folder. Name the transcript's file with -o.")
    format = choose_format(files.format, files.output)
    audio, name = (sys.stdin.buffer, "standard input") if is_piped else (source, None)

    def content() -> tuple[bytes, Entry]:
        with (
            open_recording(audio, name) as recording,
            # The text comes only at the end, so the bar shows even if that goes to the screen.
            progress_bar("Transcribing", "seconds", output_is_file=True) as show,
        ):
            transcript = run(
                recording, lambda done, total: show(round(done), round(total) if total else None)
            )
        return render(transcript, format).encode(), Entry(settings=settings(), format=format)

    write_transcript(files.output, source, content, files.overwrite)


def _transcribe_folder(run: Transcribe, settings: str, root: Path, files: TranscriptFlags) -> None:
    from shiftright.speech.folder import FolderJob
    from shiftright.speech.formats import choose_format

    if files.output is None or files.output == Path("-"):
        raise ShiftrightError("To transcribe a folder, name one with -o. It may be the same.")
    job = FolderJob(run, settings, choose_format(files.format), files.overwrite, _warn)
    with progress_bar("Transcribing", "files", output_is_file=True) as show:
        outcome = job.run(root, files.output, show)
    print(
        f"{len(outcome.written)} transcribed, {len(outcome.current)} up to date.", file=sys.stderr
    )
    if outcome.kept:
        advice = "To replace them, give --overwrite."
        print(f"Kept the edits in {listed(outcome.kept)}. {advice}", file=sys.stderr)
    if failures := outcome.failures:
        total = sum(map(len, asdict(outcome).values()))
        summary = f"{len(failures)} of {total} files failed; the others are done."
        raise ShiftrightError("\n".join([summary, *failures, *outcome.stale.values()]))
    if outcome.stale:
        raise OutOfDate(outcome.stale)


def _warn(message: str) -> None:
    warnings.warn(message, ShiftrightWarning, stacklevel=2)
