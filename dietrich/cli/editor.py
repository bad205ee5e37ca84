"""Opens a file in the user's editor."""

import os
import subprocess
import sys
from pathlib import Path

from dietrich_adapters import secrets


def edit(file: Path) -> bool:
    """Return whether the editor ended without an error."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    argv = ["/bin/sh", "-c", f'{editor} "$1"', "sh", str(file)]
    return subprocess.call(argv, stdout=sys.stderr, env=secrets.environment()) == 0
