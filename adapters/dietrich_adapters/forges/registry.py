"""The forges by name. Importing this loads the HTTP client, which takes a while."""

from dietrich_adapters.forges.gitea import Gitea
from dietrich_adapters.forges.github import Github
from dietrich_adapters.forges.gitlab import Gitlab
from dietrich_adapters.forges.protocol import Forge

FORGES: dict[str, type[Forge]] = {"gitea": Gitea, "github": Github, "gitlab": Gitlab}
"""Gitea must come before GitHub, because its CI sets GitHub's variables too."""
