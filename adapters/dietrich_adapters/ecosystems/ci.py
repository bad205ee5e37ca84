"""What a CI job on a fresh machine needs before it can run an ecosystem's tests."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Action(NamedTuple):
    """A step for GitHub Actions, which Gitea and Forgejo run too."""

    uses: str
    inputs: Mapping[str, str] = {}


@dataclass(frozen=True)
class CiFolder:
    """The folder of one project. Paths start there."""

    files: Collection[str]
    text: Callable[[str], str]
    """Reads a file. It is empty if the file is missing."""
    inherited: Callable[[str], str]
    """Reads the file of this name from this folder, or else from the nearest one above it."""
    done: str
    """The commands that the job runs here already, because the project's own CI does."""

    def pinned_version(self, tool: str, *files: str) -> str:
        """Return the version that one of these files names, or else the .tool-versions of asdf and mise."""
        lines = [re.sub("#.*", "", self.inherited(name)) for name in files]
        lines += re.findall(rf"(?m)^{tool}[ \t]+(.*)", self.inherited(".tool-versions"))
        versions = (re.match(rf"\s*(?:v|[a-z]+-|{tool})?(\d+(\.\d+){{0,2}})", line) for line in lines)
        return next((found[1] for found in versions if found), "")

    def unless_done(self, pattern: str, *commands: str) -> list[str]:
        return [] if re.search(pattern, self.done) else list(commands)


@dataclass(frozen=True)
class CiSetup:
    action: Action | None = None
    """Sets up the toolchain on GitHub, Gitea and Forgejo."""
    image: str = ""
    """A container image that has the toolchain."""
    debian: Mapping[str, str] = field(default_factory=dict)
    """For a job with neither: each program of the toolchain, and the Debian packages that bring it."""
    installs: list[str] = field(default_factory=list)
    """The commands that install the project's packages. They start in its folder."""
    covers_subfolders: bool = False
    """They also install the packages of the projects below it."""
