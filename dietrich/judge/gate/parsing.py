"""Parses the changed files. A quick parser finds the suspects, and the project's own tool decides on those."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.git import Change
from dietrich.git.listing import SYMLINK
from dietrich.judge.gate.candidate import Candidate
from dietrich.model.result import Result
from dietrich.runner.runner import Workspace
from dietrich_adapters.ecosystems import formats, paths, registry
from dietrich_adapters.ecosystems.code.syntax import Fault, Parser

LARGEST = 4 << 20
MOST_TO_CONFIRM = 30
"""A project's tool may take a while to start. Files that no quick parser can read are not counted here."""
_NOT_ITS_CONTENT = re.compile(rb"\s*\Z|version https://git-lfs|\0GITCRYPT|\$ANSIBLE_VAULT")
_CONFLICT_MARKER = re.compile(rb"(?m)^<{7} \S")
_TAG_AT_START_OF_LINE = re.compile(r"(?m)^[ \t]*(\{%[-+ ]|<%|\{\{[-~]? *[\w.$#/]|\{# |<#\w|#(if|foreach) ?\(|%\{ )")
_TAG = re.compile(r"(?<![$=])\{\{[-~]? *[\w.$#/][^{}]*\}\}|\{%.*%\}|<%.*%>|@[A-Z][A-Z\d_]+@")
_PLACEHOLDER_IN_SETTINGS = re.compile(r"""(?<![^\s:=\[,])(\$\{?\w|%\(?\w|@[\w.]+@|#\{|__[A-Z_]+__|<[A-Z_]+>)""")


class Suspect(NamedTuple):
    path: str
    content: bytes
    old: bytes | None
    """The base's version, if it has one of the same type."""
    fault: Fault
    was_suspect: bool

    @property
    def parser(self) -> Parser | None:
        return paths.parser(self.path)


def faults(candidate: Candidate, workspace: Workspace | None = None) -> dict[str, Fault]:
    """Return the first new syntax error of each file. Without a workspace, no tool is asked."""
    suspects = sorted(_suspects(candidate), key=lambda one: (one.was_suspect, one.old is None))
    found = {one.path: one.fault for one in suspects if not (one.was_suspect and one.fault.line)}
    asked = [one for one in suspects if one.parser and one.fault.line][:MOST_TO_CONFIRM]
    asked += [one for one in suspects if one.parser and not one.fault.line]
    if workspace and asked:
        with suppress(Inconclusive):  # No checkout can be made. The suite will say why.
            answers = _ask(workspace, candidate.new.tree, asked)
            found = {path: fault for path, fault in (found | answers).items() if fault}
    contents = {one.path: one.content for one in suspects}
    return {path: fault for path, fault in found.items() if not _is_template(path, contents[path], fault)}


def _suspects(candidate: Candidate) -> Iterator[Suspect]:
    changes = list(filter(_is_to_be_parsed, candidate.changes))
    contents = candidate.new.contents([change.path for change in changes])
    found = {path: fault for path, content in contents.items() if (fault := _quick_look(path, content))}
    changes = [change for change in changes if change.path in found]
    old_contents = candidate.old.contents([change.old_path for change in changes if _keeps_its_type(change)])
    for change in changes:
        old = old_contents.get(change.old_path)
        old_fault = _quick_look(change.path, old) if old else None
        fault = found[change.path]
        was_suspect = bool(old_fault and old_fault.is_certain >= fault.is_certain)
        yield Suspect(change.path, contents[change.path], old, fault, was_suspect)


def _is_to_be_parsed(change: Change) -> bool:
    if not change.new or change.new.mode == SYMLINK or change.size > LARGEST:
        return False
    if _keeps_its_type(change) and change.old and change.old.id == change.new.id:
        return False
    path = change.path
    is_known = formats.is_known(path) or paths.language(path)
    return bool(is_known) and not (paths.is_sample(path) or paths.is_template(path) or paths.is_installed(path))


def _keeps_its_type(change: Change) -> bool:
    suffixes = {path.rpartition("/")[2].rpartition(".")[2] for path in change.paths}
    return change.old is not None and len(suffixes) == 1


def _quick_look(path: str, content: bytes) -> Fault | None:
    if _NOT_ITS_CONTENT.match(content) or (b"<<<<<<< " in content and _CONFLICT_MARKER.search(content)):
        return None  # Conflict markers have a rule of their own.
    if not formats.is_known(path):
        return registry.of_source(path).suspected_fault(path, content)
    decoded = text.decode(content)
    return None if "\0" in decoded else formats.fault_in(path, decoded)


def _ask(workspace: Workspace, tree: str, suspects: list[Suspect]) -> dict[str, Fault | None]:
    """Return the tool's answer for each file on which it has one. A file that was broken before counts as sound."""
    answers = _answers(workspace, tree, suspects)
    broken = [one._replace(content=one.old) for one in suspects if answers.get(one.path) and one.old]
    before = _answers(workspace, tree, broken) if broken else {}
    return answers | {path: None for path, fault in before.items() if fault}


def _answers(workspace: Workspace, tree: str, suspects: list[Suspect]) -> dict[str, Fault | None]:
    from dietrich.runner import tools

    parsers = {one.path: one.parser for one in suspects if one.parser}
    calls = [tools.OnFile(parsers[one.path].command, one.path, one.content) for one in suspects]
    results = tools.run_on_files(workspace, tree, calls, f"parse {text.some(list(parsers), 2)}")
    errors = {path: _error_in(result, parsers[path]) for path, result in zip(parsers, results, strict=True)}
    return {path: errors[path] for path, result in zip(parsers, results, strict=True) if result.clean or errors[path]}


def _error_in(result: Result, parser: Parser) -> Fault | None:
    found = None if result.clean else re.search(parser.error, result.output, re.MULTILINE)
    return Fault(int(found["line"]), found["message"], is_certain=True) if found else None


def _is_template(path: str, content: bytes, fault: Fault) -> bool:
    """A template becomes valid only once it is filled in. A parser may stumble a line after the tag."""
    decoded = text.decode(content)
    near = "\n".join(decoded.split("\n")[max(fault.line - 2, 0) : fault.line])[:2000]
    has_placeholder = formats.is_known(path) and _PLACEHOLDER_IN_SETTINGS.search(re.sub(r'"[^"\n]*"', "", near))
    return bool(has_placeholder or _TAG.search(near) or _TAG_AT_START_OF_LINE.search(decoded))
