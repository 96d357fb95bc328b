"""Ray Data on a local instance."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from published import T5, published

pytestmark = pytest.mark.slow


@pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra")
def test_workers_give_one_process_s_output_also_when_one_is_killed():
    lines = [f"We saw {n} ships near {{port}}." for n in range(117)] + ["", None, "Hi.\n\nBye."]
    expected = published(T5, precision="int8").translate([t or "" for t in lines], "en", "de")
    command = [sys.executable, Path(__file__).with_name("ray_job.py"), T5]
    done = subprocess.run(command, input=json.dumps(lines), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout.split("\nREPORT ")[1].splitlines()[0])
    assert report["killed"] == 1
    assert report["rows"] == [
        {"text": line, "translation": line and translation}
        for line, translation in zip(lines, expected, strict=True)
    ]
    assert set(report["addresses"]) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert set(report["api_server_proxies"]) <= {"http://127.0.0.1:1"}
    assert report["proxies"] == [os.environ.get("http_proxy", "")] * 2
