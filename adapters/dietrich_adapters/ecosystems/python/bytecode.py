"""Takes the .pyc files out of one checkout, and puts them into another. pytest's have the same header as Python's."""

import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

AFFECTS_COMPILING = re.compile(rb"(?i)simplefilter|filterwarnings|pythonwarnings|-W ?error|assertion_pass")
"""A setting with one of these may turn a compiler's warning into an error, or have pytest rewrite otherwise."""
_FOLDER = "__pycache__"
_HEADER = slice(4, 16)

Compiled = dict[str, dict[str, bytes]]
"""For each source, the names and contents of its compiled files."""


def _header_for(source: os.stat_result) -> bytes:
    """After the magic number come the flags, and the time and size of the source."""
    return struct.pack("<III", 0, int(source.st_mtime) & 0xFFFFFFFF, source.st_size & 0xFFFFFFFF)


def read(checkout: Path, sources: Iterable[str], since_ns: int) -> Compiled:
    """Return what was compiled from those of the sources that nothing has written to since that time."""
    wanted = {source for source in sources if source.endswith(".py")}
    compiled: Compiled = defaultdict(dict)
    for folder in {Path(source).parent for source in wanted}:
        for file in (checkout / folder / _FOLDER).glob("*.pyc"):
            source = str(folder / f"{file.name.partition('.')[0]}.py")
            if source in wanted and file.resolve() == file and file.is_file() and (checkout / source).exists():
                status = (checkout / source).lstat()
                content = file.read_bytes()
                if status.st_ctime_ns < since_ns and content[_HEADER] == _header_for(status):
                    compiled[source][file.name] = content
    return dict(compiled)


def write(checkout: Path, compiled: Compiled, compiled_in: str) -> None:
    """The sources must be the same as in that other checkout. Its path is replaced, so it must be equally long."""
    old_path = os.fsencode(compiled_in)
    new_path = os.fsencode(checkout)
    if len(old_path) != len(new_path):
        return
    folders = {(checkout / source).with_name(_FOLDER) for source in compiled}
    new_folders = {folder for folder in folders if not os.path.lexists(folder)}  # The tree may have a link there.
    for folder in new_folders:
        folder.mkdir()
    for source, files in compiled.items():
        if (folder := (checkout / source).with_name(_FOLDER)) in new_folders:
            for name, content in files.items():
                moved = bytearray(content.replace(old_path, new_path))
                moved[_HEADER] = _header_for((checkout / source).lstat())
                (folder / name).write_bytes(moved)
