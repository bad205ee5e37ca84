"""Extra prompt text: SOUL.md for the planner and the reviewer, and the memory for every role."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dietrich.git import Repo
from dietrich.git.worktree import remove
from dietrich.model.events import Emit
from dietrich.model.reserved import NOTES
from dietrich.model.settings import Settings
from dietrich.voice import memory, soul


@dataclass(frozen=True)
class PromptContext:
    soul: soul.Soul
    language: str | None
    memories: list[memory.Memory]

    @classmethod
    def of(cls, settings: Settings, repo: Repo | None, emit: Emit) -> Self:
        root = repo.root if repo else None
        if (found := soul.find(settings, root)).warning:
            emit("warning", found.warning)
        memories = memory.for_briefs(settings.profile, root, repo.common_dir if repo else None)
        return cls(found, settings.language, memories)

    @property
    def pages(self) -> dict[str, Path]:
        """The memory's longer pages, by their paths in a checkout. Most agents may read nothing outside it."""
        pages = {}
        for store in self.memories:
            for page in store.pages():
                pages[f"{NOTES}/{store.whose}/{page.name}"] = page
        return pages

    def copy_pages_into(self, checkout: Path) -> None:
        remove(checkout / NOTES)
        for path, page in self.pages.items():
            (checkout / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(page, checkout / path)
