"""The git hooks, and the stop hook of a coding agent."""

import os
from typing import Literal

Name = Literal["pre-commit", "pre-push", "post-commit"]
TRIAL = "DIETRICH_TRIAL"
"""During a trial of the installation, this variable names the file to which the hook reports."""


def is_skipped() -> bool:
    return bool(os.environ.get("DIETRICH_LANDING") or os.environ.get("DIETRICH_SKIP"))
