"""Makes trees from a folder, from the index, or from other trees. The user's index is copied, never changed."""

import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from dietrich.base import text
from dietrich.base.errors import UsageError
from dietrich.git.listing import SYMLINK, Entry
from dietrich.git.repo import NO_HOOKS, Repo
from dietrich_adapters.ecosystems import paths

LITTER = paths.globs("litter")
"""What tools and agents leave behind in a repository that does not ignore it. Tracked files are not affected."""
# Dietrich's own indexes must not depend on a daemon, a shared index, or the user's hooks.
OWN_INDEX = ("-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", NO_HOOKS)
_WITHOUT_COMMIT = re.compile(r"'(.+)/' does not have a commit checked out")
_SKIPPED = re.compile(
    r"(?m)^error: |^warning: could not open directory|^(?!warning: unable to access).*Permission denied"
)


class PatchRefused(UsageError):
    pass


@contextmanager
def _scratch_index(copy_of: Path | None = None) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory(prefix="dietrich-") as folder:
        if copy_of and copy_of.exists():  # An empty index would drop the tracked files that match .gitignore.
            shutil.copy2(copy_of, Path(folder, "index"))
        yield {"GIT_INDEX_FILE": f"{folder}/index"}


def staged(repo: Repo) -> str:
    with _scratch_index(repo.index) as env:
        written = repo.attempt(*OWN_INDEX, "write-tree", env=env)
    if "unmerged" in written.errors:
        raise UsageError("The index has unresolved conflicts.", "Resolve them and `git add` the files.")
    if written.code:
        raise written.error("git could not read the index")
    return written.text


def snapshot(
    repo: Repo,
    leave_out: Iterable[str] = (),
    options: Iterable[str] = (),
    opened: Iterable[str] = (),
    gone: Iterable[str] = (),
) -> str:
    """Return the tree of the checkout as it is now, including untracked files. It is whole, or this raises.

    A repository inside the checkout counts as plain files if it has no commit, or if it is named in `opened`.
    The tracked paths in `gone` count as deleted, even if the disk still answers to their names.
    """
    user_excludes = repo.config("core.excludesFile", "path") or (
        Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git/ignore"
    )
    with _scratch_index(repo.index) as env:
        excludes = Path(env["GIT_INDEX_FILE"]).with_name("excludes")
        user_patterns = Path(user_excludes).read_bytes() if os.access(user_excludes, os.R_OK) else b""
        own_patterns = os.fsencode("\n".join(["", *LITTER, *leave_out, ""]))
        excludes.write_bytes(user_patterns + own_patterns)
        flags = (*OWN_INDEX, *options, "-c", f"core.excludesFile={excludes}", "-c", "core.safecrlf=false")
        add = [*flags, "add", "-A"]
        if (repo.git_dir / "info/sparse-checkout").exists() and not options:
            add.append("--sparse")
        if listing := os.fsencode("".join(f"{path}\0" for path in gone)):
            repo.git(*flags, "update-index", "--force-remove", "-z", "--stdin", stdin=listing, env=env)
        folders = set(opened)
        while True:
            _enter(repo, folders, flags, env)
            added = repo.attempt(*add, env=env)
            if not (empty := set(_WITHOUT_COMMIT.findall(added.errors)) - folders):
                break
            folders |= empty
        # git exits with 0 after it has skipped a folder that it cannot read, or a filter that failed.
        if added.code or _SKIPPED.search(added.errors):
            remedy = "Fix that, or have git ignore the path. Nothing is judged without it."
            raise added.error(f"git could not store all files in {repo.root}", remedy)
        return repo.git(*flags, "write-tree", env=env).text


def _enter(repo: Repo, folders: set[str], flags: tuple[str, ...], env: dict[str, str]) -> None:
    """git looks inside a nested repository only if the index has a file there. `add` removes that entry again."""
    if folders:
        rows = "".join(f"100644 {repo.store(b'')}\t{folder}/.dietrich-placeholder\0" for folder in folders)
        repo.git(*flags, "update-index", "-z", "--index-info", stdin=os.fsencode(rows), env=env)


def edit(repo: Repo, tree: str, entries: Mapping[str, Entry | None]) -> str:
    """Return the tree with these paths replaced. An entry of None removes its path."""
    if not entries:
        return tree
    gone = Entry("0", "0" * len(tree))
    rows = sorted((entry or gone, path) for path, entry in entries.items())  # Removals sort first.
    listing = b"".join(os.fsencode(f"{entry.mode} {entry.id}\t{path}\0") for entry, path in rows)
    flags = (*OWN_INDEX, "-c", "core.sparseCheckout=false")
    with _scratch_index() as env:
        repo.git(*flags, "read-tree", tree, env=env)
        repo.git(*flags, "update-index", "-z", "--index-info", stdin=listing, env=env)
        return repo.git(*flags, "write-tree", env=env).text


def patched(repo: Repo, tree: str, patch: bytes) -> str:
    with _scratch_index() as env:
        repo.git(*OWN_INDEX, "read-tree", tree, env=env)
        applied = repo.attempt(*OWN_INDEX, "apply", "--cached", "--whitespace=nowarn", stdin=patch, env=env)
        if applied.code:
            cause = text.one_line(applied.errors.replace("error: ", "").strip().replace("\n", "; "), 300)
            remedy = "Check out its base, or make it again if an editor or a mail has changed it."
            if re.search(rb"(?m)^(diff --git|\+\+\+) .* $", patch):
                remedy = "Trailing spaces were added to its lines. Make it again with `git diff`."
            raise PatchRefused(f"The patch does not apply: {cause}.", remedy)
        return repo.git(*OWN_INDEX, "write-tree", env=env).text


def link_escapes(repo: Repo, tree: str, path: str) -> bool:
    """Return whether a symlink leads out of the tree. It is followed step by step, as it may pass through others."""
    targets = repo.remembered(("links", tree), lambda: _link_targets(repo, tree))
    place = ""
    steps = path.split("/")
    for _ in range(400):
        if not steps:
            break
        here = posixpath.normpath(posixpath.join(place, steps.pop(0)))
        if here in ("..", ".git"):
            return True
        if here in targets:
            if targets[here].startswith("/"):
                return True
            steps = targets[here].split("/") + steps
        else:
            place = here
    return False


def _link_targets(repo: Repo, tree: str) -> dict[str, str]:
    files = repo.files(tree)
    links = files.of_mode(SYMLINK)
    return dict(zip(links, map(os.fsdecode, repo.blobs([files[link].id for link in links])), strict=True))


def ignore_pattern(path: str) -> str:
    """Return an ignore pattern that matches exactly this path."""
    return "/" + "".join(f"\\{char}" if char in "*?[]\\! " else char for char in path)
