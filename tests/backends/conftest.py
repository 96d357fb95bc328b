import pytest

from shiftright.backends.cpu import _native


@pytest.fixture(params=_native.instruction_sets(), scope="session")
def runtime(request):
    return _native.Runtime(request.param, 3)
