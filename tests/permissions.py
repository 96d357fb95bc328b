"""Private files, on any system."""

from shiftright import system


def is_private(path):
    return system.mode_of(path) & 0o077 == 0


def make_private(path):
    content = path.read_bytes()
    path.unlink()
    with system.create(path, 0o600) as file:
        file.write(content)
