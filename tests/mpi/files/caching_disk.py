"""Mounts a folder with the caches of a Linux NFS client. The arguments are the folder and the mount point.

- A name that was not found stays missing until its folder is opened.
- The kernel keeps a file's size and contents until the file is opened again.
- A write without O_DIRECT goes to a copy of the whole page, which is written back on a sync or a close.
"""

import errno
import os
import sys
from typing import Any

from fusepy import FUSE  # type: ignore[import-not-found]

PAGE = 4096


class Client:
    """FUSE calls these methods by name, with the path in the folder. `info.fh` is the open file."""

    use_ns = True

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.missing: set[str] = set()
        self.dirty_pages: dict[int, dict[int, bytearray]] = {}

    def __call__(self, operation: str, path: str | None, *arguments: Any) -> Any:
        return getattr(self, operation)(os.path.normpath(self.folder + (path or "")), *arguments)

    def getattr(self, path: str, info: Any = None) -> dict[str, int]:
        if not info and (path in self.missing or not os.path.lexists(path)):
            self.missing.add(path)
            raise OSError(errno.ENOENT, path)
        found = os.fstat(info.fh) if info else os.lstat(path)
        fields = {name: getattr(found, name) for name in ["st_mode", "st_ino", "st_nlink", "st_uid", "st_gid"]}
        pages = self.dirty_pages.get(info.fh, {}) if info else {}
        size = max([found.st_size] + [start + len(page) for start, page in pages.items()])
        return fields | {"st_size": size, "st_mtime": found.st_mtime_ns, "st_ctime": found.st_ctime_ns}

    def opendir(self, path: str) -> int:
        self.missing = {name for name in self.missing if os.path.dirname(name) != path}
        return 0

    def readdir(self, path: str, _: int) -> list[str]:
        return os.listdir(path)

    def mkdir(self, path: str, mode: int) -> None:
        self.missing.discard(path)
        os.mkdir(path, mode)

    def create(self, path: str, mode: int, info: Any) -> None:
        self.missing.discard(path)
        info.fh = os.open(path, os.O_RDWR | os.O_CREAT, mode)

    def open(self, path: str, info: Any) -> None:
        info.fh = os.open(path, os.O_RDWR)

    def read(self, _: str, size: int, offset: int, info: Any) -> bytes:
        self.flush("", info)
        return os.pread(info.fh, size, offset)

    def write(self, _: str, data: bytes, offset: int, info: Any) -> int:
        if info.flags & os.O_DIRECT:
            return os.pwrite(info.fh, data, offset)
        pages = self.dirty_pages.setdefault(info.fh, {})
        for at, byte in enumerate(data, offset):
            start = at - at % PAGE
            if start not in pages:
                pages[start] = bytearray(os.pread(info.fh, PAGE, start))
            pages[start] = pages[start].ljust(at - start + 1, b"\0")
            pages[start][at - start] = byte
        return len(data)

    def flush(self, _: str, info: Any) -> None:
        for start, page in self.dirty_pages.pop(info.fh, {}).items():
            os.pwrite(info.fh, page, start)

    def fsync(self, path: str, _: int, info: Any) -> None:
        self.flush(path, info)

    def release(self, _: str, info: Any) -> None:
        os.close(info.fh)

    def truncate(self, path: str, size: int, _: Any = None) -> None:
        os.truncate(path, size)

    def chmod(self, path: str, mode: int) -> None:
        os.chmod(path, mode)

    def rename(self, path: str, new: str) -> None:
        self.missing.discard(self.folder + new)
        os.rename(path, self.folder + new)

    def unlink(self, path: str) -> None:
        os.unlink(path)


FUSE(
    Client(sys.argv[1]),
    sys.argv[2],
    raw_fi=True,
    nothreads=True,
    use_ino=True,
    hard_remove=True,
    entry_timeout=0,
    attr_timeout=3600,
)
