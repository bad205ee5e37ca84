"""Starts Dietrich again, to go on when this process and its terminal are gone."""

import subprocess
import sys

from dietrich_adapters import secrets


def detach(*words: str) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    env = secrets.environment() | secrets.withheld()
    argv = [sys.executable, "-P", "-m", "dietrich", *words]
    return subprocess.Popen(argv, env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
