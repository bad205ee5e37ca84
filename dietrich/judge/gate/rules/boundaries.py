"""The change stays where it was allowed."""

from collections.abc import Iterator

from dietrich.base import paths, text
from dietrich.judge.gate.trial import Trial
from dietrich.model.verdict import Finding


def check(trial: Trial) -> Iterator[Finding]:
    for globs, whose in ((trial.settings.only, "--only"), (trial.contract.paths, "The contract")):
        inside = paths.matcher(globs)
        if outside := [path for path in trial.paths if globs and not inside(path)]:
            yield _finding(outside, f"{whose} allows changes only in {text.some(globs, 10)}.")
            return
    if frozen := list(filter(paths.matcher(trial.contract.off_limits), trial.paths)):
        yield _finding(frozen, f"The contract forbids changes in {text.some(trial.contract.off_limits, 10)}.")


def _finding(outside: list[str], why: str) -> Finding:
    what = f"The change reaches outside its boundaries: {text.some(outside, 10)}."
    fix = "Take those changes back."
    return Finding(rule="out-of-bounds", status="red", path=outside[0], what=what, why=why, fix=fix)
