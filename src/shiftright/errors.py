"""What users are told when something is wrong."""


class ShiftrightError(Exception):
    """A problem that the caller can fix. The message names the cause and the way out."""


class ShiftrightWarning(UserWarning):
    """A result that is worth checking, such as a text that reached its length limit."""
