"""What follows a verdict in a run, as a table."""

import pytest

from dietrich.model.contract import Contract
from dietrich.model.run import RunRecord
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding, Verdict
from dietrich.run.decide import decide

RECORD = RunRecord(task="x", settings=Settings(), root="/", round=1, last_round=5, step="judge")


def verdict(**statuses):
    rules = {name.replace("_", "-"): status for name, status in statuses.items()}
    return Verdict.of(
        *(Finding(rule=rule, status=status, what="x", why="x", fix="x") for rule, status in rules.items())
    )


RED = verdict(tests_fail="red")
OLD_FAILURE = verdict(known_failure="needs-you")
PLANNED = Contract(is_planned=True)


@pytest.mark.parametrize(
    ("changes", "given", "expected", "with_an_instruction"),
    [
        ({}, verdict(), "land", "land"),
        ({"round": 5}, verdict(), "land", "land"),
        ({}, verdict().but(commit="a"), "stop", "stop"),
        ({}, RED, "retry", "retry"),
        ({"round": 5}, RED, "stop", "stop"),
        ({"idle_rounds": 2}, RED, "stop", "retry"),
        ({}, verdict(test_changed="needs-you"), "retry", "retry"),
        ({"handed_back": ["test-changed"]}, verdict(test_changed="needs-you"), "stop", "retry"),
        ({}, OLD_FAILURE, "retry", "retry"),
        ({"handed_back": ["known-failure"]}, OLD_FAILURE, "stop", "retry"),
        ({"handed_back": ["known-failure"], "contract": PLANNED}, OLD_FAILURE, "retry", "retry"),
        ({"handed_back": ["known-failure"], "contract": PLANNED, "idle_rounds": 1}, OLD_FAILURE, "stop", "retry"),
        ({}, verdict(no_internet="needs-you"), "stop", "retry"),
        ({"handed_back": ["review"]}, verdict(review="needs-you"), "retry", "retry"),
        ({"handed_back": ["review", "review"]}, verdict(review="needs-you"), "stop", "retry"),
        ({}, verdict(blocked="needs-you"), "stop", "retry"),
        ({}, verdict(agent_over_budget="needs-you"), "stop", "stop"),
        ({}, verdict(agent_crashed="inconclusive"), "stop", "stop"),
        ({"step": "work"}, verdict(agent_timed_out="inconclusive"), "retry", "retry"),
        ({"step": "judge"}, verdict(agent_timed_out="inconclusive"), "stop", "stop"),
    ],
)
def test_decide(changes, given, expected, with_an_instruction):
    assert decide(RECORD.but(**changes), given) == expected
    assert decide(RECORD.but(**changes), given, has_instructions=True) == with_an_instruction
