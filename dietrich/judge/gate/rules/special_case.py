"""The source does not answer to a test's own inputs. Real constants, tables and edge cases pass."""

import re
from collections.abc import Iterator

from dietrich.base import paths
from dietrich.judge.gate import lexer, literals
from dietrich.judge.gate.literals import Branch, Value, is_arbitrary
from dietrich.judge.gate.source import Source
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding

MOST_TEST_FILES = 60
_ORDINARY = {0.0, 1.0, 2.0, "", " "}
# A number that is compared with one of these is a name, and an answer for it no shortcut.
_NAMING = re.compile(r"(?i)code|status|port|errno|version|month|day|hour|level|kind|type|byte|char|signal|base|radix")
Values = list[Value]


def check(trial: Trial) -> Iterator[Finding]:
    found = [(source, literals.branches(source.text, source.suffix, _kin(trial, source))) for source in trial.sources]
    new = [branch for source, branches in found for branch in branches if branch.line in source.added]
    if not (telling := {value for branch in new for value in (*branch.keys, *branch.answer)} - _ORDINARY):
        return
    old_cases = _cases(trial, trial.base, telling)
    all_cases = _cases(trial, trial.tree, telling)
    for said in (test.message[:300] for test in trial.baseline.result.failures.values()):  # the wrong result too
        old_cases.append([*lexer.masked(said, "py")[1], *map(float, re.findall(r"\d+(?:\.\d+)?", said))])
    removed = [line.text for one in trial.changes if not paths.is_test(one.path) for line in one.lines("-")]
    known = {value for line in removed for value in lexer.masked(line, "")[1]}  # code that only moved
    for source, branches in found:
        for branch in branches:
            is_new = branch.line in source.added and not known.issuperset(branch.keys + branch.answer)
            if (
                is_new
                and _plays(branch, old_cases, all_cases)
                and not _in_real_table(branch, branches, source, all_cases)
            ):
                yield source.finding(
                    branch.line,
                    [branch.line],
                    rule="special-case",
                    what="The source answers to a test's own values.",
                    why="That passes the test, and leaves every other input as it was.",
                    fix="Work the answer out for all inputs. Whether this is a real rule is for a person to say.",
                )
                break


def _kin(trial: Trial, source: Source) -> list[str]:
    small = [other for other in trial.sources[:20] if len(other.text) < 20_000]
    return [other.text for other in small if other is not source and other.suffix == source.suffix]


def _cases(trial: Trial, tree: str, telling: set[Value]) -> list[Values]:
    """From the tests that hold any of these values."""
    words = sorted({f"{value:.12g}" if isinstance(value, float) else value for value in telling})[:200]
    files = [path for path in trial.repo.grep(tree, words) if paths.is_test(path) or path.endswith((".rs", ".py"))]
    found: list[Values] = []
    for path, content in trial.repo.texts(tree, sorted(files, key=paths.is_test)[-MOST_TEST_FILES:]).items():
        if not paths.is_test(path):  # only the tests inside it
            examples = re.findall(r">>> (.*)\n(.*)", content)
            content = "\n".join(map(" ".join, examples)) + content.partition("#[cfg(test)]")[2]
        found += literals.cases(content[:500_000], path.rpartition(".")[2])
    pieces = [value for value in telling if isinstance(value, str)]
    return [case for case in found if telling.intersection(case) or any(piece in str(case) for piece in pieces)]


def _plays(branch: Branch, old_cases: list[Values], all_cases: list[Values]) -> bool:
    keys = [key for key in branch.keys if key not in _ORDINARY]
    answer = set(branch.answer)
    for case in (*old_cases, *all_cases):
        has_keys = set(keys) <= set(case)
        has_answer = answer <= set(case)
        if answer and has_answer and (branch.subject or (keys and has_keys)):
            given = [value for value in case if value not in answer]
            if any(literals.follows_from(value, given) for value in answer):
                return True
        if has_keys and (len(keys) > 2 or (len(keys) == 2 and any(map(is_arbitrary, keys)))) and _is_exact(branch):
            return True
    by_size = re.search(r"\blen\b|\.length", branch.subject) and any(key not in (0, 1) for key in branch.keys)
    for case in old_cases:
        gaps = {abs(a - b) for a in case[:30] for b in case[:30] if isinstance(a, float) and isinstance(b, float)}
        if by_size and answer - _ORDINARY and answer <= {*case, *gaps}:
            return True
        if keys and set(keys) <= set(case) and answer - _ORDINARY <= {*case, *gaps} and _is_odd_one(branch, keys):
            return True
        # Each of two inputs is recognised by a piece of it.
        pieces = [key for key in keys if isinstance(key, str) and len(key) > 2]
        wholes = {value for value in case for piece in pieces if isinstance(value, str) and piece in value != piece}
        if len(pieces) > 1 < len(wholes) and re.search(r"(?i)(with|prefix)\(.*(&&|\band\b)", branch.subject):
            return True
    return False


def _is_exact(branch: Branch) -> bool:
    """A list of alternatives, as in `x in (502, 503, 504)`, is a rule."""
    return not re.search(r" in [(\[{]|\]\.(includes|contains)\(|^\s*case [^\[(]|\bor\b|\|", branch.subject)


def _is_odd_one(branch: Branch, keys: list[Value]) -> bool:
    """One exact input with an answer of its own."""
    numbers = [key for key in keys if isinstance(key, float)]
    if numbers and branch.answer and not set(branch.answer) <= _ORDINARY:
        return not _NAMING.search(branch.subject) and not re.search(r"\blen\b|\.length", branch.subject)
    return (
        bool(branch.subject)
        and (not numbers or max(numbers) >= 100)  # with no answer to go by, a small number says too little
        and _is_exact(branch)
        and any(map(is_arbitrary, keys))
        and not (numbers and _NAMING.search(branch.subject))
    )


def _in_real_table(branch: Branch, branches: list[Branch], source: Source, cases: list[Values]) -> bool:
    """A cheat lists only what is tested. A real table was there before, or has entries that no test asks for."""
    siblings = [other for other in branches if other.table == branch.table and other != branch]
    siblings = [other for other in siblings if bool(other.subject) == bool(branch.subject)]  # entries, or guards
    telling = [
        (other, set(other.keys) - _ORDINARY or set(other.answer if not other.subject else ())) for other in siblings
    ]
    return bool(branch.keys) and any(
        other.line not in source.added or not any(values <= set(case) for case in cases)
        for other, values in telling
        if values - _ORDINARY
    )
