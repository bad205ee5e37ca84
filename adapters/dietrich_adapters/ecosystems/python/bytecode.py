"""Takes the .pyc files out of one checkout, and puts them into another. pytest's have the same header as Python's."""

import hashlib
import os
import re
import struct
from collections.abc import Iterable
from pathlib import Path

_AFFECTS_COMPILING = re.compile(rb"(?i)simplefilter|filterwarnings|pythonwarnings|-W ?error|assertion_pass")
"""A setting with one of these may turn a compiler's warning into an error, or have pytest rewrite otherwise."""
_FOLDER = "__pycache__"
_HEADER = slice(4, 16)

Compiled = list[tuple[str, bytes, str, bytes]]
"""Each entry has a source's path and hash, and the name and content of a file that was compiled from it."""


def _hash_of(source: Path) -> bytes:
    """git cannot say whether a source is the same, because a set-up command may rewrite it."""
    return hashlib.sha256(source.read_bytes()).digest() if _is_plain_file(source) else b""


def _is_plain_file(path: Path) -> bool:
    return path.resolve() == path and path.is_file()


def _header_for(source: os.stat_result) -> bytes:
    """After the magic number come the flags, and the time and size of the source."""
    return struct.pack("<III", 0, int(source.st_mtime) & 0xFFFFFFFF, source.st_size & 0xFFFFFFFF)


def may_affect_compiling(file: Path) -> bool:
    return _is_plain_file(file) and bool(_AFFECTS_COMPILING.search(file.read_bytes()))


def read(checkout: Path, sources: Iterable[str], since_ns: int) -> Compiled:
    """Return what was compiled from those of the sources that nothing has written to since that time."""
    wanted = {source for source in sources if source.endswith(".py")}
    compiled: Compiled = []
    for folder in {Path(source).parent for source in wanted}:
        for file in (checkout / folder / _FOLDER).glob("*.pyc"):
            source = str(folder / f"{file.name.partition('.')[0]}.py")
            if source in wanted and _is_plain_file(file) and _is_plain_file(checkout / source):
                status = (checkout / source).lstat()
                content = file.read_bytes()
                if status.st_ctime_ns < since_ns and content[_HEADER] == _header_for(status):
                    compiled.append((source, _hash_of(checkout / source), file.name, content))
    return compiled


def write(checkout: Path, compiled: Compiled, compiled_in: str) -> None:
    """Write the files whose source is the same here. The other checkout's path is replaced, and must be as long."""
    old_path = os.fsencode(compiled_in)
    new_path = os.fsencode(checkout)
    if len(old_path) != len(new_path):
        return
    made: set[Path] = set()
    for source, source_hash, name, content in compiled:
        folder = (checkout / source).with_name(_FOLDER)
        is_taken = folder not in made and os.path.lexists(folder)  # The tree may have a link there.
        if not is_taken and _hash_of(checkout / source) == source_hash:
            folder.mkdir(exist_ok=True)
            made.add(folder)
            moved = bytearray(content.replace(old_path, new_path))
            moved[_HEADER] = _header_for((checkout / source).lstat())
            (folder / name).write_bytes(moved)
