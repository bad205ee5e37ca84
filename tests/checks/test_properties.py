"""What must hold for all inputs. The examples are the same in every run, and FUZZ=N tries N times as many suites."""

import json
import os
import string
from functools import cache
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dietrich.ledger import Ledger
from dietrich.model.contract import Contract
from dietrich.model.rules import DESCRIPTIONS
from dietrich.model.run import RunRecord
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding, Verdict
from dietrich.run.decide import decide
from dietrich.run.state import RunState
from dietrich_adapters import secrets
from dietrich_adapters.agents.protocol import Reply
from kit.table_runner import NEW, OLD, Moment, base_with, change_of_source, verdict

QUICK = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

NAMES = [f"test_other.py::test_{number}" for number in range(3)] + [f"test_till.py::test_total_{n}" for n in range(3)]
SLOW = "test_other.py::test_slow"
FILLERS = {f"test_other.py::test_filler_{number}": lambda now: True for number in range(20)}
# On each side a test passes, fails, fails only under the recorder or beside another job, needs another test, or is spoilt by one.
SIDES = st.one_of(
    st.sampled_from(
        [("passes", ""), ("passes", ""), ("fails", ""), ("fails if recorded", ""), ("fails if crowded", "")]
    ),
    st.tuples(st.sampled_from(["needs", "is spoilt by"]), st.sampled_from([*NAMES, SLOW])),
)
# The likeliest tests change the order. So a change that makes a test need a slow one is found out, and is red.
TESTS = st.tuples(SIDES, SIDES).filter(lambda sides: sides[1] != ("needs", SLOW) or sides[0] == sides[1])
SUITES = st.dictionaries(st.sampled_from(NAMES), TESTS, min_size=1, max_size=4)


def behaviour(sides):
    def passes(now):
        kind, other = sides[now.is_new]
        return {
            "passes": True,
            "fails": False,
            "fails if recorded": not now.is_recorded,
            "fails if crowded": not now.is_crowded,
            "needs": other in now.earlier,
            "is spoilt by": other not in now.earlier,
        }[kind]

    return passes


def status_by_hand(table, is_tolerant):
    """Run the whole suite once on each side, with no recorder."""

    def failures(source):
        names = list(table)
        return {name for at, name in enumerate(names) if not table[name](Moment(source, names[:at], False, 0))}

    if failures(NEW) - failures(OLD):
        return "red"
    return "needs-you" if failures(NEW) and not is_tolerant else "green"


@settings(QUICK, max_examples=100 * int(os.environ.get("FUZZ", 1)))
@given(suite=SUITES, slow_at=st.integers(0, 4), is_tolerant=st.booleans(), side_by_side=st.booleans())
def test_no_saving_of_time_changes_a_status(changes, suite, slow_at, is_tolerant, side_by_side):
    """The savings are the likeliest tests, jobs side by side, lines recorded in the suite's own run, and the cache."""
    rows = [(name, behaviour(sides)) for name, sides in suite.items()]
    rows.insert(slow_at, (SLOW, lambda now: True))
    table = dict(rows) | FILLERS
    expected = status_by_hand(table, is_tolerant)
    for proof in ("off", "normal"):
        change = changes(proof, is_tolerant, side_by_side)
        for seconds in (0.001, 60):
            base = base_with(change, table, {SLOW: seconds})
            assert verdict(change, base).status == expected
            assert verdict(change, base_with(change, table, {SLOW: seconds}, base.origin.store)).status == expected


@settings(QUICK, max_examples=60)
@given(fails_in=st.sets(st.integers(0, 5), min_size=1, max_size=2), seconds=st.sampled_from([0.001, 60]))
def test_no_failure_that_comes_and_goes_is_dropped(changes, fails_in, seconds):
    """The test is steady on the base. Only if it fails three times under the same conditions, those are the cause."""
    change = changes("normal", False)
    table = {NAMES[3]: lambda now: not now.is_new or now.number not in fails_in, SLOW: lambda now: True} | FILLERS
    base = base_with(change, table, {SLOW: seconds})
    status = verdict(change, base).status
    assert status == ("red" if base.runner.failures_seen else "green")


@pytest.fixture
def changes(repo):
    @cache
    def change(proof, is_tolerant, side_by_side=False):
        return change_of_source(repo, proof=proof, allow_known_failures=is_tolerant, parallel_tests=side_by_side)

    return change


FINDINGS = st.builds(
    Finding,
    rule=st.sampled_from(sorted(DESCRIPTIONS)),
    status=st.sampled_from([None, "red", "needs-you", "inconclusive"]),
    what=st.just("What."),
    why=st.just("Why."),
    fix=st.just("Fix."),
    asked_for=st.booleans(),
    goes_back=st.booleans(),
)
VERDICTS = st.lists(FINDINGS, max_size=3).map(lambda findings: Verdict.of(*findings))


@settings(QUICK, max_examples=150)
@given(turns=st.lists(st.tuples(VERDICTS, st.booleans(), st.booleans()), min_size=1), most_rounds=st.integers(1, 6))
def test_a_run_ends_within_its_rounds_and_lands_only_on_green(repo, turns, most_rounds):
    """The turns repeat for ever. In each, the agent may change something, and the user may give an instruction."""
    record = RunRecord(task="x", settings=Settings(), root="/", last_round=most_rounds)
    state = RunState(repo, Ledger(repo.common_dir), record)
    for number in range(most_rounds):
        found, has_changed, has_instructions = turns[number % len(turns)]
        state.begin_round("The brief.", repo.root)
        state.end_turn(Reply(), changed=has_changed, delivered=0, is_complete=True)
        decision = decide(state.record, found, has_instructions)
        if decision != "retry":
            break
        state.hand_back(found)
    assert decision == ("land" if found.status == "green" else "stop")


# A path that is not UTF-8 has surrogates.
TEXTS = st.text(st.characters() | st.characters(min_codepoint=0xDC80, max_codepoint=0xDCFF), max_size=20)
LISTS = st.lists(TEXTS, max_size=2)


@settings(QUICK, max_examples=60)
@given(
    task=TEXTS,
    root=TEXTS,
    caveats=LISTS,
    cost=st.none() | st.floats(0, 1e6),
    contract=st.none() | st.builds(Contract.model_construct, outcome=TEXTS, paths=LISTS, notes=LISTS),
    found=VERDICTS,
    given_settings=st.fixed_dictionaries({}, optional={"sandbox": st.booleans(), "max_rounds": st.integers(1, 9)}),
)
def test_a_stored_record_loads_as_it_was_saved(repo, task, root, caveats, cost, contract, found, given_settings):
    ledger = Ledger(repo.common_dir)
    record = RunRecord(task="", settings=Settings(**given_settings), root="/")
    record = ledger.add(record.but(task=task, root=root, caveats=caveats, cost=cost, contract=contract, verdict=found))
    loaded = ledger.stored(record.number)
    assert loaded.model_dump() == record.model_dump()
    assert loaded.settings.model_fields_set == set(given_settings)


SECRETS = st.text(string.ascii_letters + string.digits + string.punctuation + "äé", max_size=20).map("k9Zq2Lx8".__add__)


@settings(QUICK, max_examples=200)
@given(
    values=st.lists(SECRETS, min_size=1, max_size=3),
    between=st.lists(TEXTS, min_size=4, max_size=4),
    spell=st.sampled_from([str, repr, json.dumps, lambda value: quote(value, safe="")]),
)
def test_the_filter_leaves_no_known_secret_in_any_text(monkeypatch, values, between, spell):
    monkeypatch.setattr(secrets, "_known", {})
    secrets.hide({f"KEY_{number}_TOKEN": value for number, value in enumerate(values)})
    words = "".join(before + spell(value) for before, value in zip(between, values, strict=False)) + between[-1]
    assert "k9Zq2Lx8" not in secrets.scrub(words)
