"""The kinds of files that an ecosystem has, and how it reads those of a git tree."""

import json
import re
import tomllib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol

_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|specs?|e2e|test[-_]?(data|utils?|helpers?|support)|[\w-]+[-_]tests|"
    r"__(tests|mocks|snapshots|fixtures)__)/|^(testing|fixtures|t)/"
)
_AUXILIARY_FOLDER = re.compile(
    r"(?i)(^|/)(bench(es|marks?)?|demos?|docs?|documentation|examples?|samples?|fuzz|templates?|website"
    r"|vendor(ed)?|_vendor|(third|3rd)[-_]?party|extern(al)?|deps|subprojects|node_modules|\.[^/]+)(/|$)"
)
_WILDCARDS = {"**": ".*", "*": "[^/]*", "{": "(?:", ",": "|", "}": ")"}
_SWAP_BRACES = str.maketrans("{}", "}{")


@dataclass(frozen=True)
class FileKinds:
    """Each field holds globs, separated by spaces. `matcher` describes them."""

    manifests: str = ""
    """The files that mark a project's folder and declare its commands. These are plain names."""
    package_lists: str = ""
    """Further files that mark a project's folder, and only list packages. These are plain names too."""
    lock_files: str = ""
    uninstallable: str = ""
    """Files that declare dependencies which Dietrich cannot install."""
    tests: str = ""
    test_support: str = ""
    """Files that exist for the tests, and hold none."""
    test_setup: str = ""
    """Files that a runner loads unasked, with the tests beside them."""
    test_settings: str = ""
    runner_configs: str = ""
    """Files through which a test command may reach further scripts."""
    mixed: str = ""
    """Files that may hold both source and tests, or both dependencies and test settings."""
    tooling: str = ""
    """Code that builds the project or starts its tests, and so may ask for a test runner."""
    generated: str = ""
    """Files that no reviewer needs to read."""
    version_stamps: str = ""
    """Files that a build writes to record the project's version. They hold none of its code."""
    build_output: str = ""
    """Files that must not be committed, unless the base has a file in the same folder or with the same suffix."""
    caches: str = ""
    """The build output that is never test data, even in a test folder."""
    litter: str = ""
    """What its tools leave behind. It is left out of snapshots. These are patterns as in .gitignore."""
    never_carried: str = ""
    """Ignored files that are never copied into a checkout for the tests."""


class TreeFiles(Protocol):
    """The files of one git tree."""

    @property
    def paths(self) -> Collection[str]: ...

    def named(self, *names: str) -> list[str]:
        """Return the files that have one of these names, in any folder."""

    def below(self, folder: str) -> list[str]:
        """Return the files in a folder and its subfolders."""

    def texts(self, paths: list[str]) -> dict[str, str]:
        """Read those of these manifests and settings that exist."""


@cache
def matcher(globs: str) -> Callable[[str], bool]:
    """Return a test for paths.

    A glob matches in any folder, unless it starts with a slash. One that ends with a slash matches all in a folder.
    `*` stands for part of a name, `**` for part of a path, and `{a,b}` for either.
    """
    # A name is matched from its end. Most globs start with a wildcard, and fail at once on the suffix.
    names = [_regex(glob[::-1].translate(_SWAP_BRACES)) for glob in globs.split() if "/" not in glob]
    places = [
        ("^" if glob.startswith("/") else "/") + _regex(glob) + ("" if glob.endswith("/") else "$")
        for glob in globs.split()
        if "/" in glob
    ]
    is_name = re.compile("|".join(names) or "(?!)").fullmatch
    is_place = re.compile("|".join(places)).search
    return lambda path: bool(is_name(path[::-1].partition("/")[0]) or (places and is_place(f"/{path}")))


def _regex(glob: str) -> str:
    return re.sub(r"\*\*|.", lambda piece: _WILDCARDS.get(piece[0]) or re.escape(piece[0]), glob)


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def in_test_folder(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path))


def is_auxiliary(folder: str) -> bool:
    """Tell whether a project in this folder is only an example, documentation or somebody else's code."""
    return bool(_AUXILIARY_FOLDER.search(folder))


def is_below(path: str, folder: str) -> bool:
    """Tell whether the path is the folder or lies in it. The top of the repository is an empty string."""
    return not folder or path == folder or path.startswith(f"{folder}/")


def project_folders(files: TreeFiles, kinds: FileKinds) -> list[str]:
    """Return the folders that have one of these manifests, outermost first. The tests' samples do not count."""
    manifests = files.named(*kinds.manifests.split(), *kinds.package_lists.split())
    folders = {path.rpartition("/")[0] for path in manifests if "node_modules/" not in path}
    own = [folder for folder in folders if not in_test_folder(folder)]
    return sorted(own, key=lambda folder: (bool(folder), folder.count("/"), folder))


def parse_manifest(name: str, text: str) -> dict[str, Any]:
    """Read JSON or TOML. A broken file counts as empty, because the project's own tool will say what is wrong."""
    try:
        value = json.loads(text) if name.endswith(".json") else tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def value_at(manifest: Any, *keys: str) -> Any:
    """Follow the keys through nested tables. Return None if one is missing."""
    for key in keys:
        manifest = manifest.get(key) if isinstance(manifest, dict) else None
    return manifest


def table_at(manifest: Any, *keys: str) -> dict[str, Any]:
    """Like `value_at`, but anything other than a table counts as an empty one."""
    value = value_at(manifest, *keys)
    return value if isinstance(value, dict) else {}
