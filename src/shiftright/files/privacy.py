"""Who may read a file, for those who keep its text in another."""

import stat
from pathlib import Path

_OWNER, _GROUP, _EVERYONE = 0o700, 0o770, 0o777


class Readers:
    """For one file that is to hold the text of many."""

    def __init__(self, holder: Path) -> None:
        self._own_folders = set(holder.resolve().parents)  # they guard it as they guard the others
        self._by_folder: dict[tuple[Path, int], int] = {}

    def widest_mode(self, path: Path, group: int) -> int:
        """The mode at which the holder, which is in that group, has no reader that `path` lacks."""
        real = path.resolve()
        return _widest(real, stat.S_IROTH, group) & self._of_folder(real.parent, group)

    def _of_folder(self, folder: Path, group: int) -> int:
        if folder in self._own_folders:
            return _EVERYONE
        if (folder, group) not in self._by_folder:
            above = self._of_folder(folder.parent, group)
            self._by_folder[folder, group] = above & _widest(folder, stat.S_IXOTH, group)
        return self._by_folder[folder, group]


def _widest(path: Path, right: int, group: int) -> int:
    status = path.stat()
    others_may, group_may = status.st_mode & right, status.st_mode & right << 3
    if others_may and group_may:
        return _EVERYONE
    return _GROUP if group_may and status.st_gid == group else _OWNER
