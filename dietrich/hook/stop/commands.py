"""What `hook install`, `hook uninstall` and `hook status` do and print for the stop hook."""

import sys
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import DietrichError, UsageError
from dietrich.git import Repo
from dietrich.hook.stop import install as installation
from dietrich.hook.stop.hosts import HOSTS, HostName
from dietrich.hook.stop.turns import MOST_BLOCKS
from dietrich.report.output import suggest
from dietrich.report.printer import Printer


def install(repo: Repo, name: HostName | None, strict: bool) -> None:
    if not name:
        raise UsageError(
            "The stop hook needs an agent.", "Run `dietrich hook install stop --for claude`, or `--for codex`."
        )
    host = HOSTS[name]
    installation.install(host, repo, strict)
    printer = Printer(sys.stdout)
    printer.line(f"Added Dietrich to {host.settings_file}. He acts only in repositories where you run this command.")
    verdicts = "red or needs-you" if strict else "red"
    printer.line(f"On {verdicts}, he sends {host.title} back with the evidence, at most {MOST_BLOCKS} times in a row.")
    printer.line(installation.fault(host) or f"It applies from the next session of {host.title}.", "bold")


def uninstall(name: HostName | None) -> None:
    """Outside a repository, this still cleans up after those that were deleted."""
    repo = Repo.find(Path())
    hosts = [HOSTS[name]] if name else list(HOSTS.values())
    printer = Printer(sys.stdout)
    removed = [host.title for host in hosts if installation.uninstall(host, repo)]
    if removed:
        printer.line(f"Removed Dietrich's stop hook for {' and '.join(removed)}.")
    else:
        printer.line("Dietrich had no stop hook here.")
    for host in hosts:
        if others := [folder.removesuffix("/.git") for folder in host.choices().repositories]:
            printer.line(f"Its entries stay in {host.settings_file}, for {text.some(others)}.")
    if repo:
        suggest("dietrich hook status")


def status(repo: Repo) -> tuple[list[str], str]:
    """Return the agents that will run the hook here, and why others that should will not."""
    working = []
    faults = []
    for name, host in HOSTS.items():
        try:
            if str(repo.common_dir) not in host.choices().repositories:
                continue
            fault = installation.fault(host)
        except DietrichError as error:
            fault = str(error)
        if fault:
            faults.append(fault)
        else:
            working.append(name)
    return working, "\n".join(faults)
