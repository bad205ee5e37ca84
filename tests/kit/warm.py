"""Runs `dietrich` in a fork of a process that has imported it, which saves half of a small run.

Plain calls use it. Hooks, runs in the background, tests marked slow and those with an agent's CLI start the installed
command.
"""

import contextlib
import dataclasses
import gc
import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path


class Warm:
    def __init__(self):
        env = {"LANG": "C.UTF-8", "PATH": os.defpath}
        pipe = subprocess.PIPE
        self.server = subprocess.Popen([sys.executable, "-P", __file__], env=env, stdin=pipe, stdout=pipe, text=True)

    @staticmethod
    def suits(env):
        """Not where the environment would change how Python starts."""
        usual = env["LANG"] == "C.UTF-8" and not any(name.startswith(("PYTHON", "LC_")) for name in env)
        return usual and threading.current_thread() is threading.main_thread()  # it takes one call at a time

    def run(self, argv, cwd, env, stdin, timeout):
        with tempfile.TemporaryDirectory() as folder:
            streams = [Path(folder, name) for name in ("in", "out", "err")]
            for file, content in zip(streams, (stdin, "", ""), strict=True):
                file.write_text(content, encoding="utf-8", errors="replace")
            print(
                json.dumps([argv, str(cwd), env, list(map(str, streams)), timeout]), file=self.server.stdin, flush=True
            )
            code = int(self.server.stdout.readline())
            said = [file.read_text(encoding="utf-8", errors="replace") for file in streams[1:]]
        return subprocess.CompletedProcess(argv, code, *said)

    def close(self):
        self.server.communicate()


def warm_up():
    import dietrich
    import dietrich_adapters.ecosystems
    from dietrich.agents.prompts import _templates
    from dietrich.model.record import Record
    from dietrich_adapters.ecosystems import files, paths

    for package in (dietrich, dietrich_adapters.ecosystems):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    for name in (
        "git",
        "pathspec",
        "unidiff",
        "platformdirs",
        "httpx",
        "tree_sitter",
        "dietrich_adapters.agents.command",
    ):
        importlib.import_module(name)
    for model in (*Record.__subclasses__(), dietrich.model.settings.Settings):
        model.model_rebuild()
    for name in _templates().list_templates():
        _templates().get_template(name)
    for kind in dataclasses.fields(files.FileKinds):
        paths.of_kind(kind.name)
    gc.freeze()


def play(argv, cwd, env, streams, timeout):
    from dietrich.__main__ import main

    for number, file in enumerate(streams):
        os.dup2(os.open(file, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = argv
    tempfile.tempdir = None
    signal.alarm(timeout)
    try:
        main()
    except SystemExit as leaving:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(leaving.code or 0)


if __name__ == "__main__":
    warm_up()
    orders = os.fdopen(os.dup(0))
    answers = os.fdopen(os.dup(1), "w")
    for order in orders:
        if not (child := os.fork()):
            play(*json.loads(order))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers, flush=True)
