"""Finds the ignored files that the tests need, so that they can be copied ("carried") into a checkout."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from glob import escape
from pathlib import Path

from dietrich.base.errors import UsageError
from dietrich.git import Files, Repo, diff, trees
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import name_of

MOST_GENERATED = 500
LARGEST_WITH_PATHS = 1 << 20
_FOR_SECRETS = re.compile(
    r"(^|/)(\.env[^/]*|\.(netrc|pypirc|pgpass|git-credentials)|id_(rsa|ecdsa|ed25519)|\.?(secrets?|credentials?|token)"
    r"(\.(json|ya?ml|toml|ini|txt))?)$|\.(env|pem|key|p12)$"
)
_ENV_FILE = re.compile(r"(^|/)\.env[^/]*$|\.env$")
_MAY_BE_ENV_EXAMPLE = re.compile(r"(^|[/._-])(dot)?env([._-][^/]*)?$")
_BINARY = re.compile(r"\.(so(\.[\d.]+)?|dylib|dll|pyd|node|bundle|a|o|wasm)$")
_SAYS_GENERATED = re.compile(rb"(?i)generated (by|from|with|file|code)|auto-?generated|@generated|do not edit")


def is_secret(path: str) -> bool:
    return bool(_FOR_SECRETS.search(path)) and not re.search(r"(?i)\.(example|sample|template|dist)$", path)


def sets_variables(path: str) -> bool:
    return bool(_ENV_FILE.search(path))


def files(root: Path, globs: Iterable[str]) -> list[str]:
    """Return the user's files that the `carry` setting names."""
    found: set[Path] = set()
    for glob in globs:
        if ".." in Path(glob).parts or not glob.strip("./"):
            raise UsageError(f"`carry` cannot be {glob!r}.", "Name a path inside the repository, from its top.")
        for match in root.glob(glob.strip("/")):
            found.update(match.rglob("*") if match.is_dir() else [match])
    return sorted(str(path.relative_to(root)) for path in found if path.is_file())


def text_of(file: Path) -> str:
    """Return the text in which paths are looked for. A large or binary file has none."""
    content = file.read_bytes() if file.stat().st_size <= LARGEST_WITH_PATHS else b""
    return "" if b"\0" in content else os.fsdecode(content)


def example_copies(repo: Repo, head: str | None) -> dict[str, bytes]:
    """Return the ignored `.env` files that equal a committed example, with their content. They hold no secret."""
    committed = Files(repo, repo.tree_of(head))
    names = filter(_MAY_BE_ENV_EXAMPLE.search, committed.paths.containing("env"))
    contents = committed.contents([name for name in names if paths.language(name) in (None, "Shell")])
    examples = set(map(_without_line_endings, contents.values()))
    found = {}
    for name in filter(_ENV_FILE.search, repo.ignored_paths() if examples else []):
        with suppress(OSError):
            file = repo.root / name
            if file.is_file() and _without_line_endings(content := file.read_bytes()) in examples:
                found[name] = content
    return found


def _without_line_endings(content: bytes) -> tuple[bytes, ...]:
    return tuple(content.rstrip().splitlines())


def suspects(repo: Repo, output: str) -> list[str]:
    """Return globs for the ignored files whose absence could explain this output. Files of one name share a glob."""
    ignored = repo.ignored_paths()
    carried_anyway = example_copies(repo, repo.head()) if any(map(_ENV_FILE.search, ignored)) else {}
    ignored = [path for path in ignored if path not in carried_anyway]
    words = set(re.findall(r"[\w-]+", output))
    variables = set(os.environ.values())
    by_name: dict[str, list[str]] = defaultdict(list)
    for path in (path.rstrip("/") for path in ignored if not paths.of_kind("never_carried")(path)):
        name = posixpath.basename(path)
        is_always_suspect = _ENV_FILE.search(path) or paths.of_kind("version_stamps")(path)
        is_in_named_folder = "/" in path and str(repo.root / posixpath.dirname(path)) in variables
        if is_always_suspect or is_in_named_folder or name.lstrip(".").partition(".")[0] in words:
            by_name[name].append(path)
    globs = [
        escape(alike[0]) if len(alike) == 1 else posixpath.join(escape(posixpath.commonpath(alike)), "**", escape(name))
        for name, alike in by_name.items()
    ]
    return globs[:8]


def is_generated(root: Path, glob: str) -> bool:
    """Tell whether a build wrote all that the glob names. The user's settings and data are carried only if asked."""
    found = files(root, [glob])
    return 0 < len(found) <= MOST_GENERATED and all(_is_generated(root, path) for path in found)


def _is_generated(root: Path, path: str) -> bool:
    if is_secret(path):
        return False
    if paths.of_kind("version_stamps")(path) or paths.of_kind("generated")(path) or _BINARY.search(path):
        return True
    return bool(_SAYS_GENERATED.search(_start_of(root / path)))


def _start_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(1000)


def built_from_other_source(repo: Repo, tree: str, carried: list[str]) -> list[str]:
    """Return the binaries, unless the user has this tree's native source and has built them since its last edit."""
    if not (binaries := list(filter(_BINARY.search, carried))):
        return []
    sources = [path for path in repo.files(tree) if paths.is_native(path) and paths.is_product(path)]
    if any(
        map(paths.is_native, diff.changed_paths(repo, tree, trees.snapshot(repo, map(trees.ignore_pattern, carried))))
    ):
        return binaries
    edits = [(repo.root / path).stat().st_mtime for path in sources if (repo.root / path).exists()]
    return [path for path in binaries if (repo.root / path).stat().st_mtime < max(edits, default=0)]


def holds_code(generated: str) -> bool:
    """Tell whether a generated file can be out of date unseen. A version is no code, and binaries are checked above."""
    return not paths.of_kind("version_stamps")(generated) and not _BINARY.search(generated)


def made_from(root: Path, generated: str, changed: list[str]) -> list[str]:
    """Return the changed files that a generated file names in its header, or after which it is named."""
    header = _start_of(root / generated)
    own = name_of(generated)

    def is_input(name: str) -> bool:
        stem, _, suffix = name.partition(".")
        has_same_stem = re.match(rf"{re.escape(stem)}[._-]", own) and not own.endswith(f".{suffix}")
        return bool(has_same_stem) or os.fsencode(name) in header

    return [path for path in changed if not paths.is_prose(path) and is_input(name_of(path))]
