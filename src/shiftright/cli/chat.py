"""The chat command."""

import sys
from contextlib import suppress
from typing import Annotated, Any

from typer import Option

from shiftright.cli.datasets import complete_rows
from shiftright.cli.flags import DecodingFlags, FileFlags, ModelFlags, TableFlags, Text
from shiftright.cli.printing import warn_of_shortfalls, write_result, write_stream
from shiftright.cli.rows import open_rows
from shiftright.errors import ShiftrightError
from shiftright.files.reading import Source
from shiftright.files.writing import Write, open_output
from shiftright.generation.conversation import Conversation

_GREETING = "Ctrl-C stops an answer, /clear starts over, and Ctrl-D leaves."


def chat(
    *,
    text: Text = None,
    system: Annotated[str | None, Option(help="Instructions for the whole chat.")] = None,
    model: ModelFlags,
    files: FileFlags,
    table: TableFlags,
    decoding: DecodingFlags,
) -> None:
    """Talk with an instruction-tuned model. Given a text, a file or a pipe, answer once.

    With --column, answer each row's message, or its list of messages.

    Example: shiftright chat -m HuggingFaceTB/SmolLM2-135M-Instruct --system "Be brief."
    """
    options = decoding.options()
    opening = [] if system is None else [{"role": "system", "content": system}]
    reader = Source(text, files.input, files.encoding)
    if rows := open_rows([reader], False, files, table, "completion"):
        request = model.load().request(options, chat=True)
        template = request.tokenizer.chat
        template.require()

        def to_prompt(cell: Any, label: str) -> str:
            messages = [{"role": "user", "content": cell}] if isinstance(cell, str) else cell
            whole = [*opening, *messages] if messages and isinstance(messages, list) else messages
            return template.prompt(whole, label, None)

        complete_rows(rows, request, to_prompt, settings=system)
        return

    if text is None and files.input is None and sys.stdin.isatty():
        if files.json or files.output:
            raise ShiftrightError("--json and --output are for one answer. Give a message too.")
        with open_output(None) as write:
            _converse(model.load().conversation(opening, **options), write)
        return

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
        warn_of_shortfalls([result])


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
        warn_of_shortfalls([write_stream(conversation.stream(message), show)])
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
