"""Sees to it that the test which proved a finding is committed with the fix."""

from dietrich.base import globs
from dietrich.git import diff
from dietrich.judge.review import trial
from dietrich.model.contract import function_name
from dietrich.model.verdict import ProofTest, Shown
from dietrich.run.context import Context


def add_those_that_pass(context: Context) -> None:
    """The agent is asked to add each test. Where it has fixed the fault and not done so, the reviewer's is taken."""
    repo = context.project.repo
    for finding in context.record.proved_findings:
        tree = context.record.tree
        test = finding.test
        shown = finding.shown
        if not test or not shown or _is_added(context, test, shown) or not _is_allowed(context, test):
            continue
        trials = trial.Trials(context.base, diff.changed_paths(repo, context.record.base, tree))
        if trials.run_again(test, shown.tests, tree, "").outcome == "passes":
            context.state.keep_tree(trial.with_test(repo, tree, test), "with-proofs")


def _is_added(context: Context, test: ProofTest, shown: Shown) -> bool:
    """The agent may have put the test into another file, or given it another name. With no edit, nothing is fixed."""
    repo = context.project.repo
    record = context.record
    proved_on = None if record.amends else repo.resolve(shown.tree, "tree")
    changes = diff.changes(repo, proved_on or record.base, record.tree)
    added = diff.text_of(changes, "+")
    is_named = shown.tests and all(function_name(name) in added for name in shown.tests)
    is_new_file = any(change.path == test.path and not change.old for change in changes)
    return not changes or is_new_file or bool(is_named) or test.content.strip() in added


def _is_allowed(context: Context, test: ProofTest) -> bool:
    contract = context.state.contract
    for addition in test.additions:
        limits = filter(None, [context.project.settings.only, contract.paths])
        if not all(globs.matcher(limit)(addition.path) for limit in limits):
            return False
        if globs.matcher(contract.off_limits)(addition.path):
            return False
    return True
