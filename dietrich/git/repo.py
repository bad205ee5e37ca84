"""Finds a repository, and asks git about it."""

import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from dietrich.base.errors import Inconclusive, UsageError
from dietrich.git.command import Output, execute
from dietrich.git.listing import Listing
from dietrich_adapters.hashing import digest, signature

# A hook inherits these. In a child they would point its git at the user's repository and pending index.
_REPOSITORY_VARIABLES = (
    "GIT_DIR GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_PREFIX GIT_OBJECT_DIRECTORY "
    "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_GRAFT_FILE GIT_SHALLOW_FILE GIT_REPLACE_REF_BASE GIT_NO_REPLACE_OBJECTS "
    "GIT_CONFIG GIT_CONFIG_PARAMETERS GIT_CONFIG_COUNT GIT_INTERNAL_SUPER_PREFIX GIT_DIFF_OPTS"
)
_SETTINGS_FOR_CONTENTS = r"^(filter\..*|core\.(autocrlf|eol|symlinks|precomposeunicode|attributesfile))$"
_FATAL = 128
_Answer = TypeVar("_Answer")
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")
NO_HOOKS = "core.hooksPath=/dev/null"
"""A command that has this after `-c` runs no hook. `Repo.attempt` also switches off those in git's settings."""
MOST_ANSWERS_OF_A_KIND = 4
MOST_KEPT_BLOBS = 4000
LARGEST_KEPT_BLOB = 16_000
OWN_NAME = "Dietrich"
OWN_EMAIL = "dietrich@localhost"
OWN_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", OWN_NAME), ("EMAIL", OWN_EMAIL))
}


def _hook_names(settings: list[tuple[str, str]]) -> set[str]:
    """Since git 2.54, `hook.NAME.event` and `hook.NAME.command` define a hook."""
    return {found[1] for key, _ in settings if (found := re.fullmatch(r"hook\.(.*)\.event", key))}


def _verb(args: tuple[str, ...]) -> str:
    return next(word for word in args if not word.startswith("-") and "=" not in word)


@dataclass(frozen=True)
class Repo:
    root: Path
    git_dir: Path
    common_dir: Path
    index: Path
    prefix: str = ""
    """The folder in which the user started Dietrich, relative to the root."""
    object_format: str = "sha1"
    env: Mapping[str, str] = field(default_factory=dict)
    remote_config: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Settings that only a fetch from a remote and a push get. They may hold a token."""
    _listings: dict[str, Listing] = field(default_factory=dict, repr=False)
    _answers: dict[str, dict[tuple[str, ...], object]] = field(default_factory=dict, repr=False)
    _seen_heads: set[str] = field(default_factory=set, init=False, repr=False)
    _small_blobs: dict[str, bytes] = field(default_factory=dict, repr=False)
    """Many readers ask for the same manifests, one at a time."""

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        args = "--show-toplevel --git-dir --git-common-dir --git-path index --show-prefix --show-object-format"
        done = execute(folder, "rev-parse", "--path-format=absolute", *args.split())
        prefix = os.environ.get("GIT_PREFIX", "")
        inherited = {name: os.environ.pop(name) for name in _REPOSITORY_VARIABLES.split() if name in os.environ}
        if "dubious ownership" in done.errors:
            command = done.errors.splitlines()[-1].strip()
            raise UsageError("This repository belongs to another user.", f"Run `{command}`.")
        if done.code:
            if re.search(r"not a git repository|must be run in a work tree|cannot change to", done.errors):
                return None
            raise done.error("git cannot open this repository")
        if done.out.startswith(b"--path-format"):
            raise Inconclusive("This git is too old.", "Install git 2.31 or newer.")
        root, git_dir, common_dir, index, here, object_format = os.fsdecode(done.out).rstrip("\n").split("\n")
        config = {name: value for name, value in inherited.items() if name.startswith("GIT_CONFIG_")}
        places = (Path(root), Path(git_dir), Path(common_dir), Path(index))
        return cls(*places, (here or prefix).rstrip("/"), object_format, config)

    @classmethod
    def open(cls, folder: Path | None = None) -> Self:
        if repo := cls.find(folder or Path()):
            return repo
        raise UsageError("This is not the checkout of a git repository.", "Go to one, or start one with `git init`.")

    def attempt(self, *args: str, env: Mapping[str, str] | None = None, **options: Any) -> Output:
        place = (f"--git-dir={self.git_dir}", f"--work-tree={self.root}")
        env = {**self.env, **(env or {})}
        if NO_HOOKS in args and (names := _hook_names(self.settings)):
            env["DIETRICH_FALSE"] = "false"  # Unlike `-c`, this option takes a name with `=` in it.
            args = (*(f"--config-env=hook.{name}.enabled=DIETRICH_FALSE" for name in names), *args)
        return execute(self.root, *place, *args, env=env, **options)

    def git(self, *args: str, **options: Any) -> Output:
        done = self.attempt(*args, **options)
        if done.code:
            raise done.error(f"git {_verb(args)} failed")
        return done

    def ask(self, *args: str, **options: Any) -> Output:
        """Run a command whose exit code 1 means "no". A failure of git itself must not be taken for that answer."""
        done = self.attempt(*args, **options)
        if done.code not in (0, 1):
            raise done.error(f"git {_verb(args)} failed")
        return done

    def resolve(self, revision: str, kind: str = "commit") -> str | None:
        """Return the id, or None. Pass only ids to git, which would read a revision like `--output=x` as an option."""
        run = self.attempt if "@{" in revision else self.ask  # git exits with 128 if it lacks an upstream or a reflog.
        found = run("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{{kind}}}")
        return None if found.code else found.text

    def tree_of(self, commit: str | None) -> str:
        if not commit:
            return self.empty_tree
        return self.remembered(("tree", commit), lambda: self.git("rev-parse", f"{commit}^{{tree}}").text)

    @cached_property
    def empty_tree(self) -> str:
        return self.git("mktree").text

    def head(self) -> str | None:
        """Its tree is mostly wanted next, so one call asks for both."""
        found = self.attempt("rev-list", "-1", "--format=%T", "HEAD", "--")
        if found.code:
            return self.resolve("HEAD")
        _, commit, tree = found.text.split()
        self.remembered(("tree", commit), lambda: tree)
        self._seen_heads.add(commit)
        return commit

    def shared_with_head(self, commit: str) -> str:
        """Return the newest commit in its history that the user has checked out, or "" if there is none."""
        return commit if commit in self._seen_heads else self.attempt("merge-base", commit, "HEAD").text

    def branch(self) -> str | None:
        return self.ask("symbolic-ref", "-q", "HEAD").text.removeprefix("refs/heads/") or None

    def subject(self, commit: str) -> str:
        return self.git("log", "-1", "--no-show-signature", "--format=%s", commit).text

    def contains(self, tip: str, commit: str) -> bool:
        both_exist = self.resolve(tip) and self.resolve(commit)
        return bool(both_exist) and self.ask("merge-base", "--is-ancestor", commit, tip).code == 0

    def config(self, key: str, kind: str = "") -> str:
        """Most settings are not set, and the list of all says so without a further process."""
        if not any(name.lower() == key.lower() for name, _ in self.settings):
            return ""
        flags = [f"--type={kind}"] if kind else []
        return self.ask("config", *flags, "--get", key).text

    @property
    def settings(self) -> list[tuple[str, str]]:
        return self.remembered(("settings",), lambda: self.git("config", "-z", "--list").settings)

    @property
    def settings_for_contents(self) -> list[tuple[str, str]]:
        return [(key, value) for key, value in self.settings if re.match(_SETTINGS_FOR_CONTENTS, key)]

    def conversion_stamp(self) -> str:
        """Return a value that changes with the settings and untracked attributes by which git writes a tree's files."""
        default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/attributes")
        users = os.path.expanduser(dict(self.settings_for_contents).get("core.attributesfile", default))  # noqa: PTH111
        files = [Path("/etc/gitattributes"), self.root / users, self.common_dir / "info/attributes"]
        return digest(self.settings_for_contents, [signature(file) for file in files])

    def files(self, tree: str) -> Listing:
        """List a tree. If another was listed before, apply the diff between them, which is usually small and known."""
        known = dict(self._listings)
        if tree in known:
            return known[tree]
        if first := next(iter(known), None):
            listing = known[first].with_diff(self.raw_diff(first, tree))
        else:
            listing = Listing.read(self.git("ls-tree", "-r", "-z", "--full-tree", tree).fields)
        for older in list(known)[1:-2]:
            self._listings.pop(older, None)
        self._listings[tree] = listing
        return listing

    def raw_diff(self, old: str, new: str) -> list[str]:
        """Return a record and a path, in turn, for each file that differs."""
        args = ("diff-tree", "-r", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none", old, new)
        return [] if old == new else self.remembered(("raw diff", old, new), lambda: self.git(*args).fields)

    def remembered(self, question: tuple[str, ...], find: Callable[[], _Answer]) -> _Answer:
        """Keep the last answers to one kind of question. None is kept about a name such as HEAD, which may move."""
        kind, *objects = question
        if not all(map(_OBJECT_ID.fullmatch, objects)):
            return find()
        known = self._answers.get(kind, {})
        if question not in known:
            known = dict([*known.items(), (question, find())][-MOST_ANSWERS_OF_A_KIND:])
            self._answers[kind] = known
        return cast("_Answer", known[question])

    def blobs(self, ids: list[str]) -> list[bytes]:
        """Read the blobs with at most one git process. A missing blob is returned as empty."""
        unknown = [id for id in dict.fromkeys(ids) if id not in self._small_blobs]
        read = dict(zip(unknown, self._read_blobs(unknown), strict=True))
        for id, content in read.items():
            has_room = len(content) <= LARGEST_KEPT_BLOB and len(self._small_blobs) < MOST_KEPT_BLOBS
            if content and has_room and _OBJECT_ID.fullmatch(id):
                self._small_blobs[id] = content
        return [read[id] if id in read else self._small_blobs[id] for id in ids]

    def _read_blobs(self, ids: list[str]) -> list[bytes]:
        out = self.git("cat-file", "--batch", stdin="".join(f"{id}\n" for id in ids).encode()).out if ids else b""
        blobs = []
        at = 0
        for _ in ids:
            start = out.index(b"\n", at) + 1
            size = out[at:start].split()[-1]
            end = start + int(size) if size.isdigit() else start - 1
            blobs.append(out[start:end])
            at = end + 1
        return blobs

    def ignored_paths(self) -> list[str]:
        """Return the user's ignored files. A folder stands for all in it."""
        listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return self.remembered(("ignored",), lambda: self.git(*listing).fields)

    def store(self, content: bytes) -> str:
        return self.git("hash-object", "-w", "--stdin", stdin=content).text

    def store_all(self, contents: Iterable[bytes]) -> list[str]:
        """Store the blobs with one git process, and return their ids."""
        with tempfile.TemporaryDirectory(prefix="dietrich-") as folder:
            files = []
            for number, content in enumerate(contents):
                Path(folder, str(number)).write_bytes(content)
                files.append(os.fsencode(f"{folder}/{number}\n"))
            args = ("hash-object", "-w", "--no-filters", "--stdin-paths")
            return self.git(*args, stdin=b"".join(files)).text.split() if files else []

    def keep(self, ref: str, tree: str, parent: str | None, message: str) -> str:
        """Commit a tree under one of Dietrich's own refs, so that `git gc` keeps it."""
        parents = ("-p", parent) if parent else ()
        commit = self.git("commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=OWN_IDENTITY).text
        self.git("-c", NO_HOOKS, "update-ref", ref, commit)
        return commit

    def take_objects(self, source: "Repo", revision: str) -> None:
        """Copy what a repository that borrows this one's objects has added for a commit or a tree."""
        pack = source.git("pack-objects", "-q", "--revs", "--local", "--stdout", stdin=f"{revision}\n".encode()).out
        self.git("unpack-objects", "-q", stdin=pack)

    def dirty_paths(self, among: Collection[str] = ()) -> list[str]:
        """Return the paths with uncommitted changes. If `among` is short, git checks only those, which is faster."""
        status = ("--no-optional-locks", "--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "-uall")
        only = among if len(among) <= 100 else ()
        dirty = [row[3:] for row in self.git(*status, "--", *only).fields]
        return [path for path in dirty if not among or path in among]

    def submodules_with_edits(self) -> list[str]:
        """No tree of this repository can hold those edits."""
        if not (self.root / ".gitmodules").exists():
            return []
        status = ("--no-optional-locks", "status", "--porcelain=2", "-z", "--no-renames", "--ignore-submodules=none")
        rows = [row.split(" ", 8) for row in self.git(*status).fields if row.startswith("1 ")]
        return [row[8] for row in rows if re.fullmatch(r"S.(M.|.U)", row[2])]

    def operation(self) -> str | None:
        """Return the name of the git operation that is in progress, such as `merge` or `rebase`."""
        markers = {
            "rebase-merge": "rebase",
            "rebase-apply/applying": "am",
            "rebase-apply": "rebase",
            "MERGE_HEAD": "merge",
            "CHERRY_PICK_HEAD": "cherry-pick",
            "REVERT_HEAD": "revert",
        }
        has_reftable = (self.common_dir / "reftable").is_dir()  # There, some markers are refs and not files.
        for marker, name in markers.items():
            if (self.git_dir / marker).exists() or (has_reftable and marker.isupper() and self.resolve(marker)):
                return name
        return None

    def identity(self) -> str:
        who = self.attempt("var", "GIT_COMMITTER_IDENT")
        failed = who if who.code else self.attempt("var", "GIT_AUTHOR_IDENT")
        if failed.code and not re.search(r"(?i)identity|ident |auto-detect|email", failed.errors):
            raise failed.error("git var failed")
        if failed.code:
            raise UsageError(
                "git does not know who you are.",
                'Run `git config --global user.name "Your Name"` and `git config --global user.email you@example.org`.',
            )
        return who.text.rsplit(" ", 2)[0]

    def hook_commands(self, event: str) -> list[str]:
        """Return the shell commands that git's settings have for this event, in git's order."""
        if not _hook_names(self.settings):
            return []
        listed = self.attempt("hook", "list", "-z", event)
        if listed.code == _FATAL:  # A git that is too old for such hooks has another exit code, and lists none.
            raise listed.error("git cannot read its hooks")
        settings = dict(self.settings)
        # The line of a hook that is switched off has more than its name.
        return [settings[key] for name in listed.fields if (key := f"hook.{name}.command") in settings]

    @cached_property
    def hooks_folder(self) -> Path:
        if not any(name == "core.hookspath" for name, _ in self.settings):
            return self.common_dir / "hooks"
        return self.root / self.git("rev-parse", "--git-path", "hooks").text
