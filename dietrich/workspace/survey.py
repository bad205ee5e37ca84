"""What can be learnt about a repository with no model."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from dietrich import config
from dietrich.base import paths, text
from dietrich.git import Repo
from dietrich.git.listing import SYMLINK
from dietrich.workspace import commands
from dietrich.workspace.commands import Found

LONGEST_RULES = 20_000
RULE_FILES = ("AGENTS.md", "CLAUDE.md")


def project_folder(repo: Repo) -> str:
    """The top, unless it is no project and the user stands in one."""
    parts = repo.prefix.split("/") if repo.prefix else []
    upwards = ["/".join(parts[:depth]) for depth in range(len(parts), 0, -1)]
    for signs, folders in (((config.FILE,), upwards), ((config.FILE, *commands.MANIFESTS), ["", *upwards])):
        for folder in folders:
            if any((repo.root / folder / sign).is_file() for sign in signs):
                return folder
    return ""


@dataclass(frozen=True)
class Survey:
    repo: Repo
    tree: str
    folder: str = ""

    @cached_property
    def files(self) -> Collection[str]:
        """From the project's folder."""
        files = self.repo.files(self.tree)
        prefix = f"{self.folder}/"
        return {path.removeprefix(prefix) for path in files if path.startswith(prefix)} if self.folder else files

    @cached_property
    def test_files(self) -> list[str]:
        return list(filter(paths.is_test_code, self.files))

    @cached_property
    def commands(self) -> list[Found]:
        names = [*commands.MANIFESTS, *sorted(filter(commands.WORKFLOW.fullmatch, self.files))]
        found = self.repo.texts(self.tree, [posixpath.join(self.folder, name) for name in names])
        texts = {posixpath.relpath(path, self.folder or "."): content for path, content in found.items()}
        return commands.find(self.files, texts, self.plain_commands)

    @cached_property
    def plain_commands(self) -> list[Found]:
        return list(commands.plain(self.files, self.test_files))

    @property
    def test_commands(self) -> list[Found]:
        return [found for found in self.commands if found.kind == "test"]

    def languages(self) -> list[str]:
        counted = Counter(filter(None, map(paths.language, self.files)))
        return [f"{language} ({text.count(number, 'file')})" for language, number in counted.most_common(5)]

    def layout(self) -> list[str]:
        counted = Counter("".join(path.partition("/")[:2]) for path in self.files)
        largest = sorted(counted.items(), key=lambda item: (-item[1], item[0]))[:30]
        return [f"{name} ({number})" if name.endswith("/") else name for name, number in sorted(largest)]

    @cached_property
    def _whole_rules(self) -> dict[str, str]:
        """AGENTS.md and CLAUDE.md. One is often a link to the other, or only imports it."""
        files = self.repo.files(self.tree)
        found = dict[str, str]()
        names = [posixpath.join(folder, name) for folder in dict.fromkeys(["", self.folder]) for name in RULE_FILES]
        for name, content in self.repo.texts(self.tree, names).items():
            if files[name].mode == SYMLINK:
                target = posixpath.normpath(posixpath.join(posixpath.dirname(name), content))
                content = self.repo.texts(self.tree, [target]).get(target, "")
            if (content := content.strip("\n").rstrip()) and content not in (*found.values(), "@AGENTS.md"):
                found[name] = content
        return found

    def rules(self) -> dict[str, str]:
        return {name: text.clip(content, LONGEST_RULES) for name, content in self._whole_rules.items()}

    def warnings(self) -> list[str]:
        cut = [name for name, content in self._whole_rules.items() if len(content) > LONGEST_RULES]
        return [f"{name} is longer than {LONGEST_RULES:,} characters, so its middle is left out." for name in cut]

    def pointed_to(self, task: str) -> list[str]:
        """Files that the task's words name, and then those that hold its rarer words."""
        words = list(dict.fromkeys(word.removesuffix("s") for word in re.findall(r"[a-z_][\w]{3,}", task.lower())))[:20]
        if not words:
            return []
        code = list(filter(paths.language, self.repo.files(self.tree)))
        any_word = "|".join(map(re.escape, words))
        named = re.compile(rf"(?<![a-z])({any_word})s?(?![a-z])[^/]*$")
        likely = filter(re.compile(f"(?i){any_word}").search, code)  # several times quicker
        found = [path for path in likely if named.search(path.lower())][:6]
        if len(code) <= 3000:  # above that the search takes seconds, and the agent can do it itself
            definition = rf"(def|function|func|fn|class|struct|type|const) +({any_word})s?([^a-z0-9]|$)"
            hits = self.repo.attempt("grep", "-liIzE", "-e", definition, self.tree).fields
            found += [hit.partition(":")[2] for hit in hits][:6]
        return list(dict.fromkeys(found))


def recent_subjects(repo: Repo, commit: str | None) -> list[str]:
    if not commit:
        return []
    log = repo.git("log", "--no-merges", "--no-show-signature", "--encoding=UTF-8", "-20", "--format=%s", commit, "--")
    return text.decode(log.out).split("\n")[:-1]
