"""The git hooks, and the stop hook of a coding agent."""

from typing import Literal

Name = Literal["pre-commit", "pre-push", "post-commit"]
TRIAL = "DIETRICH_TRIAL"
"""During a trial of the installation, this variable names the file to which the hook reports."""
