"""Lists the files of one tree. Entries are parsed lazily, because a tree may be huge and most uses need only names."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import compress, repeat
from typing import NamedTuple, Self

EXECUTABLE = "100755"
GITLINK = "160000"
SYMLINK = "120000"


class Entry(NamedTuple):
    mode: str
    id: str


class Listing(Mapping[str, Entry]):
    def __init__(self, rows: dict[str, str]) -> None:
        self._rows = rows

    @classmethod
    def read(cls, ls_tree: list[str]) -> Self:
        return cls({path: details for details, _, path in map(str.partition, ls_tree, repeat("\t"))})

    def with_diff(self, raw_diff: list[str]) -> Self:
        rows = dict(self._rows)
        has_new_paths = False
        for record, path in zip(raw_diff[::2], raw_diff[1::2], strict=True):
            _, mode, _, id, status = record.split()
            if status == "D":
                rows.pop(path, None)
            else:
                has_new_paths |= path not in rows
                rows[path] = f"{mode} - {id}"
        return type(self)({path: rows[path] for path in sorted(rows)} if has_new_paths else rows)

    def __getitem__(self, path: str) -> Entry:
        mode, _, id = self._rows[path].split()
        return Entry(mode, id)

    def __contains__(self, path: object) -> bool:
        return path in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def of_mode(self, mode: str) -> list[str]:
        return [path for path, details in self._rows.items() if details.startswith(mode)] if mode in self._modes else []

    def named(self, names: Iterable[str]) -> list[str]:
        """Return the files that have one of these names, in any folder."""
        present = self.names.intersection(names)
        return list(compress(self._rows, map(present.__contains__, self._name_of_each))) if present else []

    def below(self, folder: str) -> list[str]:
        """Return the files in a folder and its subfolders. The top folder is an empty string."""
        if not folder:
            return list(self._rows)
        start = bisect_left(self._sorted, f"{folder}/")
        end = bisect_left(self._sorted, f"{folder}0")  # This character comes right after the slash.
        return self._sorted[start:end]

    def containing(self, part: str) -> list[str]:
        return [path for path in self._rows if part in path]

    @cached_property
    def names(self) -> set[str]:
        return set(self._name_of_each)

    @cached_property
    def folders(self) -> set[str]:
        """All folders at any depth, without the top one."""
        found: set[str] = set()
        level = {path.rpartition("/")[0] for path in self._rows}
        while level := level - found - {""}:
            found |= level
            level = {folder.rpartition("/")[0] for folder in level}
        return found

    @cached_property
    def _name_of_each(self) -> list[str]:
        return [path.rpartition("/")[2] for path in self._rows]

    @cached_property
    def _modes(self) -> set[str]:
        return {details[:6] for details in self._rows.values()}

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self._rows)


def with_folders(path: str) -> list[str]:
    """Return `a`, `a/b` and `a/b/c` for `a/b/c`."""
    names = path.split("/")
    return ["/".join(names[: end + 1]) for end in range(len(names))]
