"""Lists the files of one tree. Entries are parsed lazily, because a tree may be huge and most uses need only names."""

from collections.abc import Iterator, Mapping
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
        return cls({path: details for details, _, path in (row.partition("\t") for row in ls_tree)})

    def with_diff(self, raw_diff: list[str]) -> Self:
        rows = dict(self._rows)
        for record, path in zip(raw_diff[::2], raw_diff[1::2], strict=True):
            _, mode, _, id, status = record.split()
            if status == "D":
                rows.pop(path, None)
            else:
                rows[path] = f"{mode} - {id}"
        return type(self)(rows if rows.keys() <= self._rows.keys() else dict(sorted(rows.items())))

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
        return [path for path, details in self._rows.items() if details.startswith(mode)]

    def containing(self, part: str) -> list[str]:
        return [path for path in self._rows if part in path]
