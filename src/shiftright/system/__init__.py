"""What differs between Windows and the other systems. Both modules have the same functions."""

import sys

if sys.platform == "win32":
    from shiftright.system.windows import *  # noqa: F403
else:
    from shiftright.system.posix import *  # noqa: F403
