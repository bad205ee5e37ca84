"""What Dietrich remembers, as plain Markdown: a short list for every brief, and pages that it only points to."""

import re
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
        """One a line. Whatever else somebody has typed there counts too."""
        content = text.read(self.file) if self.file.is_file() else ""
        if (header := _HEADER.match(content)) and int(header[1]) > FORMAT:
            raise UsageError(f"{self.file} was written by a newer Dietrich.", "Upgrade Dietrich.")
        return [line for line in _HEADER.sub("", content, count=1).split("\n") if line.strip()]

    def words(self) -> str:
        return text.escaped("\n".join(self.entries())[: self.limit])

    def pages(self) -> list[Path]:
        return sorted(self.folder.glob("*.md"))

    def add(self, words: str, page: tuple[str, str] | None = None) -> None:
        """A full memory refuses: nothing is dropped to make room."""
        entry = f"- {scrub(' '.join(words.split()))}" + (f" ([more](notes/{page[0]}.md))" if page else "")
        entries = list(dict.fromkeys([*self.entries(), entry]))
        if (size := len("\n".join(entries))) > self.limit:
            cause = f"The {self.whose}'s memory is full: this would make it {size:,} of {self.limit:,} characters."
            raise UsageError(cause, "Make room with `dietrich memory forget`, or add a page with --page.")
        if page:
            if not re.fullmatch(r"[\w-]{1,60}", page[0]) or (self.folder / f"{page[0]}.md").exists():
                raise UsageError(f"`{page[0]}` is taken, or is no name for a page.", "Rename the file.")
            self.folder.mkdir(parents=True, exist_ok=True)
            (self.folder / f"{page[0]}.md").write_text(page[1], encoding="utf-8")
        self._write(entries)

    def forget(self, which: str) -> str:
        """By its number, or by words that only it has."""
        entries = self.entries()
        found = [one for at, one in enumerate(entries, 1) if (which == str(at) if which.isdigit() else which in one)]
        if len(found) != 1:
            cause = f"{len(found) or 'No'} entries fit `{text.one_line(which, 40)}`."
            raise UsageError(cause, "Give the number that `dietrich memory show` lists.")
        self._write([entry for entry in entries if entry != found[0]])
        if page := re.search(r"\(\[more\]\(notes/([\w-]+\.md)\)\)$", found[0]):
            (self.folder / page[1]).unlink(missing_ok=True)
        return found[0]

    def _write(self, entries: list[str]) -> None:
        text.replace_file(self.file, "\n".join([f"<!-- dietrich memory {FORMAT} -->", *entries, ""]))


def of_repository(common_dir: Path) -> Memory:
    """In the git folder, where no change under review can reach it."""
    return Memory("repository", common_dir / "dietrich/MEMORY.md", 2200)


def of_user(profile: str | None, inherit: bool = True) -> Memory:
    files = [folder / "USER.md" for folder in folders.own_folders(profile)]
    return Memory("user", next((file for file in files if inherit and file.exists()), files[0]), 1375)


def for_briefs(profile: str | None, root: Path | None, common_dir: Path | None) -> list[Memory]:
    user = of_user(profile)
    return [*([of_repository(common_dir)] if common_dir else []), *([] if is_inside(user.file, root) else [user])]
