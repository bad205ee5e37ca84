"""Proves that a hook is installed, by having git commit and push in a scratch repository that has a copy of it.

Only what lies on the way to Dietrich is copied. The user's own hooks and lines are left out, as they may do anything.
"""

import os
import re
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from dietrich.base import text
from dietrich.git.repo import OWN_IDENTITY
from dietrich.hook import TRIAL
from dietrich.hook.install import Hook, Manager, read
from dietrich.hook.scripts import HUSKY_BLOCK, HUSKY_HEADER, MARK
from dietrich_adapters import process, secrets

SECONDS = 120
SECONDS_IN_BACKGROUND = 20
_PREPARE = """set -e
git init -q --template=
git init -q --template= --bare ../remote
git config commit.gpgSign false
git config push.gpgSign false
git config remote.origin.url ../remote
git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
git config core.hooksPath /dev/null
git symbolic-ref HEAD refs/heads/trial
git add -Af
git commit -q --allow-empty -m Start
git push -qu origin trial
echo one > trial
git add -f trial
git commit -qm One
echo two > trial
git add -f trial
"""
_LEAVES_EARLY = r"(?m)^[^#\n]*\b(exec [^\d<>]|exit\b(?! +[1-9$]))"
_READS_THE_REFS = r"(?m)^[^#\n]*(\blfs pre-push|\bread\b|\bcat *($|[|)>]))"


def fault(hook: Hook) -> str | None:
    """Return why git does not reach Dietrich through this hook, with the remedy. Return None if it does."""
    manager = hook.manager()
    reinstall = f"Run `{manager.install_command if manager else f'dietrich hook install {hook.name}'}`."
    if hook.husky and hook.husky != hook.entry and not hook.entry.exists():
        return f"husky has not written {hook.entry}. Run husky's install in this checkout."
    if not os.access(hook.entry, os.X_OK):
        return f"{hook.entry} is missing or not executable. {reinstall}"
    if hook.husky and _is_obstructed(hook, read(hook.husky)):
        return f"Earlier lines in {hook.husky} get in Dietrich's way. {reinstall}"
    with tempfile.TemporaryDirectory(prefix="dietrich-", ignore_cleanup_errors=True) as folder:
        finished, changes = _try(hook, manager, Path(folder).resolve())
    if changes is None:
        said = text.one_line(text.COLOUR.sub("", finished.output), 300) if hook.name != "post-commit" else ""
        return f"In a trial, git did not start Dietrich. {f'It said: {said}' if said else 'Is the hook switched off?'}"
    if not changes:
        return "In a trial, Dietrich was not told what is pushed. Pass the hook's input on to him."
    if not finished.code and hook.name != "post-commit":
        return "In a trial, git went on though Dietrich refused. Pass his exit code on."
    return None


def _split(script: str) -> tuple[str, str, str]:
    """Return husky's header, the user's lines that come before ours, and ours."""
    header = found[0] if (found := HUSKY_HEADER.match(script)) else ""
    ours = block[0] if (block := HUSKY_BLOCK.search(script)) else ""
    return header, script.removeprefix(header).partition(MARK)[0], ours


def _is_obstructed(hook: Hook, script: str) -> bool:
    """The user's lines are read, because the trial does not run them. `hook install` puts ours in front of them."""
    _, earlier, _ = _split(script)
    return bool(re.search(_LEAVES_EARLY, earlier) or (hook.name == "pre-push" and re.search(_READS_THE_REFS, earlier)))


def _try(hook: Hook, manager: Manager | None, folder: Path) -> tuple[process.Finished, int | None]:
    """Return how git ended, and how many changes Dietrich was given to judge. None says that he never started."""
    root = folder / "repository"
    report = folder / "report"
    root.mkdir()
    env = secrets.environment() | OWN_IDENTITY | {TRIAL: str(report), "GIT_ALLOW_PROTOCOL": "file"}
    for name in ("DIETRICH_SKIP", "DIETRICH_LANDING"):
        env.pop(name, None)
    if manager:
        env |= _other_hooks_off(manager)
    hooks_path = _copy(hook, manager, root)
    action = "push -q origin trial" if hook.name == "pre-push" else "commit -qm Two"
    command = f"{_PREPARE}git config core.hooksPath {hooks_path}\ngit {action}"
    with ExitStack() as running:
        finished = process.run(command, cwd=root, env=env, timeout=SECONDS, keep_alive_until=running)
        deadline = time.monotonic() + SECONDS_IN_BACKGROUND
        while hook.name == "post-commit" and not report.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
    return finished, int(report.read_text()) if report.exists() else None


def _copy(hook: Hook, manager: Manager | None, root: Path) -> str:
    """Fill the scratch repository, and return its hooks folder."""
    hooks_path = ".git/hooks"
    copies = {hook.launcher: f".git/dietrich/{hook.name}"}
    if hook.husky:
        hooks_path = ".husky" if hook.husky == hook.entry else ".husky/_"
        copies[hook.husky] = f".husky/{hook.name}"
        copies |= {hook.husky.parent / "_" / name: f".husky/_/{name}" for name in ("h", "husky.sh")}
    copies |= {file: f"{hooks_path}/{file.name}" for file in (hook.entry, hook.file)}
    if manager:
        copies |= {file: str(file.relative_to(hook.repo.root)) for file in manager.settings}
    for source, name in copies.items():
        if source.is_file():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / name)
    if hook.husky and not manager:
        header, _, ours = _split(read(hook.husky))
        (root / ".husky" / hook.name).write_bytes(os.fsencode(header + ours))
    return hooks_path


def _other_hooks_off(manager: Manager) -> dict[str, str]:
    """Return the variables that have pre-commit and lefthook skip all that they can skip by name."""
    settings = "\n".join(map(read, manager.settings))
    named = re.findall(r"""\b(?:id|name)["']?\s*[:=]\s*["']?([^"',}\n]+)""", settings)
    keys = re.findall(r"""(?m)^ {4,}["']?([^"'\n]+?)["']?:\s*$""", settings)
    others = ",".join(name.strip() for name in (*named, *keys) if "dietrich" not in name.lower())
    return {"SKIP": others, "LEFTHOOK_EXCLUDE": others}
