"""pytest and unittest, through the probes that their interpreter imports."""

import os
import shlex
from pathlib import Path

from dietrich_adapters.runners.report import PROBES, extend

PLUGIN = "dietrich_pytest"
PASSED_ON = "DIETRICH_*,PYTEST_PLUGINS,PYTEST_ADDOPTS,PYTHONPATH"


def prepare(env: dict[str, str], reports: Path) -> None:
    extend(env, "PYTHONPATH", str(PROBES), os.pathsep)
    extend(env, "PYTEST_PLUGINS", PLUGIN, ",")
    for section in ("testenv", "env_run_base", "tool.tox.env_run_base"):  # tox.ini, tox.toml, pyproject.toml
        extend(env, "TOX_OVERRIDE", f"{section}.pass_env+={PASSED_ON}", ";")


def mend(env: dict[str, str], reports: Path, output: str) -> bool:
    """A command that sets PYTHONPATH itself hides the plugin. pytest's own JUnit report does then."""
    if f'Error importing plugin "{PLUGIN}"' not in output or PLUGIN not in env["PYTEST_PLUGINS"]:
        return False
    env["PYTEST_PLUGINS"] = env["PYTEST_PLUGINS"].removeprefix(PLUGIN).lstrip(",")
    options = [f"--junitxml={reports / 'pytest.xml'}", "-o", "junit_family=xunit1", "--continue-on-collection-errors"]
    extend(env, "PYTEST_ADDOPTS", shlex.join(options), " ")
    return True
