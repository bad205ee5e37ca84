"""Runs the project's tools that only read code: parsers, linters and type checkers. They need no services."""

import shlex
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dietrich.base import text
from dietrich.checkouts.checkout import Checkout
from dietrich.model.result import Result
from dietrich.runner.runner import Workspace
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.ecosystems.shell_lines import in_folder

_OFFLINE = {name: value for one in ECOSYSTEMS for name, value in one.offline.items()}
_NO_WRAPPING = {"COLUMNS": "900"}  # Where a message is wrapped would depend on its line number.


class OnFile(NamedTuple):
    """A command that reads the file `$FILE`. It starts in the folder of `path`, but the file lies outside the tree."""

    command: str
    path: str
    content: bytes


def run(workspace: Workspace, tree: str, command: str) -> Result:
    """Run a command in a clean checkout, with the downloads of all package managers switched off."""
    with workspace.loaded(tree, command) as checkout, checkout.launcher(network=False) as launcher:
        done = launcher.run(command, checkout.cwd, checkout.env_for(command) | _OFFLINE | _NO_WRAPPING)
        touched = checkout.worktree.modified()
    output = text.COLOUR.sub("", done.long_output).replace(f"{checkout.path}/", "/")
    return Result(command, done.code, output, done.seconds, timed_out=done.ending != "exit", touched=touched)


def run_on_files(workspace: Workspace, tree: str, calls: Sequence[OnFile], label: str) -> list[Result]:
    """Return a result for each call. All that share an environment share one shell, since there may be thousands."""
    with workspace.loaded(tree, label) as checkout, tempfile.TemporaryDirectory(prefix="dietrich-") as temporary:
        places = [Path(temporary, str(number)) for number in range(len(calls))]
        by_folder: dict[str, list[str]] = defaultdict(list)
        for call, place in zip(calls, places, strict=True):
            by_folder[call.path.rpartition("/")[0]].append(_prepared(checkout, call, place))
        scripts: dict[tuple[tuple[str, str], ...], list[str]] = defaultdict(list)
        for folder, lines in by_folder.items():
            scripts[tuple(checkout.env_for(in_folder("true", folder, checkout.origin.folder)).items())] += lines
        script = Path(temporary, "script")
        with checkout.launcher(Path(temporary), network=False) as launcher:
            for env, lines in scripts.items():
                script.write_text("\n".join(lines), errors="surrogateescape")
                variables = dict(env) | _OFFLINE | {"CHECKOUT": str(checkout.path)}
                launcher.run(f". {shlex.quote(str(script))}", checkout.cwd, variables)
        return [_result(call, place) for call, place in zip(calls, places, strict=True)]


def _file_of(call: OnFile, place: Path) -> Path:
    return place / "in" / Path(call.path).name


def _prepared(checkout: Checkout, call: OnFile, place: Path) -> str:
    """Write the file, and return the line that runs the command on it."""
    file = _file_of(call, place)
    file.parent.mkdir(parents=True)
    file.write_bytes(call.content)
    folder = (checkout.path / call.path).parent
    start = f"FILE={shlex.quote(str(file))}; cd {shlex.quote(str(folder))} || exit"
    return f"({start}; {call.command}) >{shlex.quote(f'{place}/output')} 2>&1; echo $? >{shlex.quote(f'{place}/code')}"


def _result(call: OnFile, place: Path) -> Result:
    result = Result(call.command)
    if not (place / "code").exists():
        return replace(result, timed_out=True)
    output = (place / "output").read_text(errors="surrogateescape").replace(str(_file_of(call, place)), "FILE")
    return replace(result, code=int((place / "code").read_text() or 1), output=text.escaped(output))
