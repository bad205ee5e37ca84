"""Virtual environments for the projects under test, made with no network."""

import sys
import venv
from pathlib import Path

import pytest

PIP = ["-m", "pip", "install", "-q", "--no-build-isolation", "--no-deps", "--no-index"]
PACKAGES = Path(pytest.__file__).parents[1]


def small(folder):
    """Make an environment with no package. It can still import those of this one, which Dietrich cannot tell."""
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/*/site-packages"))
    (site / "tools.pth").write_text(f"import sys; sys.path.append({str(PACKAGES)!r})\n")
    return folder


def with_venv(project, *install, folder=""):
    """Make a .venv that borrows pip, pytest and the build backends from this one. Return its folder for packages."""
    project.must(sys.executable, "-m", "venv", "--without-pip", ".venv", cwd=folder)
    site = next((project.path / folder).glob(".venv/lib/*/site-packages"))
    (site / "tools.pth").write_text(f"{PACKAGES}\n")
    if install:
        project.must(".venv/bin/python", *PIP, *install, cwd=folder)
    return site
