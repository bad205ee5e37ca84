"""What can be learnt about a repository with no model."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from dietrich.base import text
from dietrich.git import Files, Repo
from dietrich.suites import commands, subprojects
from dietrich.suites.repository_rules import RepositoryRules
from dietrich.suites.subprojects import Subproject
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.protocol import Command

MOST_SEARCHED = 3000
_IN_MAIN_TEST_FOLDER = re.compile(r"(tests?|specs?|t|features|testsuite)/")
_HOLDS_NO_TEST = re.compile(
    r"(^|/)(\.|__init__\.|conftest\.|(fixtures?|data|testdata|samples?)/)|\.(json|txt|csv|xml|html|ini|cfg|toml|svg)$"
)
_CHECKS_SOMETHING = re.compile(rb"(?i)assert|expect|should|\bfail|\bok\b")


@dataclass(frozen=True)
class Survey:
    tree: Files
    folder: str = ""

    @cached_property
    def files(self) -> Collection[str]:
        """The paths in the project's folder, relative to it."""
        return subprojects.FilesBelow(self.tree, self.folder)

    @cached_property
    def test_files(self) -> list[str]:
        """Those of the whole repository."""
        return [path for path in filter(paths.is_test_code, self.tree.paths) if not paths.is_installed(path)]

    @cached_property
    def subprojects(self) -> list[Subproject]:
        return subprojects.find(self.tree, self.folder, self.test_files)

    @cached_property
    def commands(self) -> list[Command]:
        """All that were found in the project's own folder."""
        own = [part for part in self.subprojects if part.folder == self.folder]
        return commands.unique(command for part in own for command in part.commands)

    @property
    def has_test_commands(self) -> bool:
        return any(part.test_commands for part in self.subprojects)

    def seeming_tests(self) -> list[str]:
        """Return the files that seem to hold tests of any kind, also of one that no ecosystem knows."""
        found = [path for path in self.tree.paths if _IN_MAIN_TEST_FOLDER.match(path)]
        return self.holding_tests(list(dict.fromkeys([*self.test_files, *found])))

    def holding_tests(self, files: list[str]) -> list[str]:
        found = [path for path in files if not _HOLDS_NO_TEST.search(path)]
        contents = self.tree.contents([path for path in found if not paths.is_prose(path)][:200])
        return [
            path
            for path, content in contents.items()
            if (_CHECKS_SOMETHING.search(content) if paths.language(path) else content.strip() and b"\0" not in content)
        ]

    def languages(self) -> list[str]:
        counted = Counter(filter(None, map(paths.language, self.files)))
        return [f"{language} ({text.count(number, 'file')})" for language, number in counted.most_common(5)]

    def layout(self) -> list[str]:
        """List the files and folders at the top, each folder with its number of files."""
        counted = Counter(path[: path.find("/") + 1] or path for path in self.files)
        largest = sorted(counted.items(), key=lambda item: (-item[1], item[0]))[:30]
        return [f"{name} ({number})" if name.endswith("/") else name for name, number in sorted(largest)]

    @cached_property
    def rules(self) -> RepositoryRules:
        return RepositoryRules(self.tree, self.folder)

    @cached_property
    def code(self) -> list[str]:
        """The source files of the whole repository, with its tests."""
        return list(filter(paths.language, self.tree.paths))

    @cached_property
    def is_searchable(self) -> bool:
        """With more files a search of their contents takes seconds, and the agent can do it itself."""
        code = (path for path in self.tree.paths if paths.language(path))
        return not any(islice(code, MOST_SEARCHED, None))


def recent_subjects(repo: Repo, commit: str | None) -> list[str]:
    if not commit:
        return []
    log = ("log", "--no-merges", "--no-show-signature", "--encoding=UTF-8", "-20", "--format=%s", commit, "--")
    return repo.remembered(("subjects", commit), lambda: repo.git(*log).out.decode(errors="replace").split("\n")[:-1])
