"""Starts a Dietrich process that outlives this process and its terminal."""

import subprocess
import sys

from dietrich_adapters import secrets


def detach(*words: str) -> subprocess.Popen[bytes]:
    null = subprocess.DEVNULL
    env = secrets.environment() | secrets.withheld()
    argv = [sys.executable, "-P", "-m", "dietrich", *words]
    return subprocess.Popen(argv, env=env, stdin=null, stdout=null, stderr=null, start_new_session=True)
