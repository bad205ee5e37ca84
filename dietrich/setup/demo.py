"""Makes the small old repository in which `dietrich demo` does a real run."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from dietrich.git.command import execute

# The task is vague on purpose. It is German for "ancient, could do with improvements, take care of it".
TASK = "uralt, bräuchte Verbesserungen, kümmer dich drum"
_PACKAGE = Path(__file__).parents[1]
_FILES = _PACKAGE / "demo_files" if (_PACKAGE / "demo_files").is_dir() else _PACKAGE.parent / "fixtures/demo"
_GIT_CONFIG = {
    "user.name": "Demo",
    "user.email": "demo@example.invalid",
    "commit.gpgSign": "false",
    "core.hooksPath": ".git/hooks",
}


def enter_repository() -> Path:
    """Make the repository and change into it, with none of the user's variables for git or Dietrich."""
    folder = Path(tempfile.mkdtemp(prefix="dietrich-demo-"))
    shutil.copytree(_FILES / "repository", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in [name for name in os.environ if name.startswith(("GIT_", "DIETRICH_"))]:
        del os.environ[name]
    os.chdir(folder)
    execute(folder, "init", "-qb", "main")
    for key, value in _GIT_CONFIG.items():
        execute(folder, "config", key, value)
    execute(folder, "add", "-A")
    execute(folder, "commit", "-qm", "Add the cash register")
    return folder


def run_settings(agent: str | None) -> dict[str, Any]:
    """Return the settings for the run. Unless the user names an agent, a script plays all three roles."""
    values: dict[str, Any] = dict.fromkeys(["agent", "planner", "reviewer"], agent or "script")
    if not agent:
        values["agents"] = {"script": {"command": shlex.join([sys.executable, str(_FILES / "scripted_agent.py")])}}
    return values | {"yes": True, "test": "python -m unittest", "max_rounds": 5, "branch": False}
