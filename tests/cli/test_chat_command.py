"""chat and generate, on a terminal and in pipes."""

import json
import signal
import subprocess
import sys
from dataclasses import asdict, fields

import pexpect
import pytest
from published import GPT2, SMOL, T5, published
from tool_templates import TOOLS

from shiftright import options
from shiftright.cli.flags import DecodingFlags

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "shiftright"]
FAST = ["--precision", "int8", "--threads", "1"]
CHAT = ["chat", "-m", SMOL, *FAST]


def run(*arguments, **keywords):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **keywords)


def on_a_terminal(*arguments):
    def restore():  # a test run in the background inherits an ignored SIGINT
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    return pexpect.spawn(
        COMMAND[0], [*COMMAND[1:], *arguments], encoding="utf-8", timeout=120, preexec_fn=restore
    )


def test_every_option_that_fits_on_a_command_line_has_a_flag():
    assert options.NAMES - {field.name for field in fields(DecodingFlags)} == {
        "logits_callback",
        "force_words_ids",
        "bad_words_ids",
        "begin_suppress_tokens",
        "decoder_start_token_id",
        "pad_token_id",
        "cache_salt",
    }


def test_one_answer_from_an_argument_or_a_pipe():
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    expected = published(SMOL, precision="int8").chat(messages, max_new_tokens=4)
    flags = [*CHAT, "--system", "Be brief.", "--max-new-tokens", "4"]
    done = run(*flags, "Hi")
    assert (done.stdout, done.stderr) == (f"{expected.text}\n", "Stopped at the length limit.\n")
    assert json.loads(run(*flags, "--json", input="Hi\r\n").stdout) == asdict(expected)


@pytest.mark.posix
def test_a_session_remembers_clears_and_survives_errors():
    options = {"max_new_tokens": 12, "stop": "\n"}
    chat = published(SMOL, precision="int8").conversation(**options)
    texts = "My name is Mara.", "What is my name?"
    answers = [chat.say(text).text for text in texts]
    chat.messages.clear()
    forgetful = chat.say(texts[1]).text
    assert forgetful != answers[1]

    with on_a_terminal(*CHAT, "--max-new-tokens", "12", "--stop", "\n") as session:
        for text, shown in [
            *zip(texts, answers, strict=True),
            ("🦊" * 3000, "/clear starts over."),
            ("/clear", "/clear"),
            (texts[1], forgetful),
        ]:
            session.expect_exact("> ")
            session.sendline(text)
            session.expect_exact(shown)
        session.expect_exact("> ")
        session.sendeof()
        session.expect(pexpect.EOF)
        assert session.wait() == 0


@pytest.fixture
def time_tool(tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps(TOOLS))
    return ["--tools", str(tmp_path / "tools.json"), "--tool-choice", "get_time"]


def test_a_tool_call_is_a_line_of_json(time_tool):
    call = json.loads(run(*CHAT, *time_tool, "Is it late?").stdout)
    assert (call["name"], call["arguments"]) == ("get_time", {})


@pytest.mark.posix
def test_a_session_asks_for_a_tools_result(time_tool):
    chat = published(SMOL, precision="int8").conversation(tools=TOOLS, max_new_tokens=30)
    (call,) = chat.say("Is it late?", tool_choice="get_time").tool_calls
    answer = chat.say([call.reply("23:40")])
    with on_a_terminal(*CHAT, *time_tool, "--max-new-tokens", "30") as session:
        session.expect_exact("> ")
        session.sendline("Is it late?")
        session.expect_exact("get_time returns: ")
        session.sendline("23:40")
        session.expect_exact("23:40\r\n" + answer.text.replace("\n", "\r\n"))


@pytest.mark.posix
def test_ctrl_c_stops_an_answer_and_not_the_session():
    with on_a_terminal(*CHAT, "--min-new-tokens", "8000", "--target-prefix", "Once") as session:
        for _ in range(2):
            session.expect_exact("> ")
            session.sendline("Tell a story.")
            session.expect_exact("Once")
            session.sendintr()
        session.expect_exact("> ")
        session.sendeof()
        session.expect(pexpect.EOF)
        assert session.wait() == 0


@pytest.mark.posix
def test_generate_streams_to_a_terminal():
    with on_a_terminal("generate", "-m", SMOL, *FAST, "--min-new-tokens", "8000", "1, 2,") as run:
        run.expect_exact(" 3, 4")
        run.sendintr()
        run.expect(pexpect.EOF)
        assert "Traceback" not in run.before
        assert run.wait() == 128 + signal.SIGINT


def test_repeatable_flags_and_a_schema_file(tmp_path):
    phone = ["generate", "-m", T5, *FAST, "--to", "de", "She put the phone on the table."]
    done = run(*phone, "--force-words", "Handy", "--force-words", "Öl", "--logit-bias", "5=-1")
    assert "Handy" in done.stdout
    assert done.stderr == "The required phrase 'Öl' did not fit.\n"
    (tmp_path / "schema.json").write_text('{"enum": ["größer"]}\r\n', "utf-16")
    done = run("generate", "-m", GPT2, *FAST, "--json-schema", tmp_path / "schema.json", "A")
    assert json.loads(done.stdout) == "größer"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "message is empty"),
        (["Hi", "--model", GPT2], "no chat template"),
        (["Hi", "--tools", __file__], "is not JSON"),
        (["Hi", "--tools", "missing.json"], "missing.json"),
        (["Hi", "--tool-choice", "required"], "no tools"),
        (["Hi", "--model", "openai/whisper-tiny"], "Use transcribe"),
        (["Hi", "--logit-bias", "the=1"], "as in 13=-2.5"),
        (["Hi", "--json-schema", "missing.json"], "no file missing.json"),
        (["Hi", "--json-schema", "{oops"], "a JSON schema"),
    ],
)
def test_a_users_error_is_one_line(arguments, message):
    done = run(*CHAT, *arguments, input="")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
