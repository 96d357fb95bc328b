"""A command's output: standard output, or a file that appears only when it is complete."""

from shiftright.files.writing import Write, json_line, open_output

__all__ = ["Write", "json_line", "open_output"]
