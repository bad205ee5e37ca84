"""Stands in front of `TOOL test` on PATH, for the runners that report only on stdout."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from dietrich_adapters.runners.report import extend


def install(tool: str, env: dict[str, str], reports: Path) -> None:
    """Have `tool test ...` call the `main` of the runner of that name, with the reports folder and the arguments."""
    if not shutil.which(tool, path=env.get("PATH")):
        return
    folder = reports / f"{tool}.bin"
    runner = shlex.join([sys.executable, "-I", "-m", f"{__package__}.{tool}", str(reports)])
    folder.mkdir()
    (folder / tool).write_text(
        "#!/bin/sh\n"
        f"own={shlex.quote(f'{folder}:')}\n"
        'case $PATH in *"$own"*) PATH=${PATH%%"$own"*}${PATH#*"$own"};; esac\n'
        f'case "$1 $2" in "test "*|"+"*" test") exec {runner} "$@";; esac\n'
        f'exec {tool} "$@"\n'
    )
    (folder / tool).chmod(0o755)
    extend(env, "PATH", str(folder), os.pathsep)


def relay(argv: list[str], hear: Callable[[str], str]) -> int:
    """Run the real tool, and print what `hear` makes of each line."""
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        while child.stdout and (line := child.stdout.readline(1 << 20)):
            sys.stdout.buffer.write(hear(line.decode(errors="replace")).encode(errors="replace"))
            sys.stdout.buffer.flush()
    return child.returncode if child.returncode >= 0 else 128 - child.returncode
