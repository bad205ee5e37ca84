"""Runs the gate's suites on the uncommitted change, and prints what they recorded. Its argument has the settings."""

import json
import sys

from dietrich.judge import gate
from dietrich.judge.checks.suite.runs import Suites
from dietrich.model.contract import Contract
from dietrich.project import open_project

with open_project(json.loads(sys.argv[1])) as project:
    repo = project.repo
    base = project.base(repo.head(), repo.tree_of(sys.argv[2]))
    repo.git("add", "-A")
    tree = repo.git("write-tree").out.decode().strip()
    evidence = gate.gather_evidence(gate.candidate_on(base, tree, Contract()), base)
    assert not evidence.has("inconclusive"), evidence.observations
    suites = evidence.of(Suites).ran
    print(json.dumps([[suite.before.dump(), suite.after.dump(), suite.after.cached] for suite in suites]))
