"""Tells the filter for secrets what the user's variables, `.env` files and carried files hold."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import DietrichError
from dietrich.git import Files, Repo
from dietrich.workspace import carry
from dietrich_adapters import secrets

MOST_FILES = 200
LARGEST = 100_000
_ASSIGNMENT = re.compile(
    r"""(?m)([A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(?![\[{])(\S.*?)[ \t]*(?:\s#.*)?\r?$)"""
)


def hide_values(repo: Repo, folder: str, carry_globs: list[str], base: Callable[[], str]) -> None:
    """A value that the tree before the change holds, such as a default password, is no secret."""

    @cache
    def is_in(tree: str, value: str) -> bool:
        return bool(Files(repo, tree).grep([value]))

    def is_public(value: str) -> bool:
        with suppress(DietrichError):
            return value in str(repo.root) or is_in(base(), value)
        return False

    secrets.hide(os.environ, is_public)
    names = [str(file.relative_to(repo.root)) for one in {"", folder} for file in (repo.root / one).glob(".env*")]
    with suppress(DietrichError):  # The checkout will report a wrong glob.
        names += sorted(carry.files(repo.root, carry_globs), key=lambda name: not carry.is_secret(name))
    for name in names[:MOST_FILES]:
        with suppress(OSError):
            if (file := repo.root / name).stat().st_size <= LARGEST:
                for variable in _variables(file, is_secret=carry.is_secret(name)):
                    secrets.hide(variable, is_public)
                    secrets.hide_likely(variable if carry.is_secret(name) else {}, is_public)


def _variables(file: Path, is_secret: bool) -> Iterator[dict[str, str]]:
    """Read settings in any of the usual formats. In a key file, each line is a value."""
    for line in text.decode(file.read_bytes()).splitlines():
        assignments = _ASSIGNMENT.findall(line)
        is_code = file.suffix in (".py", ".js", ".rb", ".php")  # There, only a quoted value is a value.
        yield from (
            {name.replace("-", "_"): double or single or ("" if is_code else bare)}
            for name, double, single, bare in assignments
        )
        if is_secret and re.fullmatch(r"[\w+/.-]+=*", line.strip()):
            yield {file.name: line.strip()}


def with_credentials(files: Files, paths: list[str]) -> list[str]:
    """Return those of the files that hold a secret, or that are named like a file for secrets."""
    contents = {path: content.decode(errors="replace") for path, content in files.contents(paths).items()}
    return [path for path, content in contents.items() if carry.is_secret(path) or holds_credential(content)]


def holds_credential(content: str) -> bool:
    return any(secrets.credentials(content)) or any(secrets.known_credentials(content))
