"""Tells the filter for secrets what the user's variables, logins, `.env` files and carried files hold."""

import os
import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import DietrichError
from dietrich.checkouts import carry
from dietrich.git import Files, Repo
from dietrich_adapters import logins, secrets
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import name_of
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

MOST_FILES = 200
LARGEST = 100_000
_ASSIGNMENT = re.compile(
    r"""(?m)([A-Za-z_][\w.-]*)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(?![\[{])(\S.*?)[ \t]*(?:\s#.*)?\r?$)"""
)
_PASSWORD_NAME = re.compile(r"(?i)passw(or)?d$|secret(_?key)?$|token$|api_?key$|_(url|uri|dsn)$")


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
    for name, content in _files_with_logins():
        for password in _passwords(content):
            secrets.hide({f"{name.lstrip('.')}_password": password}, is_public)
    names = [str(file.relative_to(repo.root)) for place in {"", folder} for file in (repo.root / place).glob(".env*")]
    with suppress(DietrichError):  # The checkout will report a wrong glob.
        names += sorted(carry.files(repo.root, carry_globs), key=lambda name: not carry.is_secret(name))
    for name in names[:MOST_FILES]:
        with suppress(OSError):
            if (file := repo.root / name).is_file() and file.stat().st_size <= LARGEST:
                for variable in _variables(name, text.decode(file.read_bytes())):
                    secrets.hide(variable, is_public)
                    secrets.hide_likely(variable if carry.is_secret(name) else {}, is_public)


def _files_with_logins() -> Iterator[tuple[str, str]]:
    """Yield the name and the content of each such file of the user's."""
    names = " ".join([logins.FILES, *(ecosystem.registry_settings for ecosystem in ECOSYSTEMS)]).split()
    files = [Path.home() / name for name in names]
    if folder := os.environ.get("XDG_CONFIG_HOME"):
        files += [Path(folder, name.removeprefix(".config/")) for name in names if name.startswith(".config/")]
    files += [Path(os.environ[name]) for name in logins.VARIABLES_WITH_PATHS if name in os.environ]
    for file in files:
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= LARGEST:
                yield file.stem, text.decode(file.read_bytes())


def _passwords(content: str) -> Iterator[str]:
    content = re.sub(r"(?ms)^[ \t]*[#;][^\n]*|<!--.*?-->", "", content)  # Comments hold examples.
    for pattern in logins.PASSWORDS_OUTSIDE_ASSIGNMENTS:
        for found in pattern.finditer(content):
            written = found[found.lastindex or 0]
            yield from (written, re.sub(r"\\(.)", r"\1", written))
    for variable in _variables("", logins.ADDRESS_BEFORE_A_NAME.sub("", content)):
        for name, value in variable.items():
            yield from secrets.secrets_in(name, f"{name}:{value}" if value.startswith("//") else value)
            if name in ("auth", "_auth", "_password"):  # These are in base64, and the first two begin with `USER:`.
                with suppress(ValueError):
                    yield b64decode(value, validate=True).decode().split(":", name != "_password")[-1]


def _variables(path: str, content: str) -> Iterator[dict[str, str]]:
    """Read settings in any of the usual formats. In source only a quoted value is one, and in a key file each line."""
    for line in content.splitlines():
        for name, double_quoted, single_quoted, bare in _ASSIGNMENT.findall(line):
            yield {name.replace("-", "_"): double_quoted or single_quoted or ("" if paths.language(path) else bare)}
        if carry.is_secret(path) and re.fullmatch(r"[\w+/.-]+=*", line.strip()):
            yield {name_of(path): line.strip()}


def with_credentials(files: Files, new: list[str]) -> list[str]:
    """Return those of the files that hold a secret, or that are named like a file for secrets."""
    contents = {path: content.decode(errors="replace") for path, content in files.contents(new).items()}
    return [
        path
        for path, content in contents.items()
        if carry.is_secret(path) or holds_credential(content) or _sets_password(path, content[:LARGEST])
    ]


def _sets_password(path: str, content: str) -> bool:
    if paths.is_test(path) or paths.is_prose(path):
        return False
    for variable in _variables(path, content):
        for name, value in variable.items():
            if _PASSWORD_NAME.search(name) and " " not in value and secrets.secrets_in(name, value):
                return True
    return False


def holds_credential(content: str) -> bool:
    return any(secrets.credentials(content)) or any(secrets.known_credentials(content))
