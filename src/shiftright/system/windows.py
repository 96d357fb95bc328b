"""Windows. The functions are described in posix.py.

Of a mode, only one thing counts here: whether it is private, with no rights for the group or for
others. A private file admits only the user and the system.
"""

import sys

assert sys.platform == "win32"  # so that type checkers skip the rest elsewhere

import ctypes
import errno
import io
import mmap
import msvcrt
import os
import signal
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import pywintypes
import win32event
import win32file
import win32pipe
import win32process
import win32security
import winerror

END_OF_INPUT = "Ctrl-Z and Enter"
TERMINATION_SIGNALS = (signal.SIGTERM, signal.SIGBREAK)

_SHARE_ALL = win32file.FILE_SHARE_READ | win32file.FILE_SHARE_WRITE | win32file.FILE_SHARE_DELETE
_DACL = win32security.DACL_SECURITY_INFORMATION
# The system, the administrators, and two names for a file's owner.
_TRUSTED = {"S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"}
_READING = 0x1 | 0x1000_0000 | 0x8000_0000  # FILE_READ_DATA, GENERIC_ALL, GENERIC_READ
_WAITS = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)  # seconds


def create(path: Path, mode: int) -> BinaryIO:
    with _making(path, mode) as attributes:
        return open(path, "xb", opener=lambda *_: _open(path, attributes, is_new=True))


def open_removable(path: Path) -> BinaryIO:
    return open(path, "rb", opener=lambda *_: _open(path, None, is_new=False))


def replace(new: Path, old: Path) -> None:
    """Replace a file, and try again for a moment, since virus scanners open each new one."""
    for seconds in _WAITS:
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(seconds)
    raise PermissionError(errno.EACCES, "It is open in another program, or read-only", str(old))


def mode_of(file: Path | int) -> int:
    mode = os.stat(file).st_mode
    return mode & ~0o077 if _is_private(file) else mode


def copy_permissions(old: Path, new: Path, limit: int) -> None:
    if not mode_of(old) & 0o077 or limit & 0o077:
        with _as_os_error(new):
            wanted, own = (win32security.GetFileSecurity(str(one), _DACL) for one in (old, new))
            if bytes(wanted) != bytes(own):
                win32security.SetFileSecurity(str(new), _DACL, wanted)


def make_folder(folder: Path, mode: int) -> None:
    if not folder.parent.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _making(folder, mode) as attributes:
            win32file.CreateDirectoryW(str(folder), attributes)
    except OSError:
        if not folder.is_dir():
            raise


def lock(file: BinaryIO, wait: bool) -> None:
    place = pywintypes.OVERLAPPED()
    place.OffsetHigh = 1 << 30  # far past the end, since nobody else can read a locked byte
    flags = 2 if wait else 3  # LOCKFILE_EXCLUSIVE_LOCK, and LOCKFILE_FAIL_IMMEDIATELY
    with _as_os_error(file.name):
        win32file.LockFileEx(msvcrt.get_osfhandle(file.fileno()), flags, 1, 0, place)


@contextmanager
def locking_folder(folder: Path) -> Iterator[bool]:
    """Lock a folder on this machine, by a named event. Yield False if another holds it."""
    status = folder.stat()
    name = rf"Global\shiftright-{status.st_dev:x}-{status.st_ino:x}"
    with _as_os_error(folder):
        event = win32event.CreateEvent(None, False, True, name)
    with closing(event):
        # Only its maker finds it set: it is cleared by the first to wait for it.
        yield win32event.WaitForSingleObject(event, 0) == win32event.WAIT_OBJECT_0


def drop_pages(mapping: mmap.mmap) -> mmap.mmap | None:
    """Keep none, because a file cannot be replaced while it is mapped."""
    return None


def has_input(file: io.BufferedIOBase) -> bool:
    handle = msvcrt.get_osfhandle(file.fileno())
    if (kind := win32file.GetFileType(handle)) != win32file.FILE_TYPE_PIPE:
        return kind == win32file.FILE_TYPE_DISK
    try:
        return bool(win32pipe.PeekNamedPipe(handle, 0)[1])
    except pywintypes.error as error:
        return error.winerror == winerror.ERROR_BROKEN_PIPE  # its end can be read at once


def prepare_standard_streams() -> None:
    """Write UTF-8 to files and pipes, in place of the local code page. A console gets it anyway."""
    if not sys.stdout.isatty():
        raw = _StandardOutput(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", newline="\n")
    if isinstance(sys.stderr, io.TextIOWrapper) and not sys.stderr.isatty():
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def allow_descriptors(count: int) -> None:
    """Sockets have no limit."""


def physical_cores(root: Path) -> int:
    allowed, _ = win32process.GetProcessAffinityMask(win32process.GetCurrentProcess())
    record = struct.Struct("Qi20x")  # SYSTEM_LOGICAL_PROCESSOR_INFORMATION: a mask, and its kind
    records = ctypes.create_string_buffer(1024 * record.size)
    size = ctypes.c_ulong(len(records))
    ctypes.windll.kernel32.GetLogicalProcessorInformation(records, ctypes.byref(size))
    cores = [mask for mask, kind in record.iter_unpack(records.raw) if kind == 0 and mask & allowed]
    return len(cores) or os.cpu_count() or 1


def at_fork(
    before: Callable[[], None],
    after_in_parent: Callable[[], None],
    after_in_child: Callable[[], None],
) -> None:
    """Do nothing, since a process cannot fork."""


def quote(argument: str) -> str:
    return f'"{argument}"'


class _StandardOutput(io.FileIO):
    """Python reports a pipe without a reader as an invalid argument."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise


def _open(path: Path, attributes: Any, is_new: bool) -> int:
    access = win32file.GENERIC_WRITE if is_new else 0
    how = win32file.CREATE_NEW if is_new else win32file.OPEN_EXISTING
    with _as_os_error(path):
        handle = win32file.CreateFileW(
            str(path), access | win32file.GENERIC_READ, _SHARE_ALL, attributes, how, 0, None
        )
    return msvcrt.open_osfhandle(handle.Detach(), os.O_NOINHERIT)


@contextmanager
def _making(path: Path, mode: int) -> Iterator[Any]:
    """Yield the attributes for a new file or folder. If it can, it just inherits its rules."""
    is_private = not mode & 0o077
    with _as_os_error(path):
        attributes = None
        if is_private and not _is_private(path.parent):
            attributes = pywintypes.SECURITY_ATTRIBUTES()
            attributes.bInheritHandle = False
            attributes.SECURITY_DESCRIPTOR = _private_rules()
        yield attributes
        if is_private and attributes is None and not _is_private(path):  # not all folders pass on
            win32security.SetFileSecurity(str(path), _DACL, _private_rules())


def _private_rules() -> Any:
    rules = "".join(f"(A;OICI;FA;;;{who})" for who in (_user(), "SY"))
    return win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(f"D:P{rules}", 1)


def _is_private(file: Path | int) -> bool:
    try:
        if isinstance(file, int):
            security = win32security.GetKernelObjectSecurity(msvcrt.get_osfhandle(file), _DACL)
        else:
            security = win32security.GetFileSecurity(str(file), _DACL)
        if (rules := security.GetSecurityDescriptorDacl()) is None:  # as on FAT
            return False
        readers = {
            win32security.ConvertSidToStringSid(who)
            for (kind, _), rights, *_, who in map(rules.GetAce, range(rules.GetAceCount()))
            if kind != win32security.ACCESS_DENIED_ACE_TYPE and rights & _READING
        }
    except (pywintypes.error, NotImplementedError):  # the latter for a conditional rule
        return False
    return readers <= {_user(), *_TRUSTED}


@cache
def _user() -> str:
    process = win32process.GetCurrentProcess()
    token = win32security.OpenProcessToken(process, win32security.TOKEN_QUERY)
    user, _ = win32security.GetTokenInformation(token, win32security.TokenUser)
    return str(win32security.ConvertSidToStringSid(user))


@contextmanager
def _as_os_error(path: Path | str) -> Iterator[None]:
    try:
        yield
    except pywintypes.error as error:
        raise OSError(0, error.strerror.rstrip("."), str(path), error.winerror) from None
