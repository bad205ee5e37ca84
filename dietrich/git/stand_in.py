"""The `.git` folder inside one of Dietrich's checkouts.

It borrows the user's objects, and has copies of their refs, of their remotes' addresses and of their settings for file
contents. So git answers there as it does in the user's checkout, but an agent or a test cannot change the user's
branches, stashes or settings.
"""

import contextlib
import hashlib
import os
import re
import shutil
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from dietrich.git import letter_case, trees
from dietrich.git.repo import OWN_EMAIL, OWN_NAME, Repo

_OWN_BRANCH = "dietrich"
_NO_PUSH = "/dev/null/no-push-from-this-checkout"
_LOGIN = re.compile(r"(?<=://)[^/]*:[^/]*@|(?:(?<=http://)|(?<=https://))[^/]*@|\?.*")
"""The parts of an address that may hold a secret. Over HTTP, a token may stand in place of the user's name."""
_SETTINGS_FOR_THE_USERS_FOLDER = re.compile(
    r"(include|includeif|extensions|index)\..*"
    r"|core\.(worktree|repositoryformatversion|fsmonitor|splitindex|untrackedcache|filemode|hookspath)"
)


class StandIn:
    def __init__(self, repo: Repo, folder: Path) -> None:
        self.repo = repo
        self.folder = folder

    def write(self, index: Path, head: str | None, branch: str | None = _OWN_BRANCH) -> None:
        """Make the folder. With no branch, HEAD is detached."""
        common = self.repo.common_dir
        for name in ("objects/info", "refs/heads", "info"):
            (self.folder / name).mkdir(parents=True)
        ref = f"refs/heads/{branch or _OWN_BRANCH}"
        refs = {name: id for name, id in self._refs(head).items() if not _would_collide(name, ref)}
        if head:
            refs[ref] = head
        for file, content in {
            "HEAD": f"ref: {ref}\n" if branch else f"{head}\n",
            "config": self._config(list(self._remotes())),
            "objects/info/alternates": f"{common / 'objects'}\n",
            "packed-refs": "".join(f"{id} {name}\n" for name, id in refs.items()),
        }.items():
            (self.folder / file).write_bytes(os.fsencode(content))
        copies = {name: common / name for name in ("shallow", "info/attributes", "info/exclude")} | {"index": index}
        for name, source in copies.items():
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(source, self.folder / name)
        if (keys := self.repo.git_dir / "git-crypt").is_dir():  # That filter reads its keys from the git folder.
            (self.folder / keys.name).symlink_to(keys)
        self.ignore(trees.LITTER)

    def take_all_settings(self, hooks_folder: Path) -> None:
        """The values are copied, because an include with a condition on the repository's path would not apply here."""
        rows = self.repo.settings
        settings = [(key, value) for key, value in rows if not _SETTINGS_FOR_THE_USERS_FOLDER.fullmatch(key)]
        if self.repo.config("core.hooksPath"):
            settings.append(("core.hooksPath", str(hooks_folder)))
        (self.folder / "config").write_bytes(os.fsencode(self._config(settings)))

    def ignore(self, patterns: list[str]) -> None:
        """Keep these paths out of `git status`."""
        with (self.folder / "info/exclude").open("ab") as file:
            file.write(os.fsencode("\n".join(["", *patterns, ""])))

    def commit(self, tree: str, parent: str | None) -> None:
        """Make the tree HEAD, so that `git status` shows nothing. The commit is stored only here."""
        author = f"{OWN_NAME} <{OWN_EMAIL}> {int(time.time())} +0000"
        header = [f"tree {tree}", *([f"parent {parent}"] if parent else []), f"author {author}", f"committer {author}"]
        body = "\n".join([*header, "", "Test the change\n"])
        # Each test run needs this commit, and a loose object is quicker to write than git is to start.
        stored = f"commit {len(body)}\0{body}".encode()
        commit = hashlib.new(self.repo.object_format, stored).hexdigest()
        (self.folder / "objects" / commit[:2]).mkdir(exist_ok=True)
        (self.folder / "objects" / commit[:2] / commit[2:]).write_bytes(zlib.compress(stored))
        (self.folder / "refs/heads" / _OWN_BRANCH).write_text(f"{commit}\n")

    def _config(self, from_user: list[tuple[str, str]]) -> str:
        common = self.repo.common_dir
        settings = [("lfs.storage", str(common / "lfs")), *self.repo.settings_for_contents, *from_user]
        settings += [("core.bare", "false"), ("core.sparseCheckout", "false"), ("gc.auto", "0")]
        settings.append(("core.ignoreCase", str(letter_case.is_ignored_at(self.folder))))
        if self.repo.object_format != "sha1":
            settings += [("core.repositoryformatversion", "1"), ("extensions.objectformat", self.repo.object_format)]
        return "".join(_config_lines(key, value) for key, value in settings)

    def _remotes(self) -> Iterator[tuple[str, str]]:
        """Tools read a remote's address to learn the project's name, or to check its links."""
        for key, address in self.repo.settings:
            if remote := re.fullmatch(r"(remote\..+)\.url", key):
                yield key, _LOGIN.sub("", address)
                yield f"{remote[1]}.pushurl", _NO_PUSH

    def _refs(self, head: str | None) -> dict[str, str]:
        """Return the user's branches, remote branches and tags, by their full names, as they were for this HEAD."""
        listing = ("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes", "refs/tags")
        rows = self.repo.remembered(("refs", head or ""), lambda: self.repo.git(*listing).text.split("\n"))
        return dict(row.split(" ") for row in rows if row)


@contextlib.contextmanager
def without_new_links(folder: Path) -> Iterator[None]:
    """Remove the links that are made in a stand-in meanwhile. Dietrich writes there later, and would follow them."""

    def links() -> set[Path]:
        return {folder} if folder.is_symlink() else set(filter(Path.is_symlink, folder.rglob("*")))

    before = links()
    try:
        yield
    finally:
        for link in links() - before:
            link.unlink()


def _would_collide(ref: str, other: str) -> bool:
    """git cannot have both `a` and `a/b`."""
    return f"{ref}/".startswith(f"{other}/") or other.startswith(f"{ref}/")


def _config_lines(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    header = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{header}]\n{name} = {_quoted(value)}\n"


def _quoted(value: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", value).replace("\n", r"\n")
    return f'"{escaped}"'
