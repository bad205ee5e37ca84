"""Starts git, and reads what it prints."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from dietrich.base import text
from dietrich.base.errors import Inconclusive, reports_full_disk
from dietrich_adapters import secrets

os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")  # Otherwise a missing git raises an ImportError.


class Output(NamedTuple):
    code: int
    out: bytes
    errors: str

    @property
    def text(self) -> str:
        return self.out.decode(errors="surrogateescape").rstrip("\n")

    def error(self, what: str, remedy: str = "Fix that and try again.") -> Inconclusive:
        cause = f"{what}: {text.one_line(self.errors, 400)}"
        if reports_full_disk(self.errors):
            remedy = "Free some disk space, and try again."
        return Inconclusive(cause, remedy, "git", disk_is_full=reports_full_disk(self.errors))

    @property
    def fields(self) -> list[str]:
        return list(filter(None, os.fsdecode(self.out).split("\0")))

    @property
    def settings(self) -> list[tuple[str, str]]:
        """The keys and values that `git config -z` printed."""
        rows = (row.partition("\n") for row in self.fields)
        return [(key, value if has_value else "true") for key, has_value, value in rows]


def execute(
    folder: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, **options: Any
) -> Output:
    """Run git. GitPython only starts the command, because its object API fails on index v4, SHA-256 and reftable."""
    secrets.withheld()
    if not shutil.which("git"):
        raise Inconclusive("git is not installed.", "Install git 2.31 or newer.")
    with tempfile.TemporaryFile() as stdin_file:
        stdin_file.write(stdin)
        stdin_file.seek(0)
        code, out, errors = _gitpython().execute(
            ["git", "-C", str(folder), *args],
            istream=stdin_file,
            env=dict(env or {}),
            with_extended_output=True,
            with_exceptions=False,
            stdout_as_string=False,
            strip_newline_in_stdout=False,
            # In its own session, git survives Ctrl-C and a kill of Dietrich's process group, so it leaves no lock.
            **{"start_new_session": True, **options},
        )
    return Output(code, out, secrets.redact(errors))


@cache
def _gitpython() -> Any:
    try:
        from git import Git
    except ImportError as error:  # GitPython calls `git version` while it is imported.
        raise Inconclusive(f"git does not work: {text.one_line(str(error), 300)}", "Repair it.", "git") from None
    return Git()
