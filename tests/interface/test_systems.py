"""How Windows and macOS differ from Linux. Each difference is imitated here; none of this has run on those systems."""

import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import psutil
import pytest

from dietrich.run import fallback
from dietrich_adapters import process
from dietrich_adapters.ecosystems import shim
from kit.project import GREEN, INCONCLUSIVE, is_gone
from kit.till import GOOD, SOURCE
from kit.venvs import with_venv

WINDOWS = "import sys; sys.modules.update(dict.fromkeys(['fcntl', 'termios', 'pwd', 'grp', 'resource', 'pty']))"
LIBRARIES = "/it's $HOME/a lib"


@pytest.mark.parametrize("words", [[], ["--help"], ["check", "--json"]])
def test_windows_is_told_to_use_wsl(sound, words):
    done = sound.call(sys.executable, "-c", f"{WINDOWS}; from dietrich.__main__ import main; main()", *words)
    assert done.code == INCONCLUSIVE
    assert "Use WSL" in done.err
    assert "Traceback" not in done.err
    if "--json" in words:
        assert done.rules == {"environment"}


def refuse(process):
    raise SystemError("proc_environ returned a result with an exception set")


@pytest.mark.parametrize("environ", [refuse, lambda process: {}], ids=["refused", "empty"])
def test_a_leftover_is_stopped_though_its_variables_cannot_be_read(monkeypatch, tmp_path, env, environ):
    monkeypatch.setattr(psutil.Process, "environ", environ)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        finished = process.run("sleep 60 & echo $!", cwd=tmp_path, env=env, timeout=30)
        assert bystander.poll() is None
    assert is_gone(int(finished.output))


def test_dyld_variables_pass_the_shell(tmp_path, env):
    env["DYLD_LIBRARY_PATH"] = LIBRARIES
    argv = ["env", "-u", "DYLD_LIBRARY_PATH", *process.shell("printenv DYLD_LIBRARY_PATH", env)]
    assert process.run(argv, cwd=tmp_path, env=env, timeout=30).output == f"{LIBRARIES}\n"


def test_dyld_variables_pass_the_script_in_front_of_a_runner(tmp_path, env):
    env["DYLD_LIBRARY_PATH"] = LIBRARIES
    shim.install("printenv", print, env, tmp_path)
    command = "env -u DYLD_LIBRARY_PATH printenv DYLD_LIBRARY_PATH"
    assert process.run(command, cwd=tmp_path, env=env, timeout=30).output == f"{LIBRARIES}\n"


@pytest.mark.fast
def test_dyld_variables_reach_a_program_of_the_virtual_environment(sound):
    with_venv(sound)
    seen = sound.root / "seen"
    program = f"#!{sound.path}/.venv/bin/python\nimport os; print(os.environ['DYLD_LIBRARY_PATH'])\n"
    sound.write({".venv/bin/show": program})
    sound.env["DYLD_LIBRARY_PATH"] = LIBRARIES
    command = f"env -u DYLD_LIBRARY_PATH show > {seen}; python -m unittest"
    assert sound.check({SOURCE: GOOD + "\n"}, "--test", command).code == GREEN
    assert seen.read_text() == f"{LIBRARIES}\n"


def test_the_wait_for_a_usage_limit_counts_the_time_that_the_computer_slept(monkeypatch):
    slept = []
    monkeypatch.setattr(fallback, "time", SimpleNamespace(time=lambda: time.time() + sum(slept)))
    threading.Timer(0.1, slept.append, [3600]).start()
    started = time.monotonic()
    fallback.wait_until(time.time() + 30, threading.Event())
    assert slept
    assert time.monotonic() - started < 10
