"""A command's input: an argument, a file or standard input."""

from shiftright.files.reading import Source, without_line_end

__all__ = ["Source", "without_line_end"]
