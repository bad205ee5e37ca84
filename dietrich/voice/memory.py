"""Stores the memory as Markdown: a short list that goes into every brief, and longer pages that the list links to."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from dietrich.base import folders, text
from dietrich.base.errors import UsageError
from dietrich.voice.soul import is_inside
from dietrich_adapters.secrets import scrub

FORMAT = 1
_HEADER = re.compile(r"<!-- dietrich memory (\d+) -->\n?")


@dataclass(frozen=True)
class Memory:
    whose: str
    file: Path
    limit: int

    @property
    def folder(self) -> Path:
        return self.file.with_name("notes")

    def entries(self) -> list[str]:
        """Return every line that is not blank, including those that were added by hand."""
        content = text.read(self.file) if self.file.is_file() else ""
        if (header := _HEADER.match(content)) and int(header[1]) > FORMAT:
            raise UsageError(f"{self.file} was written by a newer Dietrich.", "Upgrade Dietrich.")
        return [line for line in _HEADER.sub("", content, count=1).split("\n") if line.strip()]

    def words(self) -> str:
        return text.escaped("\n".join(self.entries())[: self.limit])

    def pages(self) -> list[Path]:
        return sorted(self.folder.glob("*.md"))

    def add(self, words: str, page: tuple[str, str] | None = None, replacing: Collection[str] = ()) -> None:
        """Add an entry. `page` is a name and its content. A full memory raises an error and drops nothing."""
        entry = f"- {scrub(' '.join(words.split()))}"
        if page:
            entry += f" ([more](notes/{page[0]}.md))"
        entries = list(dict.fromkeys([*(old for old in self.entries() if old not in replacing), entry]))
        if (size := len("\n".join(entries))) > self.limit:
            cause = f"The {self.whose}'s memory is full: this would make it {size:,} of {self.limit:,} characters."
            raise UsageError(cause, "Make room with `dietrich memory forget`, or add a page with --page.")
        if page:
            name, content = page
            file = self.folder / f"{name}.md"
            if not re.fullmatch(r"[\w-]{1,60}", name) or file.exists():
                raise UsageError(f"The page name `{name}` is taken or is not valid.", "Rename the file.")
            self.folder.mkdir(parents=True, exist_ok=True)
            file.write_text(content, encoding="utf-8")
        self._write(entries)

    def forget(self, which: str) -> str:
        """Remove and return the entry with this number, or the only entry that contains this text."""
        entries = self.entries()
        if which.isdigit():
            found = [entry for number, entry in enumerate(entries, 1) if which == str(number)]
        else:
            found = [entry for entry in entries if which in entry]
        if len(found) != 1:
            cause = f"{len(found) or 'No'} entries match `{text.one_line(which, 40)}`."
            raise UsageError(cause, "Give the number that `dietrich memory show` lists.")
        self._write([entry for entry in entries if entry != found[0]])
        if page := re.search(r"\(\[more\]\(notes/([\w-]+\.md)\)\)$", found[0]):
            (self.folder / page[1]).unlink(missing_ok=True)
        return found[0]

    def _write(self, entries: list[str]) -> None:
        text.replace_file(self.file, "\n".join([f"<!-- dietrich memory {FORMAT} -->", *entries, ""]))


def of_repository(common_dir: Path) -> Memory:
    """Return the repository's memory. It is in the git folder, where no change under review can edit it."""
    return Memory("repository", common_dir / "dietrich/MEMORY.md", 2200)


def of_user(profile: str | None, inherit: bool = True) -> Memory:
    files = [folder / "USER.md" for folder in folders.own_folders(profile)]
    return Memory("user", next((file for file in files if inherit and file.exists()), files[0]), 1375)


def for_briefs(profile: str | None, root: Path | None, common_dir: Path | None) -> list[Memory]:
    memories = [of_repository(common_dir)] if common_dir else []
    user = of_user(profile)
    if not is_inside(user.file, root):
        memories.append(user)
    return memories
