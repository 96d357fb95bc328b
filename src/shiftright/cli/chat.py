"""The chat command."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from shiftright import system
from shiftright.cli.datasets import complete_rows
from shiftright.cli.flags import DecodingFlags, FileFlags, ModelFlags, TableFlags, TextArgument
from shiftright.cli.printing import warn_of_shortfalls, write_result, write_stream
from shiftright.cli.rows import open_rows
from shiftright.errors import ShiftrightError
from shiftright.files.outputs import open_output
from shiftright.files.reading import Input
from shiftright.files.writing import Write, json_line
from shiftright.generation.conversation import Conversation
from shiftright.generation.reasoning import EFFORT
from shiftright.inputs.messages import Message
from shiftright.inputs.tools import check_offer, check_tools
from shiftright.model import Model
from shiftright.results import Result

_GREETING = f"Ctrl-C stops an answer, /clear starts over, and {system.END_OF_INPUT} leaves."


def chat(
    *,
    text: TextArgument = None,
    system: Annotated[str | None, Option(help="Instructions for the whole chat.")] = None,
    tools: Annotated[
        Path | None, Option(help="A JSON file with a list of tools that the model may call.")
    ] = None,
    tool_choice: Annotated[
        str | None, Option(help="auto, none, required, or the name of the tool to call.")
    ] = None,
    reasoning_effort: Annotated[
        str | None,
        Option(help="For a model that reasons first: none, low, medium, high, or a token count."),
    ] = None,
    model: ModelFlags,
    files: FileFlags,
    table: TableFlags,
    decoding: DecodingFlags,
) -> None:
    """Talk with an instruction-tuned model. Given a text, a file or a pipe, answer once.

    With --column, answer each row's message, or its list of messages.

    Example: shiftright chat -m HuggingFaceTB/SmolLM2-135M-Instruct --system "Be brief."
    """
    offered = _read_tools(tools, tool_choice)
    chat_options = offered | _read_effort(reasoning_effort)
    options = decoding.options() | chat_options
    opening = [] if system is None else [{"role": "system", "content": system}]
    reader = Input(text, files.input, files.encoding)
    if rows := open_rows([reader], False, files, table, "completion"):
        if offered and not files.json:
            raise ShiftrightError("A row's tool calls need --json. Add it, or leave out --tools.")
        request = model.load().request(options, chat=True)

        def to_prompt(cell: Any, label: str) -> str:
            messages = [{"role": "user", "content": cell}] if isinstance(cell, str) else cell
            whole = [*opening, *messages] if messages and isinstance(messages, list) else messages
            return request.chat_prompt(whole, label)

        # Rows that were saved with the reasoning in their text are made again.
        shaping = chat_options | ({"reasons": True} if request.may_reason else {})
        complete_rows(rows, request, to_prompt, settings=(system, shaping) if shaping else system)
        return

    if text is None and files.input is None and sys.stdin.isatty():
        if files.json or files.output:
            raise ShiftrightError("--json and --output are for one answer. Give a message too.")
        with open_output(None) as write:
            _converse(_load(model).conversation(opening, **options), write)
        return

    message = reader.read()
    if not message.strip():
        raise ShiftrightError("The message is empty. Give one as an argument, a file or a pipe.")
    messages = [*opening, {"role": "user", "content": message}]
    with open_output(files.output, reader.path, overwrite=files.overwrite) as write:
        if files.json:
            write_result(_load(model).chat(messages, **options), write, as_json=True)
            return
        if offered or options.get("num_return_sequences", 1) > 1:
            result = _load(model).chat(messages, **options)
            for one in result, *result.alternatives:
                if one.text or not one.tool_calls:
                    write(f"{one.text}\n")
                _write_calls(one, write)
        else:
            result = write_stream(_load(model).stream(messages, **options), write)
    warn_of_shortfalls([result])


def _load(flags: ModelFlags) -> Model:
    model = flags.load()
    if model.draft_hint and sys.stderr.isatty():
        print(model.draft_hint, file=sys.stderr)
    return model


def _read_tools(path: Path | None, choice: str | None) -> dict[str, Any]:
    """Return the chat options for --tools and --tool-choice, checked before the model loads."""
    try:
        tools = check_tools(json.loads(Input(None, path, "utf-8").read())) if path else []
    except (json.JSONDecodeError, RecursionError) as error:
        raise ShiftrightError(f"{path} is not JSON: {error}.") from None
    return {"tools": tools, "tool_choice": choice} if check_offer(tools, choice, None) else {}


def _read_effort(effort: str | None) -> dict[str, Any]:
    if effort is None:
        return {}
    value = int(effort) if effort.isdecimal() else effort
    return {"reasoning_effort": EFFORT.check("--reasoning-effort", value)}


def _write_calls(result: Result, write: Write) -> None:
    for call in result.tool_calls:
        write(json_line(asdict(call)))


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
    """Answer a message, and ask the user for each tool's result. If one is missing, undo it."""
    before = list(conversation.messages)
    result = _show_turn(conversation, [{"role": "user", "content": message}], write)
    while result and result.tool_calls:
        _write_calls(result, write)
        try:
            replies = [call.reply(input(f"{call.name} returns: ")) for call in result.tool_calls]
        except (EOFError, KeyboardInterrupt):
            write("\n")
            conversation.messages = before
            return
        result = _show_turn(conversation, replies, write, tool_choice="auto")


def _show_turn(
    conversation: Conversation, new: Sequence[Message], write: Write, **options: Any
) -> Result | None:
    before, shown = list(conversation.messages), []

    def show(piece: str) -> None:
        shown.append(piece)
        write(piece)

    try:
        result = write_stream(conversation.stream(new, **options), show)
        warn_of_shortfalls([result])
        return result
    except KeyboardInterrupt:
        write("\n")
        if shown:  # the next message may well refer to what is on the screen
            conversation.messages = [
                *before,
                *new,
                {"role": "assistant", "content": "".join(shown)},
            ]
    except ShiftrightError as error:
        print(f"Error: {error} /clear starts over.", file=sys.stderr)
    return None
