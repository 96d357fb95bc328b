"""The shiftright command."""
