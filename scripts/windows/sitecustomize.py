"""For tests only. Keeps Python from two calls that Wine 8 lacks, and for which it has fallbacks."""

import _winapi
import sys

del _winapi.CopyFile2
sys.modules["_wmi"] = None
