"""The git hooks."""

from typing import Literal

Name = Literal["pre-commit", "pre-push", "post-commit"]
