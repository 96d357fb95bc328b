"""The syntax of printf directives such as %s, %1$d and %(name)5.2f, as regular expressions."""

_INDEX = r"\d\d?\$"
POSITION = rf"(?:\(\w{{1,80}}\)|{_INDEX})"  # an argument's name or number


def _modifiers(flags: str, digits: str = r"\d*") -> str:
    """Return the pattern for flags, a width and a precision."""
    number = rf"(?:\*(?:{_INDEX})?|{digits})"
    return rf"[{flags}]{{0,4}}{number}?(?:\.{number})?"


# What follows % and any position in unknown text. With the flag " ", it would take "50% off".
CONVERSION = (
    r"(?:#@\w{1,80}@|"  # Apple's reference to a plural rule
    + _modifiers("-+#0'I", r"\d{1,3}")
    + r"(?:<PRI\w{2,12}>|(?:hh|ll|[hlztjqL])?[A-Za-z@]))"
)
# In a string that is known to be a format, every % starts a directive.
C_DIRECTIVE = f"%{POSITION}?" + _modifiers("-+ #0'I") + r"[hlLqjzt]*(?:<\w+>|.|$)"
JAVA_DIRECTIVE = rf"%(?:{_INDEX})?{_modifiers('-+#0,(')}(?P<conversion>[A-Za-z])"
JAVA_GROUPED_NUMBER = rf"%(?:{_INDEX})?[-+0]{{0,2}},{_modifiers('-+0')}[df]"  # as in %,d
