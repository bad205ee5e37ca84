"""How Windows and macOS differ from Linux. Each difference is imitated here; none of this has run on those systems."""

import subprocess
import sys

import psutil
import pytest

from dietrich_adapters import process
from kit.project import INCONCLUSIVE, is_gone

WINDOWS = "import sys; sys.modules.update(dict.fromkeys(['fcntl', 'termios', 'pwd', 'grp', 'resource', 'pty']))"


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
