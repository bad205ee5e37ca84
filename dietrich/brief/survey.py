"""What can be learnt about a repository with no model."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from dietrich import config, paths, text
from dietrich.brief import commands
from dietrich.brief.commands import Found
from dietrich.git import Repo
from dietrich.git.repo import SYMLINK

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
    def files(self) -> set[str]:
        """From the project's folder."""
        prefix = f"{self.folder}/" if self.folder else ""
        return {path.removeprefix(prefix) for path in self.repo.files(self.tree) if path.startswith(prefix)}

    @cached_property
    def commands(self) -> list[Found]:
        names = [*commands.MANIFESTS, *sorted(filter(commands.is_workflow, self.files))]
        found = self.repo.texts(self.tree, [posixpath.join(self.folder, name) for name in names])
        return commands.find(self.files, {posixpath.relpath(path, self.folder or "."): t for path, t in found.items()})

    @property
    def test_commands(self) -> list[Found]:
        return [found for found in self.commands if found.kind == "test"]

    @cached_property
    def has_test_files(self) -> bool:
        return any(map(paths.is_test_code, self.files))

    def languages(self) -> list[str]:
        counted = Counter(filter(None, map(paths.language, self.files)))
        return [f"{language} ({text.count(number, 'file')})" for language, number in counted.most_common(5)]

    def layout(self) -> list[str]:
        counted = Counter("".join(path.partition("/")[:2]) for path in self.files)
        largest = sorted(counted.items(), key=lambda item: (-item[1], item[0]))[:30]
        return [f"{name} ({number})" if name.endswith("/") else name for name, number in sorted(largest)]

    def rules(self) -> dict[str, str]:
        """AGENTS.md and CLAUDE.md. One is often a link to the other, or only imports it."""
        files, found = self.repo.files(self.tree), dict[str, str]()
        names = [posixpath.join(folder, name) for folder in dict.fromkeys(["", self.folder]) for name in RULE_FILES]
        for name, content in self.repo.texts(self.tree, names).items():
            if files[name].mode == SYMLINK:
                target = posixpath.normpath(posixpath.join(posixpath.dirname(name), content))
                content = self.repo.texts(self.tree, [target]).get(target, "")
            content = text.clip(content, LONGEST_RULES)
            if content and content not in (*found.values(), "@AGENTS.md"):
                found[name] = content
        return found

    def pointed_to(self, task: str) -> list[str]:
        """Files that the task's words name, and then those that hold its rarer words."""
        words = list(dict.fromkeys(word.removesuffix("s") for word in re.findall(r"[a-z_][\w]{3,}", task.lower())))[:20]
        if not words:
            return []
        code = [path for path in self.repo.files(self.tree) if paths.language(path)]
        named = re.compile("|".join(rf"(?<![a-z]){re.escape(word)}s?(?![a-z])" for word in words))
        found = [path for path in code if named.search(paths.name(path).lower())][:6]
        if len(code) <= 3000:  # above that the search takes seconds, and the agent can do it itself
            definition = rf"(def|function|func|fn|class|struct|type|const) +({'|'.join(words)})s?([^a-z0-9]|$)"
            hits = self.repo.attempt("grep", "-liIzE", "-e", definition, self.tree).fields
            found += [hit.partition(":")[2] for hit in hits][:6]
        return list(dict.fromkeys(found))


def recent_subjects(repo: Repo, commit: str | None) -> list[str]:
    if not commit:
        return []
    log = repo.git("log", "--no-merges", "--no-show-signature", "--encoding=UTF-8", "-20", "--format=%s", commit, "--")
    return text.decode(log.out).split("\n")[:-1]
