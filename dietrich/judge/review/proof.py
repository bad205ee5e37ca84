"""Runs a reviewer's test in a throwaway checkout. If it fails on an assertion, the finding is an A."""

import posixpath
import re
from typing import Literal, NamedTuple

from dietrich.base import paths, text
from dietrich.git import Entry, trees
from dietrich.judge.gate import lexer
from dietrich.model.contract import own_name
from dietrich.model.verdict import Finding, ProofTest
from dietrich.workspace import Workspace
from dietrich_adapters.runners.report import Selection

LONGEST = 20_000
_DEFINED = re.compile(
    r"\b(?:def|class|function|func(?: \([^)]*\))?|fn|const|let|var|struct|exports\.)\s*(\w+)|^[ \t]*(\w+)\(.*\{$", re.M
)


class ProofResult(NamedTuple):
    outcome: Literal["fails", "passes", "unusable"]
    said: str


def run(workspace: Workspace, tree: str, command: str, finding: Finding, test: ProofTest) -> ProofResult:
    repo = workspace.repo
    path = posixpath.normpath(test.path)
    if path.startswith(("/", "..")) or re.search(r"(?i)(^|/)\.git/|[\0\n]", path) or not paths.is_test(path):
        return ProofResult("unusable", "its path is not that of a test")
    if paths.name(path) in ("conftest.py", "__init__.py") or not paths.language(path) or len(test.content) > LONGEST:
        return ProofResult("unusable", "it is no small test")
    if not _calls(test.content, path, repo.texts(tree, [finding.path or ""]).get(finding.path or "")):
        return ProofResult("unusable", "it does not call the changed code")
    if path in repo.files(tree):  # it replaces no test
        path = posixpath.join(posixpath.dirname(path), re.sub(r"^(test_)?", r"\1review_", paths.name(path)))
    entry = Entry("100644", repo.store(test.content.encode(errors="replace")))
    result = workspace.run(trees.edit(repo, tree, {path: entry}), command, Selection(files=[path]))
    own = [
        one
        for one in result.tests.values()
        if one.file == path or (not one.file and f" {own_name(one.id).partition('/')[0]}(" in test.content)
    ]
    if failed := [one for one in own if one.status == "failed" and one.assertion]:
        return ProofResult("fails", f"{failed[0].id}: {text.clip(failed[0].message, 500)}")
    if own and all(one.status == "passed" for one in own):
        return ProofResult("passes", "")
    return ProofResult("unusable", "it broke before any assertion" if own or not result.clean else "it did not run")


def _calls(test: str, path: str, source: str | None) -> bool:
    """Whether the test uses anything that the file defines. Importing it is not enough."""
    code = re.sub(r"(?m)^[ \t]*(import|from|use) .*", "", lexer.blanked(test, path.rpartition(".")[2]))
    names = {"".join(groups) for groups in _DEFINED.findall(source or "")} - {"if", "for", "while", "switch"}
    return source is None or any(re.search(rf"\b{name}\s*[({{.:]", code) for name in names)
