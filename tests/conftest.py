import sys
from pathlib import Path

import browsers
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

if sys.platform == "win32":  # so that the tests' own files are the same on every system
    read_text = Path.read_text
    Path.read_text = lambda path, encoding="utf-8", errors=None: read_text(path, encoding, errors)
    Path.write_text = lambda path, text, encoding="utf-8": path.write_bytes(text.encode(encoding))


def pytest_runtest_setup(item):
    if sys.platform == "win32" and item.get_closest_marker("posix"):
        pytest.skip("needs POSIX")


@pytest.fixture(autouse=True, scope="session")
def own_state_folder(tmp_path_factory):
    """Jobs keep their snapshots there, and large models their prepared weights."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("SHIFTRIGHT_CACHE", str(tmp_path_factory.mktemp("weights")))
        yield


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    """The folder in which the browsers save files."""
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=browsers.PROGRAMS)
def browser(request, downloads):
    """Per module, because Playwright's event loop keeps other tests from starting their own."""
    from playwright.sync_api import sync_playwright  # a wheel's tests run without it

    with (
        sync_playwright() as playwright,
        browsers.launch(playwright, request.param, downloads) as launched,
    ):
        yield launched
