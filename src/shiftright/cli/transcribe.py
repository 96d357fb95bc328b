"""The transcribe command."""

import io
import os
import signal
import stat
import sys
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from shiftright.cli.flags import DecodingFlags, ModelFlags, Overwrite
from shiftright.cli.progress import progress_bar
from shiftright.errors import OutOfDate, ShiftrightError, ShiftrightWarning
from shiftright.files.listing import listed
from shiftright.files.manifest import ManifestEntry
from shiftright.generation.fingerprint import digest
from shiftright.speech.audio import File, open_raw_samples, open_recording
from shiftright.speech.read_ahead import ReadAhead
from shiftright.speech.recording import Recording

if TYPE_CHECKING:  # else it is imported when needed, to keep the other commands' start quick
    from shiftright.speech.transcriber import Progress

_speech = partial(Option, rich_help_panel="Speech")
_file = partial(Option, rich_help_panel="Input and output")

Transcribe = Callable[[Recording, "Progress"], Iterator[str]]

_STDIN = Path("-")
_PIPE_BYTES = 1 << 16  # that a pipe holds


@dataclass(frozen=True)
class SpeechFlags:
    language: Annotated[
        str | None, _speech(help="What is spoken, such as en. By default, it is detected.")
    ] = None
    task: Annotated[str | None, _speech(help="transcribe, or translate into English.")] = None
    prompt: Annotated[str | None, _speech(help="Names and terms, as they are spelled.")] = None
    word_timestamps: Annotated[
        bool, _speech("--word-timestamps", help="Time each word in JSON. Subtitles always do.")
    ] = False
    channels: Annotated[
        bool, _speech("--channels", help="Transcribe each channel apart, as for a call's sides.")
    ] = False
    live: Annotated[
        bool, _speech("--live", help="Print words as they are heard, from raw 16 kHz samples.")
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
    from shiftright.speech.formats import SUBTITLES, choose_format, render_iter

    if recording and files.input:
        raise ShiftrightError("Give the recording as an argument or with --input, not both.")
    source = recording or files.input or _STDIN
    is_folder = source != _STDIN and source.is_dir()
    if files.output and files.output.is_dir() and not is_folder:
        raise ShiftrightError(f"{files.output} is a folder. Name the transcript's file with -o.")
    if speech.live and is_folder:
        raise ShiftrightError("--live reads raw samples from a pipe, not a folder. Leave it out.")
    format = choose_format(files.format, None if is_folder else files.output)
    options: dict[str, Any] = asdict(speech) | decoding.options()
    load = cache(model.load)  # a bad file or a finished folder needs no model

    def run(recording: Recording, progress: "Progress") -> Iterator[str]:
        with_words = speech.word_timestamps or format in SUBTITLES
        own: dict[str, Any] = options | {"word_timestamps": with_words}
        heard = load().transcribe_iter(recording, progress=progress, warn=_warn, **own)
        with closing(heard):
            yield from render_iter(heard, format)
        if not heard.has_text:
            print(f"No speech was found in {recording.name}.", file=sys.stderr)

    def settings() -> str:
        """Digest what bears on a transcript. Flags that are off leave the stored digests valid."""
        own = options | {"task": speech.task or "transcribe"}
        kept = ((name, v) for name, v in own.items() if v or name not in ("channels", "live"))
        return digest(model.weights_digest(), sorted(kept))

    if is_folder:
        _transcribe_folder(run, settings(), source, files, format)
    else:
        _transcribe_one(
            run, lambda: ManifestEntry(settings=settings(), format=format), source, files, speech
        )


def _transcribe_one(
    run: Transcribe,
    describe: Callable[[], ManifestEntry],
    source: Path,
    files: TranscriptFlags,
    speech: SpeechFlags,
) -> None:
    from shiftright.speech.folder import write_transcript

    if source == _STDIN and sys.stdin.isatty():
        raise ShiftrightError("Name a recording with -i, or pipe one in.")

    def pieces(audio: File, name: str) -> Generator[str, None, None]:
        if speech.live:
            opened = open_raw_samples(audio, name)
        else:
            opened = open_recording(audio, name, speech.channels)
        bar = progress_bar("Transcribing", "seconds", files.output is not None)
        with opened as recording, bar as show:
            yield from run(recording, lambda done, total: show(round(done), total and round(total)))

    name = "standard input" if source == _STDIN else str(source)
    with (
        _standard_input() if source == _STDIN else nullcontext(source) as audio,
        closing(pieces(audio, name)) as text,
    ):
        write_transcript(files.output, source, text, describe, files.overwrite)


@contextmanager
def _standard_input() -> Iterator[File]:
    """Yield standard input. A pipe cannot be heard again, so a first Ctrl-C only ends it."""
    stdin, before = io.FileIO(0, closefd=False), signal.getsignal(signal.SIGINT)
    if stat.S_ISREG(os.fstat(0).st_mode) or before is signal.SIG_IGN:
        yield stdin
        return
    pipe = _EndablePipe(stdin)

    def end_input(*_: object) -> None:
        signal.signal(signal.SIGINT, before)
        pipe.is_ending = True

    signal.signal(signal.SIGINT, end_input)
    try:
        yield cast(File, pipe)
    finally:
        signal.signal(signal.SIGINT, before)
    if pipe.is_ending:
        raise KeyboardInterrupt


class _EndablePipe:
    """A pipe that ends with what has arrived once `is_ending` is set, even if its writer stalls."""

    def __init__(self, file: IO[bytes]) -> None:
        self.is_ending = False
        self._reader = ReadAhead(iter(partial(file.read, _PIPE_BYTES), b""))
        self._unread, self._grace_reads = b"", 4  # for the queue, the thread and the pipe itself

    def read(self, size: int = _PIPE_BYTES) -> bytes:
        while size and not self._unread and self._grace_reads and not self._reader.is_at_end:
            if self.is_ending:
                self._grace_reads -= 1
            self._unread = self._reader.take(0.1) or b""
        data, self._unread = self._unread[:size], self._unread[size:]
        return data


def _transcribe_folder(
    run: Transcribe, settings: str, root: Path, files: TranscriptFlags, format: str
) -> None:
    from shiftright.speech.folder import FolderJob

    if files.output is None or files.output == Path("-"):
        raise ShiftrightError("To transcribe a folder, name one with -o. It may be the same.")
    job = FolderJob(run, settings, format, files.overwrite, _warn)
    with progress_bar("Transcribing", "files", output_is_file=True) as show:
        summary = job.run(root, files.output, show)
    print(
        f"{len(summary.written)} transcribed, {len(summary.current)} up to date.", file=sys.stderr
    )
    if summary.kept:
        advice = "To replace them, give --overwrite."
        print(f"Kept the edits in {listed(summary.kept)}. {advice}", file=sys.stderr)
    if failures := summary.failures:
        total = sum(map(len, asdict(summary).values()))
        heading = f"{len(failures)} of {total} files failed; the others are done."
        raise ShiftrightError("\n".join([heading, *failures, *summary.stale.values()]))
    if summary.stale:
        raise OutOfDate(summary.stale)


def _warn(message: str) -> None:
    warnings.warn(message, ShiftrightWarning, stacklevel=2)
