"""What a brief carries beside the work: the voice, for those who act for Dietrich, and the memory, for all."""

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
        root, common_dir = (repo.root, repo.common_dir) if repo else (None, None)
        if (found := soul.find(settings, root)).warning:
            emit("note", found.warning)
        return cls(found, settings.language, memory.for_briefs(settings.profile, root, common_dir))

    @property
    def pages(self) -> dict[str, Path]:
        """By their place in a checkout: most agents may read nothing outside it."""
        return {f"{NOTES}/{one.whose}/{page.name}": page for one in self.memories for page in one.pages()}

    def lay_out(self, checkout: Path) -> None:
        remove(checkout / NOTES)
        for place, page in self.pages.items():
            (checkout / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(page, checkout / place)
