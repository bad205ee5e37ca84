"""Runs a tool that only reads code, such as a parser, a linter or a type checker, in a checkout."""

import tempfile
from pathlib import Path

from dietrich.base import text
from dietrich.checkouts.checkout import Checkout
from dietrich.model.result import Result
from dietrich.runner.job import Job
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

_OFFLINE = {name: value for ecosystem in ECOSYSTEMS for name, value in ecosystem.offline.items()}
_NO_WRAPPING = {"COLUMNS": "900"}  # Where a message is wrapped would depend on its line number.


def run(checkout: Checkout, job: Job) -> Result:
    """The downloads of all package managers are switched off."""
    env = {**checkout.env_in(job.folder), **_OFFLINE, **_NO_WRAPPING, **job.variables}
    with tempfile.TemporaryDirectory(prefix="dietrich-") as folder:
        for name, content in job.inputs.items():
            file = Path(folder, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        if job.inputs:
            env |= {"DIETRICH_INPUTS": folder, "CHECKOUT": str(checkout.path)}
        with checkout.launcher(Path(folder), network=False) as launcher:
            done = launcher.run(job.command, checkout.cwd, env, timeout=job.timeout)
    output = text.COLOUR.sub("", done.long_output).replace(f"{checkout.path}/", "/").replace(f"{folder}/", "")
    touched = [] if job.inputs else checkout.worktree.modified()
    return Result(job.command, done.code, output, done.seconds, timed_out=done.ending != "exit", touched=touched)
