"""How Windows and macOS differ from Linux. Each difference is imitated here; none of this has run on those systems."""

import sys

import pytest

from kit.project import INCONCLUSIVE

WINDOWS = "import sys; sys.modules.update(dict.fromkeys(['fcntl', 'termios', 'pwd', 'grp', 'resource', 'pty']))"


@pytest.mark.parametrize("words", [[], ["--help"], ["check", "--json"]])
def test_windows_is_told_to_use_wsl(sound, words):
    done = sound.call(sys.executable, "-c", f"{WINDOWS}; from dietrich.__main__ import main; main()", *words)
    assert done.code == INCONCLUSIVE
    assert "Use WSL" in done.err
    assert "Traceback" not in done.err
    if "--json" in words:
        assert done.rules == {"environment"}
