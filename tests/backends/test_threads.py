import os
import subprocess
import sys
from pathlib import Path

import pytest

from shiftright import ShiftrightError
from shiftright.backends.cpu import machine


@pytest.mark.posix
@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 8),
        ({"sys/fs/cgroup/cpu.max": "max 100000"}, 8),
        ({"sys/fs/cgroup/cpu.max": "250000 100000"}, 2),
        ({"sys/fs/cgroup/cpu.max": "10000 100000"}, 1),
        ({"proc/self/cgroup": "0::/pod/box", "sys/fs/cgroup/pod/cpu.max": "300000 100000"}, 3),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1"}, 8),
        (
            {
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "10",
            },
            5,
        ),
        (
            {
                f"sys/devices/system/cpu/cpu{i}/topology/thread_siblings_list": str(i // 2)
                for i in range(8)
            },
            4,
        ),
    ],
)
def test_the_default_respects_affinity_and_quotas(monkeypatch, tmp_path, files, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine.default_threads(tmp_path) == threads


def test_an_unknown_instruction_set_is_refused(monkeypatch):
    monkeypatch.setenv("SHIFTRIGHT_ISA", "abacus")
    with pytest.raises(ShiftrightError, match="portable"):
        machine.instruction_set()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_idle_threads_sleep_and_a_forked_child_still_works():
    script = """
import glob, os, time
from programs import _native, normal, packed
runtime = _native.Runtime("portable", 3)
packed(runtime, normal(0, 500, 64), "int8")
def running():
    return sum(open(p).read().split(") ")[1][0] == "R" for p in glob.glob("/proc/self/task/*/stat"))
while running() > 1:
    time.sleep(0.01)
if os.fork() == 0:
    packed(runtime, normal(0, 500, 64), "int8")
    del runtime
    os._exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    arguments = [sys.executable, "-c", script]
    assert subprocess.check_output(arguments, cwd=Path(__file__).parent, timeout=120) == b"7\n"
