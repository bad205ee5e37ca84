"""The adapters for forges. Each has one file, and all share one protocol and one HTTP client."""

from dietrich_adapters.forges.gitea import Gitea
from dietrich_adapters.forges.github import Github
from dietrich_adapters.forges.gitlab import Gitlab
from dietrich_adapters.forges.protocol import Forge

FORGES: dict[str, type[Forge]] = {"gitea": Gitea, "github": Github, "gitlab": Gitlab}
"""Gitea must come before GitHub, because its CI sets GitHub's variables too."""
