"""The chat command."""

import sys
from contextlib import suppress
from typing import Annotated

from typer import Option

from shiftright.cli.commands import report_shortfalls, write_result, write_stream
from shiftright.cli.flags import DecodingFlags, FileFlags, ModelFlags, Text
from shiftright.conversation import Conversation
from shiftright.errors import ShiftrightError
from shiftright.files.reading import Source
from shiftright.files.writing import Write, open_output

_GREETING = "Ctrl-C stops an answer, /clear starts over, and Ctrl-D leaves."


def chat(
    *,
    text: Text = None,
    system: Annotated[str | None, Option(help="Instructions for the whole chat.")] = None,
    model: ModelFlags,
    files: FileFlags,
    decoding: DecodingFlags,
) -> None:
    """Talk with an instruction-tuned model. Given a text, a file or a pipe, answer once.

    Example: shiftright chat -m HuggingFaceTB/SmolLM2-135M-Instruct --system "Be brief."
    """
    options = decoding.options()
    opening = [] if system is None else [{"role": "system", "content": system}]
    if text is None and files.input is None and sys.stdin.isatty():
        if files.json or files.output:
            raise ShiftrightError("--json and --output are for one answer. Give a message too.")
        with open_output(None) as write:
            _converse(model.load().conversation(opening, **options), write)
        return

    reader = Source(text, files.input, files.encoding)
    message = reader.read()
    if not message.strip():
        raise ShiftrightError("The message is empty. Give one as an argument, a file or a pipe.")
    messages = [*opening, {"role": "user", "content": message}]
    with open_output(files.output, reader.path) as write:
        if files.json or options.get("num_return_sequences", 1) > 1:
            result = model.load().chat(messages, **options)
            write_result(result, write, files.json)
        else:
            result = write_stream(model.load().stream(messages, **options), write)
    if not files.json:
        report_shortfalls([result])


def _converse(conversation: Conversation, write: Write) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  # gives input() line editing and a history

    opening = list(conversation.messages)
    print(_GREETING, file=sys.stderr)
    while True:
        try:
            message = input("> ").strip()
        except (EOFError, KeyboardInterrupt):
            write("\n")
            return
        if message == "/clear":
            conversation.messages = list(opening)
        elif message:
            _answer(conversation, message, write)


def _answer(conversation: Conversation, message: str, write: Write) -> None:
    before, shown = list(conversation.messages), []

    def show(piece: str) -> None:
        shown.append(piece)
        write(piece)

    try:
        report_shortfalls([write_stream(conversation.stream(message), show)])
    except KeyboardInterrupt:
        write("\n")
        if shown:  # the next message may well refer to what is on the screen
            conversation.messages = [
                *before,
                {"role": "user", "content": message},
                {"role": "assistant", "content": "".join(shown)},
            ]
    except ShiftrightError as error:
        print(f"Error: {error} /clear starts over.", file=sys.stderr)
