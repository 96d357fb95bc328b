"""Linux and macOS."""

import fcntl
import mmap
import os
import resource
import selectors
import shlex
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import BinaryIO

END_OF_INPUT = "Ctrl-D"
TERMINATION_SIGNALS = (signal.SIGTERM,)


def create(path: Path, mode: int) -> BinaryIO:
    """Open a new file for writing. It can be renamed or removed while it is open."""
    return open(path, "xb", opener=partial(os.open, mode=mode))


def open_removable(path: Path) -> BinaryIO:
    """Open a file for reading. It can be renamed or removed while it is open."""
    return path.open("rb")


def replace(new: Path, old: Path) -> None:
    new.replace(old)


def mode_of(file: Path | int) -> int:
    return os.stat(file).st_mode


def copy_permissions(old: Path, new: Path, limit: int) -> None:
    """Give `new` those of the permissions of `old` that `limit` has."""
    new.chmod(mode_of(old) & limit)


def make_folder(folder: Path, mode: int) -> None:
    folder.mkdir(mode, parents=True, exist_ok=True)


def lock(file: BinaryIO, wait: bool) -> None:
    """Lock a file until it is closed. Others can still read it. Raise OSError on failure."""
    fcntl.flock(file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locking_folder(folder: Path) -> Iterator[bool]:
    """Lock a folder without writing in it. Yield False if another holds the lock."""
    descriptor, is_free = os.open(folder, os.O_RDONLY), True
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:  # some network file systems have no locks
            is_free = not isinstance(error, BlockingIOError)
        yield is_free
    finally:
        os.close(descriptor)


def drop_pages(mapping: mmap.mmap) -> mmap.mmap | None:
    """Take a mapped file's pages out of this process's memory. Return the mapping to keep."""
    mapping.madvise(mmap.MADV_DONTNEED)
    return mapping


def has_input(file: BufferedIOBase) -> bool:
    """Return whether a read would not have to wait."""
    with selectors.PollSelector() as selector:
        selector.register(file, selectors.EVENT_READ)
        return bool(selector.select(0))


def prepare_standard_streams() -> None:
    """Do nothing, since the streams need no setting up on this system."""


def allow_descriptors(count: int) -> None:
    """Raise the limit on open files and sockets, as far as the system allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft != resource.RLIM_INFINITY and soft < count:
        allowed = count if hard == resource.RLIM_INFINITY else min(count, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def physical_cores(root: Path) -> int:
    """Count the cores within the process's affinity. `root` is where /sys lies."""
    if not hasattr(os, "sched_getaffinity"):
        return os.cpu_count() or 1
    cpus = os.sched_getaffinity(0)
    siblings = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    with suppress(OSError):
        return len({(root / siblings.format(cpu)).read_text() for cpu in cpus})
    return len(cpus)


def at_fork(
    before: Callable[[], None],
    after_in_parent: Callable[[], None],
    after_in_child: Callable[[], None],
) -> None:
    os.register_at_fork(
        before=before, after_in_parent=after_in_parent, after_in_child=after_in_child
    )


def quote(argument: str) -> str:
    """Quote an argument for a command that the user is to type."""
    return shlex.quote(argument)
