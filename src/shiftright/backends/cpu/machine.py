"""What this machine offers: an instruction set, and cores that the process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from shiftright import system
from shiftright.backends.cpu import _native
from shiftright.errors import ShiftrightError

MAX_DEFAULT_THREADS = 16  # small models gain nothing from more


def instruction_set() -> str:
    supported = _native.instruction_sets()
    name = os.environ.get("SHIFTRIGHT_ISA") or supported[0]
    if name not in supported:
        raise ShiftrightError(
            f"SHIFTRIGHT_ISA is {name}, but this processor runs only {', '.join(supported)}."
        )
    return name


def default_threads(root: Path = Path("/")) -> int:
    """Return the physical cores within the process's affinity and its container's quota."""
    cores = system.physical_cores(root)
    return max(1, min(cores, MAX_DEFAULT_THREADS, *map(math.floor, _quotas(root))))


def _quotas(root: Path) -> Iterator[float]:
    """Yield the CPU limits of the process's cgroups and their ancestors, in v2 and v1."""
    groups = {Path()}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            group = Path(line.split(":", 2)[-1].lstrip("/"))
            groups |= {group, *group.parents}
    mount = root / "sys/fs/cgroup"
    for group in groups:
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = (mount / group / "cpu.max").read_text().split()
            yield int(quota) / int(period)
        with suppress(OSError, ValueError):
            quota = (mount / "cpu" / group / "cpu.cfs_quota_us").read_text()
            if int(quota) > 0:
                yield int(quota) / int((mount / "cpu" / group / "cpu.cfs_period_us").read_text())
