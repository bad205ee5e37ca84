"""Puts a script in front of `TOOL test` on PATH, for the runners that report only on stdout."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from dietrich_adapters.ecosystems.reports.results import prepend
from dietrich_adapters.process import RESTORE_DYLD


def install(
    tool: str,
    run_tests: Callable[[Path, list[str]], int],
    env: dict[str, str],
    reports: Path,
    runs_scripts: bool = False,
) -> None:
    """Have `tool test ...` call `run_tests` with the reports folder and the arguments. Other calls reach the tool.

    If the tool `runs_scripts`, those may call `tool test` in turn, and so the script stays on their PATH.
    """
    if not shutil.which(tool, path=env.get("PATH")):
        return
    runner = call(run_tests, reports)
    folder = reports / f"{tool}.bin"
    folder.mkdir()
    otherwise = f'real=$(command -v {tool}); PATH=$own$PATH exec "$real"' if runs_scripts else f"exec {tool}"
    (folder / tool).write_text(
        f"#!/bin/sh\n{RESTORE_DYLD}\n"
        f"own={shlex.quote(f'{folder}:')}\n"
        'case $PATH in *"$own"*) PATH=${PATH%%"$own"*}${PATH#*"$own"};; esac\n'
        f'case "$1 $2" in "test "*|"+"*" test") exec {runner} "$@";; esac\n'
        f'{otherwise} "$@"\n'
    )
    (folder / tool).chmod(0o755)
    prepend(env, "PATH", str(folder), os.pathsep)


def call(run_tests: Callable[[Path, list[str]], int], reports: Path) -> str:
    """Return the start of a shell command that calls `run_tests` with the reports folder and the further words."""
    code = (
        f"import pathlib, sys; from {run_tests.__module__} import {run_tests.__name__} as run; "
        "sys.exit(run(pathlib.Path(sys.argv[1]), sys.argv[2:]))"
    )
    return shlex.join([sys.executable, "-I", "-c", code, str(reports)])


def relay(argv: list[str], read: Callable[[str], str]) -> int:
    """Run the real tool, pass each line to `read`, and print what that returns."""
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        while child.stdout and (line := child.stdout.readline(1 << 20)):
            sys.stdout.buffer.write(read(line.decode(errors="replace")).encode(errors="replace"))
            sys.stdout.buffer.flush()
    return child.returncode if child.returncode >= 0 else 128 - child.returncode
