"""Keeps each round's brief and verdict, which only the page of a run reads. `gc` frees them with the run's log."""

from dietrich.ledger import Ledger, dump, load
from dietrich.model.run import RoundLog, RunRecord
from dietrich.model.verdict import Verdict


def begin(ledger: Ledger, record: RunRecord, brief: str) -> None:
    log = RoundLog(
        number=record.round, agent=record.agent, brief=brief, seconds_before=record.seconds, cost_before=record.cost
    )
    ledger.put(_key(record, record.round), dump(log))


def end(ledger: Ledger, record: RunRecord, verdict: Verdict) -> None:
    if stored := ledger.get(_key(record, record.round)):
        log = load(RoundLog, stored)
        cost = record.cost and record.cost - (log.cost_before or 0)
        ended = log.but(
            agent=record.agent,
            verdict=verdict.but(account=record.account.text),
            seconds=record.seconds - log.seconds_before,
            cost=cost,
        )
        ledger.put(_key(record, record.round), dump(ended))


def of_run(ledger: Ledger, record: RunRecord) -> list[RoundLog]:
    return [load(RoundLog, stored) for stored in map(ledger.get, keys_of(record)) if stored]


def keys_of(record: RunRecord) -> list[str]:
    return [_key(record, number) for number in range(1, record.round + 1)]


def _key(record: RunRecord, number: int) -> str:
    return f"round/v1/{record.number}/{number}"
