"""Takes out of an agent's snapshot what looks like an accident, before the gate runs. The whole snapshot is kept."""

import os
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from dietrich.base import text
from dietrich.git import Change, Entry, Files, Repo, diff, trees
from dietrich.git.listing import EXECUTABLE, with_folders
from dietrich.model.contract import Contract, mentions_file
from dietrich.model.result import Result
from dietrich.model.run import LeftOut, Reason, RunRecord
from dietrich.model.verdict import Finding
from dietrich.run.attempt import saving
from dietrich.run.attempt.assignment import Assignment
from dietrich.run.attempt.saving import Work
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.files import matcher, name_of
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS

Edits = dict[str, Entry | None]
PLAIN = "100644"
_EXPECTATION = re.compile(r"(?i)snapshot|\.snap\b|golden|expected|approved|baseline|fixture|cassette|testdata")
_RUNTIME_FILE = re.compile(r"\.(db|sqlite3?|log|pid|tmp)(-\w+)?$")
_SENTENCES: dict[Reason, str] = {
    "ignored": "Not in the change, because git ignores it: {paths}.",
    "suite": "Left out of the change, because the tests write it: {paths}.",
    "lock-file": "Left out of the change, because no manifest or task calls for that lock file: {paths}.",
    "normalised": "Left out of the change, because git only converted its line endings: {paths}.",
    "line-endings": "The line endings were put back as they were in {paths}.",
    "mode": "The executable bit was put back on {paths}.",
}
_REPAIRS = ("line-endings", "mode")
"""The file stays in the change."""


@dataclass(frozen=True)
class Snapshot:
    base: Files
    changes: list[Change]
    request: str
    """All that the user and the planner have asked for."""
    contract: Contract

    @cached_property
    def unasked(self) -> list[Change]:
        """The changes to files that the request does not name. A rename is always meant."""
        in_place = [change for change in self.changes if change.old_path == change.path]
        return [change for change in in_place if not mentions_file(self.request, change.path)]

    @cached_property
    def new_files(self) -> list[str]:
        """The files that were added unasked, but for the output that tests expect of new or changed code."""
        changes_code = any(paths.is_test_code(change.path) or paths.language(change.path) for change in self.changes)
        added = [change.path for change in self.unasked if not change.old and not paths.is_lock_file(change.path)]
        return [path for path in added if not (changes_code and _is_expectation(path))]

    @cached_property
    def changed_below(self) -> dict[str, list[str]]:
        """The changed files in each folder and its subfolders."""
        found = defaultdict(list)
        for change in self.changes:
            for folder in ("", *with_folders(change.path)):
                found[folder].append(change.path)
        return found


def written_on_the_base(snapshot: Snapshot, results: list[Result]) -> Edits:
    """Find what the suite writes even without the change. A file's name may hold a time or a random part."""
    created = {path for result in results for path in result.created}
    shapes = set(map(_without_numbers, created))
    kinds = {_folder_and_suffix(path) for path in created if "/" in path and not paths.is_test(path)}
    edits: Edits = {}
    # The repository commits files of these kinds in these folders. The top folder holds all sorts.
    tracked = {_folder_and_suffix(path) for path in snapshot.base.paths if "/" in path} if created else set()
    for path in snapshot.new_files:
        is_alike = _without_numbers(path) in shapes or _folder_and_suffix(path) in kinds
        if path in created or (is_alike and _folder_and_suffix(path) not in tracked):
            edits[path] = None
    touched = {path for result in results for path in result.touched}
    for change in snapshot.unasked:
        if change.path in touched and _may_be_output(change.path):
            edits[change.path] = change.old
    return edits


def lock_files(snapshot: Snapshot) -> Edits:
    """Find the lock files that changed though their manifests did not, and those of a second package manager."""
    if "lock-files" in snapshot.contract.may_change:
        return {}
    versions = re.findall(r"\d+\.\d+(?:\.\d+)?", snapshot.request)
    edits: Edits = {}
    for change in snapshot.unasked:
        if not paths.is_lock_file(change.path) or paths.is_test(change.path):
            continue
        has_asked_version = any(version in line.text for version in versions for line in change.lines("+"))
        nearby = snapshot.changed_below[posixpath.dirname(change.path)]
        has_cause = has_asked_version or any(_is_manifest_of(change.path, path) for path in nearby)
        if not has_cause or (not change.old and _has_rival(snapshot, change.path)):
            edits[change.path] = change.old
    return edits


def normalised(repo: Repo, changes: list[Change]) -> Edits:
    """Find the files that git itself has converted, because they were committed before their `text` attribute."""
    converted = _with_other_line_endings(repo, changes)
    found = [change for change, old, new in converted if old.replace(b"\r\n", b"\n") == new]
    by_git = _normalised_by_git(repo, found)
    return {change.path: change.old for change in found if change.path in by_git}


def line_endings(snapshot: Snapshot, changes: list[Change]) -> Edits:
    """Find the files that the agent's editor has converted, and give its edits the old line endings."""
    repo = snapshot.base.repo
    converted = _with_other_line_endings(repo, changes)
    by_git = _normalised_by_git(repo, [change for change, _, _ in converted])
    repaired = []
    for change, old, new in converted:
        if not change.new or change.path in by_git:
            continue
        unix = new.replace(b"\r\n", b"\n")
        if unix == old.replace(b"\r\n", b"\n"):
            if not snapshot.contract.names(change.path):  # Otherwise the conversion is all that the task can mean.
                repaired.append((change.path, change.new.mode, old))
        elif len(_endings(old)) == len(_endings(new)) == 1:
            repaired.append((change.path, change.new.mode, unix.replace(b"\n", _endings(old).pop())))
    ids = repo.store_all([content for _, _, content in repaired])
    return {path: Entry(mode, id) for (path, mode, _), id in zip(repaired, ids, strict=True)}


def modes(snapshot: Snapshot) -> Edits:
    """Find the files that lost their executable bit. One that also lost its `#!` line is no longer a script."""
    if "modes" in snapshot.contract.may_change:
        return {}
    scripts = [change for change in snapshot.changes if change.old and change.old.mode == EXECUTABLE]
    lost = [change for change in scripts if change.new and change.new.mode == PLAIN]
    edits: Edits = {}
    for change, old, new in _with_both_versions(snapshot.base.repo, lost):
        is_meant = old == new and snapshot.contract.names(change.path)  # The task can mean nothing else for that file.
        if change.new and not is_meant and (new.startswith(b"#!") or not old.startswith(b"#!")):
            edits[change.path] = change.new._replace(mode=EXECUTABLE)
    return edits


def _is_expectation(path: str) -> bool:
    return bool(_EXPECTATION.search(path)) or paths.of_kind("test_support")(path)


def _may_be_output(path: str) -> bool:
    is_settings = any(paths.of_kind(kind)(path) for kind in ("manifests", "package_lists", "test_settings"))
    if is_settings or paths.language(path) or paths.is_prose(path) or paths.is_lock_file(path):
        return False
    return not _is_expectation(path) and (not paths.is_test(path) or bool(_RUNTIME_FILE.search(path)))


def _without_numbers(path: str) -> str:
    return re.sub(r"[\da-f]*\d[\da-f]*", "0", path)


def _folder_and_suffix(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]


def _is_manifest_of(lock: str, path: str) -> bool:
    """A lock file is often named after its manifest, which covers the package managers that no ecosystem knows."""
    if paths.is_lock_file(path):
        return False
    kinds = [ecosystem.files for ecosystem in ECOSYSTEMS if matcher(ecosystem.files.lock_files)(lock)]
    is_listed = any(matcher(f"{files.manifests} {files.package_lists}")(path) for files in kinds)
    checks = [check for ecosystem in ECOSYSTEMS for check in ecosystem.manifest_checks if check.file == name_of(lock)]
    is_listed = is_listed or any(check.is_manifest(path) for check in checks)
    return is_listed or re.split(r"[-.]", name_of(lock))[0] == PurePosixPath(path).stem.partition("-")[0]


def _has_rival(snapshot: Snapshot, lock: str) -> bool:
    """Tell whether the folder keeps a lock file of another package manager for the same language."""
    is_alike = matcher(
        " ".join(ecosystem.files.lock_files for ecosystem in ECOSYSTEMS if matcher(ecosystem.files.lock_files)(lock))
    )
    removed = {change.old_path for change in snapshot.changes if not change.new}
    folder = posixpath.dirname(lock)
    beside = (path for path in snapshot.base.paths.below(folder) if posixpath.dirname(path) == folder)
    return any(is_alike(path) and path not in removed for path in beside)


def _endings(content: bytes) -> set[bytes]:
    windows = content.count(b"\r\n")
    counts = {b"\r\n": windows, b"\n": content.count(b"\n") - windows}
    return {ending for ending, count in counts.items() if count}


def _with_other_line_endings(repo: Repo, changes: list[Change]) -> list[tuple[Change, bytes, bytes]]:
    """Return each such change of a text file, with the old and the new content."""
    contents = _with_both_versions(repo, [change for change in changes if change.has_crlf])
    return [(change, old, new) for change, old, new in contents if _endings(old) != _endings(new)]


def _with_both_versions(repo: Repo, changes: list[Change]) -> Iterable[tuple[Change, bytes, bytes]]:
    sides = [(change, change.old.id, change.new.id) for change in changes if change.old and change.new]
    olds = repo.blobs([old for _, old, _ in sides])
    news = repo.blobs([new for _, _, new in sides])
    return zip((change for change, _, _ in sides), olds, news, strict=True)


def _normalised_by_git(repo: Repo, changes: list[Change]) -> set[str]:
    """With `text=auto`, git leaves a file alone that was committed with CRLF."""
    if not changes:
        return set()
    listing = os.fsencode("".join(f"{change.path}\0" for change in changes))
    # Each answer is a path, an attribute and its value, which may be empty.
    values = repo.git("check-attr", "-z", "--stdin", "text", "eol", stdin=listing).out.split(b"\0")[2::3]
    return {
        change.path
        for change, text, eol in zip(changes, values[::2], values[1::2], strict=True)
        if text == b"set" or (text == b"unspecified" and eol != b"unspecified")
    }


def taken_out(assignment: Assignment) -> Work | None:
    """Return None if the run's tree has none."""
    record = assignment.record
    repo = assignment.project.repo
    found = _find(assignment)
    if found and _edited(repo, record.tree, found) == record.base:
        found = _without_what_may_be_the_task(found)
    if not found:
        return None
    ref = saving.keep_tree(repo, record, record.tree, "snapshot")
    tree = _edited(repo, record.tree, found)
    saving.keep_tree(repo, record, tree, f"round-{record.round}")
    return Work(tree, {path: LeftOut(reason=reason, ref=ref) for reason, edits in found.items() for path in edits})


def notes(repo: Repo, record: RunRecord) -> list[str]:
    """Name what was left out in any round and is not in the change now, and say where it is."""
    changed = set(diff.changed_paths(repo, record.base, record.tree)) if record.left_out else set()
    groups = defaultdict(list)
    for path, left_out in record.left_out.items():
        if left_out.reason in _REPAIRS or path not in changed:
            groups[left_out].append(path)
    sentences = []
    for left_out, files in groups.items():
        sentence = _SENTENCES[left_out.reason].format(paths=text.some(files, 10))
        if left_out.ref:
            sentence += f" The agent's version: `git show {shlex.quote(f'{left_out.ref}:{files[0]}')}`."
        sentences.append(sentence)
    return sentences


def finding_for_the_agent(repo: Repo, record: RunRecord) -> Finding | None:
    """Its next checkout lacks what was left out, and it should know why."""
    if not (sentences := notes(repo, record)):
        return None
    return Finding(
        rule="left-out",
        what="Dietrich changed what you left in the checkout.",
        why="Only work that was asked for is committed.",
        fix="If the task needs one, write it again, name it in your answer, and make sure git does not ignore it.",
        detail="\n".join(sentences),
    )


def has_progressed(assignment: Assignment, tree: str) -> bool:
    """Tell whether the agent has changed anything in its turn, other than making the same by-products again."""
    record = assignment.record
    known = {path for path, left_out in record.left_out.items() if left_out.reason not in (*_REPAIRS, "ignored")}
    return not known.issuperset(diff.changed_paths(assignment.project.repo, record.tree, tree))


def _find(assignment: Assignment) -> dict[Reason, Edits]:
    record = assignment.record
    repo = assignment.project.repo
    contract = assignment.contract
    request = [record.task, contract.outcome, *contract.steering, *contract.subgoals, *contract.paths]
    request += assignment.project.settings.only
    request += [path for path in record.left_out if path in record.account.text]  # The agent says that it is needed.
    changes = diff.changes(repo, record.base, record.tree)
    if record.merges:  # The rest is what the pull request had before.
        edited = set(diff.changed_paths(repo, record.merges.merged, record.tree))
        changes = [change for change in changes if change.path in edited and not paths.is_lock_file(change.path)]
    snapshot = Snapshot(assignment.base.survey.tree, changes, "\n".join(request), contract)
    changes_attributes = any(name_of(change.path) == ".gitattributes" for change in changes)
    converted = [] if changes_attributes or "line-endings" in contract.may_change else changes
    found: dict[Reason, Edits] = {
        "lock-file": lock_files(snapshot),
        "normalised": normalised(repo, converted),
        "suite": written_on_the_base(snapshot, [baseline.result for baseline in assignment.baselines]),
        "line-endings": line_endings(snapshot, converted),
        "mode": modes(snapshot),
    }
    return {reason: edits for reason, edits in found.items() if edits}


def _edited(repo: Repo, tree: str, found: dict[Reason, Edits]) -> str:
    merged: Edits = {}
    for reason, edits in found.items():
        for path, entry in edits.items():
            earlier = merged.setdefault(path, entry)
            if reason == "mode" and earlier and entry:
                merged[path] = earlier._replace(mode=entry.mode)
    return trees.edit(repo, tree, merged)


def _without_what_may_be_the_task(found: dict[Reason, Edits]) -> dict[Reason, Edits]:
    """If the agent did nothing else, then a changed mode, line ending or lock file was its work."""
    rest = {reason: edits for reason, edits in found.items() if reason not in _REPAIRS}
    rest["lock-file"] = {path: old for path, old in rest.get("lock-file", {}).items() if old is None}
    return {reason: edits for reason, edits in rest.items() if edits}
