"""`dietrich demo`: the real pipeline on a small old repository. Only this file knows of the demo."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from dietrich.cli.work import start
from dietrich.config.flags import Flags, Json, with_settings
from dietrich.git.repo import execute
from dietrich.project import Here
from dietrich.report.output import conclude
from dietrich.report.printer import Printer

TASK = "uralt, bräuchte Verbesserungen, kümmer dich drum"
PACKAGE = Path(__file__).parents[1]
CONFIG = {"user.name": "Demo", "user.email": "demo@example.invalid", "commit.gpgSign": "false"}


@with_settings("agent")
def demo(flags: Flags, as_json: Json = False) -> None:
    """Watch a run on a small old repository. It needs no account."""
    files = PACKAGE / "demo_files" if (PACKAGE / "demo_files").is_dir() else PACKAGE.parent / "fixtures/demo"
    folder = Path(tempfile.mkdtemp(prefix="dietrich-demo-"))
    shutil.copytree(files / "repository", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in [name for name in os.environ if name.startswith(("GIT_", "DIETRICH_"))]:
        del os.environ[name]
    os.chdir(folder)
    execute(folder, "init", "-qb", "main")
    for key, value in (CONFIG | {"core.hooksPath": ".git/hooks"}).items():
        execute(folder, "config", key, value)
    execute(folder, "add", "-A")
    execute(folder, "commit", "-qm", "Add the till")
    scripted = {"agents": {"script": {"command": shlex.join([sys.executable, str(files / "scripted_agent.py")])}}}
    roles = dict.fromkeys(["agent", "planner", "reviewer"], flags.get("agent", "script"))
    page = Printer(sys.stderr)
    page.line(f"A small old repository is in {folder}.", "dim")
    if not flags:
        page.line("The agent is scripted, and no model is called. Git, the tests and the verdicts are real.", "dim")
    page.line(f'$ dietrich "{TASK}"', "bold")
    own = {"yes": True, "test": "python -m unittest", "max_rounds": 5, "branch": False}
    verdict = start(Here.open((flags or scripted) | roles | own), TASK).outcome()
    conclude(verdict.but(next=f"cd {shlex.quote(str(folder))} && {verdict.next}"), as_json)
