"""Starts a Dietrich process that outlives this process and its terminal."""

import subprocess
import sys

from dietrich.checkouts import leftovers
from dietrich_adapters import secrets


def detach(*words: str) -> subprocess.Popen[bytes]:
    null = subprocess.DEVNULL
    # It must not be taken for something that a killed command has left behind.
    env = {name: value for name, value in secrets.environment().items() if not name.startswith(leftovers.MARK_PREFIX)}
    env |= secrets.withheld()
    argv = [sys.executable, "-P", "-m", "dietrich", *words]
    return subprocess.Popen(argv, env=env, stdin=null, stdout=null, stderr=null, start_new_session=True)
