"""A missing extra's message names a command that fits the way shiftright was installed."""

import json
import sys

import pytest

from shiftright.errors import ShiftrightError, require_extra


@pytest.mark.parametrize(
    ("origin", "argument"),
    [
        ({"url": "file:///src/shiftright", "dir_info": {}}, "'.[train]'"),
        (
            {"url": "file:///tmp/shiftright-1.tar.gz", "archive_info": {}},
            "'shiftright[train] @ file:///tmp/shiftright-1.tar.gz'",
        ),
        (
            {"url": "file:///src/s", "vcs_info": {"vcs": "git", "commit_id": "c0ffee"}},
            "'shiftright[train] @ git+file://localhost/src/s@c0ffee'",
        ),
        (
            {"url": "https://example.org/s.git", "vcs_info": {"vcs": "git", "commit_id": "c0ffee"}},
            "'shiftright[train] @ git+https://example.org/s.git@c0ffee'",
        ),
    ],
)
def test_the_install_command_follows_the_origin(tmp_path, monkeypatch, origin, argument):
    record = tmp_path / "shiftright-1.dist-info"
    record.mkdir()
    (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ShiftrightError, match="Training needs absent_library") as raised:
        require_extra("Training", "train", "json", "absent_library")
    if sys.platform == "win32":  # cmd knows only double quotes
        argument = argument.replace("'", '"')
    assert str(raised.value).endswith(f"pip install {argument}")
