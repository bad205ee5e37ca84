"""A FUSE file system that keeps the letter case of names and ignores it in look-ups, as a Mac's disk does.

`python folding_disk.py STORE PLACE` shows the folder STORE at PLACE, until it is terminated.
"""

import os
import sys
from pathlib import Path

from fuse import FUSE, Operations

STAT = ("st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size")


def stored(path):
    place = Path(sys.argv[1])
    for name in Path(path).parts[1:]:
        if not os.path.lexists(place / name):
            name = next((one.name for one in place.iterdir() if one.name.casefold() == name.casefold()), name)
        place /= name
    return place


def on_stored(function):
    return lambda self, path, *arguments: function(stored(path), *arguments)


class FoldingDisk(Operations):
    use_ns = True
    chmod = on_stored(os.chmod)
    mkdir = on_stored(os.mkdir)
    open = on_stored(os.open)
    readlink = on_stored(os.readlink)
    rmdir = on_stored(os.rmdir)
    unlink = on_stored(os.unlink)

    def getattr(self, path, handle=None):
        stat = stored(path).lstat()
        times = {name: getattr(stat, f"{name}_ns") for name in ("st_atime", "st_mtime", "st_ctime")}
        return times | {name: getattr(stat, name) for name in STAT}

    def statfs(self, path):
        stat = os.statvfs(stored(path))
        return {name: getattr(stat, name) for name in dir(stat) if name.startswith("f_")}

    def readdir(self, path, handle):
        return [".", "..", *(one.name for one in stored(path).iterdir())]

    def create(self, path, mode):
        return os.open(stored(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def truncate(self, path, length, handle=None):
        os.truncate(stored(path), length)

    def release(self, path, handle):
        os.close(handle)

    def utimens(self, path, times):
        os.utime(stored(path), ns=times, follow_symlinks=False)

    def symlink(self, path, target):
        stored(path).symlink_to(target)

    def link(self, path, target):
        os.link(stored(target), stored(path), follow_symlinks=False)

    def rename(self, old, new):
        changes_case = stored(old) == stored(new)
        stored(old).rename(stored(new).with_name(Path(new).name) if changes_case else stored(new))


if __name__ == "__main__":
    no_caches = {"entry_timeout": 0, "attr_timeout": 0}  # The kernel would keep one entry for each spelling.
    FUSE(FoldingDisk(), sys.argv[2], foreground=True, nothreads=True, use_ino=True, **no_caches)
