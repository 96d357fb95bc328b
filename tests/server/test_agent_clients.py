"""OpenAI's Agents SDK and Vercel's AI SDK, as they come, told only where the server is."""

import asyncio
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from pydantic import BaseModel
from scripted import CALL, thinking

pytestmark = pytest.mark.slow

VERCEL = Path(__file__).with_name("vercel")
TURNS = [thinking("I need the weather.", f"Let me look.\n{CALL}"), "It rains.", "You are welcome."]
CITY = '{"city": "Oslo"}'


@pytest.fixture
def environment(scripted_http, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", str(scripted_http.base_url.join("/v1")))
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")


def assert_saw_the_whole_chat(prompts):
    _, after_call, last = prompts
    assert f"{thinking('I need the weather.', 'Let me look.')}\n{CALL}" in after_call
    assert "Rain, 9 degrees" in after_call
    assert last.index("Let me look.") < last.index("It rains.") < last.index("Thanks.")


def test_openais_agents_sdk(environment, script):
    import agents

    agents.set_tracing_disabled(True)
    cities = []

    @agents.function_tool
    def weather(city: str) -> str:
        """Gives the weather in a city."""
        cities.append(city)
        return "Rain, 9 degrees"

    class Place(BaseModel):
        city: str

    async def streamed(agent, given):
        result = agents.Runner.run_streamed(agent, given)
        assert [event async for event in result.stream_events()]
        return result

    async def converse():
        agent = agents.Agent("Forecaster", instructions="Be brief.", model="tiny", tools=[weather])
        for run in agents.Runner.run, streamed:
            script.write(*TURNS)
            first = await run(agent, "What is the weather in Oslo?")
            thanks = {"role": "user", "content": "Thanks."}
            second = await run(agent, [*first.to_input_list(), thanks])
            assert [first.final_output, second.final_output] == TURNS[1:]
            assert_saw_the_whole_chat(script.prompts[-3:])
        script.write(thinking("Any will do.", CITY))
        agent = agents.Agent("Geographer", model="tiny", output_type=Place)
        assert (await agents.Runner.run(agent, "Name a city.")).final_output == Place(city="Oslo")

    asyncio.run(converse())
    assert cities == ["Oslo", "Oslo"]


def test_vercels_ai_sdk(environment, script):
    if not (shutil.which("node") and (VERCEL / "node_modules").is_dir()):
        pytest.skip(f"This test needs `node`, and `npm install` in {VERCEL}.")
    script.write(*TURNS, *TURNS, CITY)
    command = ["node", VERCEL / "client.js", "makers/tiny"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    found = json.loads(done.stdout)
    assert found["whole"] == found["streamed"]
    assert found["whole"]["texts"] == TURNS[1:]
    assert found["whole"]["tokens"] > 0
    assert (found["cities"], found["output"]) == (["Oslo", "Oslo"], json.loads(CITY))
    assert_saw_the_whole_chat(script.prompts[:3])
    assert_saw_the_whole_chat(script.prompts[3:6])
