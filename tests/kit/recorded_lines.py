"""Runs the gate's suites on the uncommitted change, and prints what they recorded. Its argument has the settings."""

import json
import sys

from dietrich.judge.gate import measure
from dietrich.model.contract import Contract
from dietrich.project import open_project

with open_project(json.loads(sys.argv[1])) as project:
    repo = project.repo
    base = repo.tree_of(sys.argv[2])
    repo.git("add", "-A")
    tree = repo.git("write-tree").out.decode().strip()
    workspace = project.workspace(repo.head(), base)
    runs = measure.measure(workspace, measure.candidate_in(workspace, base, tree, Contract()))
    assert not runs.errors, runs.errors
    print(json.dumps([[suite.before.dump(), suite.after.dump(), suite.after.cached] for suite in runs.suites]))
