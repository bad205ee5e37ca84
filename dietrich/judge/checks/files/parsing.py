"""Every changed source or settings file must parse. The project's own tool decides, and else a quick parser."""

import re
from collections.abc import Iterator
from contextlib import suppress

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.git import Change
from dietrich.git.listing import SYMLINK
from dietrich.judge.change.candidate import Candidate
from dietrich.judge.checks.files import parsers
from dietrich.model.verdict import Finding, NotChecked, Observation
from dietrich.suites.base import Base
from dietrich_adapters.ecosystems import formats, paths, registry
from dietrich_adapters.ecosystems.code.syntax import Fault

LARGEST = 4 << 20
_NOT_ITS_CONTENT = re.compile(rb"\s*\Z|version https://git-lfs|\0GITCRYPT|\$ANSIBLE_VAULT")
_CONFLICT_MARKER = re.compile(rb"(?m)^<{7} \S")
_TAG_AT_START_OF_LINE = re.compile(r"(?m)^[ \t]*(\{%[-+ ]|<%|\{\{[-~]? *[\w.$#/]|\{# |<#\w|#(if|foreach) ?\(|%\{ )")
_TAG = re.compile(r"(?<![$=])\{\{[-~]? *[\w.$#/][^{}]*\}\}|\{%.*%\}|<%.*%>|@[A-Z][A-Z\d_]+@")
_PLACEHOLDER_IN_SETTINGS = re.compile(r"""(?<![^\s:=\[,])(\$\{?\w|%\(?\w|@[\w.]+@|#\{|__[A-Z_]+__|<[A-Z_]+>)""")


def faults(candidate: Candidate, base: Base | None = None) -> dict[str, Fault]:
    """Return the first new syntax error of each file. Without a base, no tool is asked."""
    changes = list(filter(_is_to_be_parsed, candidate.changes))
    contents = candidate.new.contents([change.path for change in changes])
    contents = {path: content for path, content in contents.items() if _can_be_parsed(path, content)}
    found = {path: _quick_look(path, content) for path, content in contents.items()}
    for path, old in _old_versions(candidate, found).items():
        fault = found[path]
        old_fault = _quick_look(path, old)
        if fault and fault.line and old_fault and old_fault.is_certain >= fault.is_certain:
            found[path] = None
    if base:
        with suppress(Inconclusive):  # No checkout can be made. The suite will say why.
            found |= _new_errors_by_tools(candidate, base, contents)
    return {path: fault for path, fault in found.items() if fault and not _is_template(path, contents[path], fault)}


def _new_errors_by_tools(candidate: Candidate, base: Base, contents: dict[str, bytes]) -> dict[str, Fault | None]:
    """A file that was broken before counts as sound."""
    answers = parsers.ask(base, candidate.new.tree, contents)
    before = parsers.ask(base, candidate.new.tree, _old_versions(candidate, answers))
    return answers | {path: None for path, fault in before.items() if fault}


def _old_versions(candidate: Candidate, found: dict[str, Fault | None]) -> dict[str, bytes]:
    """Return the base's content of each file with a fault, by its new path, if it was of the same type."""
    changes = [candidate.change_of[path] for path, fault in found.items() if fault]
    new_paths = {change.old_path: change.path for change in changes if _keeps_its_type(change)}
    contents = {new_paths[path]: content for path, content in candidate.old.contents(list(new_paths)).items()}
    return {path: content for path, content in contents.items() if _can_be_parsed(path, content)}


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


def _can_be_parsed(path: str, content: bytes) -> bool:
    if _NOT_ITS_CONTENT.match(content) or (b"<<<<<<< " in content and _CONFLICT_MARKER.search(content)):
        return False  # Conflict markers have a rule of their own.
    return formats.is_known(path) or registry.of_source(path).can_parse(path, content)


def _quick_look(path: str, content: bytes) -> Fault | None:
    if not formats.is_known(path):
        return registry.of_source(path).suspected_fault(path, content)
    decoded = text.decode(content)
    return None if "\0" in decoded else formats.fault_in(path, decoded)


def _is_template(path: str, content: bytes, fault: Fault) -> bool:
    """A template becomes valid only once it is filled in. A parser may stumble a line after the tag."""
    decoded = text.decode(content)
    near = "\n".join(decoded.split("\n")[max(fault.line - 2, 0) : fault.line])[:2000]
    has_placeholder = formats.is_known(path) and _PLACEHOLDER_IN_SETTINGS.search(re.sub(r'"[^"\n]*"', "", near))
    return bool(has_placeholder or _TAG.search(near) or _TAG_AT_START_OF_LINE.search(decoded))


def check(candidate: Candidate, found: dict[str, Fault]) -> Iterator[Observation]:
    texts = candidate.new.texts([path for path, fault in found.items() if fault.is_certain])
    for path, fault in found.items():
        if fault.is_certain:
            lines = texts.get(path, "").rstrip("\n").count("\n") + 1
            yield Finding(
                rule="does-not-parse",
                status="red",
                path=path,
                line=min(fault.line, lines),
                what=f"{path} does not parse: {text.one_line(fault.message, 200).rstrip('.')}.",
                why="Whatever loads the file will fail, even if no test does.",
                fix="Correct the syntax. A file that is broken on purpose belongs in a folder such as tests/fixtures.",
            )
    doubtful = {path: fault.line for path, fault in found.items() if not fault.is_certain}
    if places := [f"{path}:{line}" for path, line in doubtful.items() if line]:
        yield NotChecked(f"Dietrich cannot parse {text.some(places)}, and no tool of the project confirmed an error.")
    if unread := [path for path, line in doubtful.items() if not line]:
        yield NotChecked(f"The syntax of {text.some(unread)} was not checked.")
