"""The only writer of a run's record. Each method is one transition, and saves it to the ledger."""

import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from dietrich.config.sources import COMMAND_LINE
from dietrich.git import Repo
from dietrich.ledger import Ledger, rounds
from dietrich.model.contract import Contract
from dietrich.model.following import NO_COMMIT
from dietrich.model.run import Instruction, Round, RunRecord
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding, Review, Verdict, paths_of_tests
from dietrich.run import decide
from dietrich.run.attempt import replies, saving
from dietrich.run.attempt.saving import Work
from dietrich_adapters.agents.protocol import Reply


class RunState:
    def __init__(self, repo: Repo, ledger: Ledger, record: RunRecord) -> None:
        self._repo = repo
        self._ledger = ledger
        self._record = record
        self._saved_at = time.monotonic()
        self._lock = threading.Lock()  # The parts of a review report their cost at the same time.

    @property
    def record(self) -> RunRecord:
        return self._record

    @property
    def seconds(self) -> float:
        """The time that the run has been at work, over all its resumes."""
        return self.record.seconds + time.monotonic() - self._saved_at

    @property
    def contract(self) -> Contract:
        """The contract with all that the user has added since."""
        return self.record.contract_with(self._ledger.instructions(self.record.number))

    def undelivered(self) -> list[Instruction]:
        """Return the user's instructions that the agent has not had yet."""
        instructions = self._ledger.instructions(self.record.number)
        new = [order for order in instructions if order.id > self.record.delivered]
        return [order for order in new if order.kind in ("steer", "subgoal")]

    def _save(self, **changes: Any) -> None:
        with self._lock:
            self._record = self.record.but(seconds=self.seconds, **changes)
            self._saved_at = time.monotonic()
            self._ledger.save(self.record)

    # Before the rounds

    def renew(
        self, settings: Settings, given: dict[str, str], *, new_agent: bool, step: Literal["work", "judge"]
    ) -> None:
        """Make a stopped run ready to go on, with a new budget of rounds."""
        record = self.record
        self._save(
            settings=settings,
            given=given,
            agent="" if new_agent else record.agent,
            session=None if new_agent else record.session,
            step=step,
            judged=None if step == "judge" or settings != record.settings else record.judged,
            last_round=record.round + settings.max_rounds,
            idle_rounds=0,
            handed_back=[],
        )

    def restart_from(self, commit: str) -> None:
        """Have a run that has not begun build on this commit."""
        tree = self._repo.tree_of(commit)
        self._save(parent=commit, base=tree, tree=tree)

    def start_ahead(self, commit: str) -> None:
        """Have a step begin on this commit, which holds the candidate of the step before it."""
        tree = self._repo.tree_of(commit)
        self._save(parent=commit, base=tree, tree=tree, is_ahead=True, state="running")

    def catch_up(self, needs_a_turn: bool) -> None:
        """An early turn that has to be repeated costs no round."""
        record = self.record
        if needs_a_turn or record.step == "work":
            self._save(is_ahead=False, step="work", last_round=record.round + record.settings.max_rounds)
        else:
            self._save(is_ahead=False)

    def follow(self, branch: str | None, is_own: bool, steering: list[str]) -> None:
        """Put a step on the branch of the one before it, with the instructions that the user gave that one."""
        contract = self.record.contract
        if contract:
            by_user = [name for name in self._ledger.failures_set_aside() if not contract.targets(name)]
            contract = contract.but(
                steering=list(dict.fromkeys([*contract.steering, *steering])),
                unrelated_failures=list(dict.fromkeys([*contract.unrelated_failures, *by_user])),
            )
        self._save(branch=branch, continues_own_branch=is_own, contract=contract)

    def take_options_of(self, earlier: RunRecord) -> None:
        """The user may have changed them when they resumed that step."""
        settings = earlier.settings.but(include_dirty=False)
        self._save(settings=settings, given=earlier.given, last_round=settings.max_rounds)
        if earlier.agent != self.record.agent:  # This agent also goes over what another has begun early.
            self._save(agent=earlier.agent, session=None, step="work")

    def queue(self) -> None:
        self._save(state="queued")

    def start(self) -> None:
        self._save(state="running")

    def use_agent(self, spec: str) -> None:
        if spec != self.record.agent:
            self._save(agent=spec, session=None)

    def agree_on(self, contracts: list[Contract], serious: bool) -> None:
        self._save(contract=contracts[0], then=contracts[1:], serious=serious)

    def declare_test_changes(self, tests: list[str]) -> None:
        contract = self.record.contract
        self._save(contract=contract and contract.but(test_changes=tests))

    def set_aside(self, failures: list[str]) -> None:
        contract = self.record.contract
        self._save(contract=contract and contract.but(unrelated_failures=[*contract.unrelated_failures, *failures]))

    def extend_plan(self, contracts: list[Contract]) -> None:
        self._save(then=[*self.record.then, *(contract for contract in contracts if contract not in self.record.then)])

    # A round

    def begin_round(self, brief: str, slot: Path) -> None:
        self._save(round=self.record.round + 1, commit=None, checkout=str(slot))
        rounds.begin(self._ledger, self.record, brief)

    def take_work(self, work: Work) -> None:
        """Make its tree the candidate."""
        record = self.record
        self._save(
            tree=work.tree,
            left_out=record.left_out | work.left_out,
            caveats=list(dict.fromkeys([*record.caveats, *work.caveats])),
            outside_edits=list(dict.fromkeys([*record.outside_edits, *work.outside_edits])),
        )

    def record_usage(self, cost: float | None, tokens: int, caveats: list[str]) -> None:
        self._save(cost=cost, tokens=tokens, caveats=list(dict.fromkeys([*self.record.caveats, *caveats])))

    def add_caveat(self, caveat: str) -> None:
        self.record_usage(self.record.cost, self.record.tokens, [caveat])

    def keep_tree(self, tree: str, name: str, onto: str | None = None) -> None:
        """Make the tree the candidate, under a ref of its own. After a rebase, `onto` is its new parent."""
        record = self.record
        parent = onto or record.parent
        saving.keep_tree(self._repo, record.but(parent=parent), tree, name)
        base = self._repo.tree_of(onto) if onto and not record.merges else record.base
        self._save(tree=tree, parent=parent, base=base, judged=None)

    def end_turn(self, reply: Reply, *, changed: bool, delivered: int, is_complete: bool) -> None:
        """Take in the agent's reply. `delivered` is the id of the last instruction that was in its brief."""
        record = self.record
        was_turned_away = reply.failure in ("usage-limit", "over-budget") and not changed
        idle_rounds = record.idle_rounds if was_turned_away else record.idle_rounds + 1
        answer = "" if reply.failure else reply.text
        has_new_instructions = max([delivered, *reply.steered]) > record.delivered
        self._save(
            step="judge" if is_complete else "work",
            round=record.round - 1 if was_turned_away else record.round,
            idle_rounds=0 if changed else idle_rounds,
            session=None if reply.failure in ("timed-out", "crashed") else reply.session,
            delivered=record.delivered if reply.failure else max([delivered, *reply.steered]),
            judged=None if has_new_instructions or record.outside_edits else record.judged,
            claim=replies.claim_in(answer),
            account=replies.account_in(answer, record.account),
            lesson=replies.last_tagged(answer, "LESSON", 200) or record.lesson,
            outdated_lesson=replies.last_tagged(answer, "REPLACES", 40) or record.outdated_lesson,
        )

    def add_objection(self, finding: Finding) -> None:
        """Put a finding into the next brief, in place of any earlier one of its rule."""
        others = [earlier for earlier in self.record.objections if earlier.rule != finding.rule]
        self._save(objections=[*others, finding])

    def record_judgement(self, verdict: Verdict, review: Review | None) -> None:
        """A reviewer who has read this very tree has the last word on the commit message."""
        account = self.record.account
        if review and review.tree == self.record.tree:
            message = review.message
            account = account.but(
                subject=message.subject or account.subject,
                why=message.body or account.why,
                look_at=message.look_at or account.look_at,
            )
        self._save(judged=verdict, review=review, account=account)

    def end_round(self, verdict: Verdict) -> None:
        """Note the round's findings, for the next brief and for the agent's track record."""
        record = self.record
        rules = {finding.rule for finding in verdict.blocking}
        false_claim = record.claim if rules & replies.RULES_THAT_REFUTE_A_CLAIM else ""
        judged = Round(number=record.round, agent=record.agent, rules=sorted(rules), false_claim=false_claim)
        self._save(
            proof_paths=list(dict.fromkeys([*record.proof_paths, *paths_of_tests(decide.objections(verdict))])),
            rounds=[*(past for past in record.rounds if past.number != record.round), judged],
            objections=decide.objections(verdict),
        )

    def hand_back(self, verdict: Verdict) -> None:
        """Send the verdict back to the agent for another round. A round for a new instruction uses up no chance."""
        chances = [] if self.undelivered() else decide.unused_chances(self.record, verdict)
        self._save(verdict=verdict, step="work", handed_back=[*self.record.handed_back, *chances])

    # The end

    def waive(self, waivers: list[str]) -> None:
        self._save(waivers=waivers)

    def withdraw_waivers(self, verdict: Verdict) -> None:
        self._save(waivers=[], objections=decide.objections(verdict))

    def record_commit(self, commit: str, verdict: Verdict) -> None:
        """This must come before any branch moves, so that a crash cannot lead to a second commit."""
        self._save(commit=commit, verdict=verdict)

    def finish(self, verdict: Verdict) -> None:
        """End, pause or discard the run, as the verdict's state says."""
        self._save(state=verdict.state, verdict=verdict)

    def discard(self) -> None:
        self._save(state="discarded")

    def record_pull_request(self, url: str, flags: Mapping[str, Any]) -> None:
        """Keep the flags that name the forge, for `follow`. This also ends the finding of a `--pr` that had failed."""
        verdict = self.record.verdict
        findings = [finding for finding in verdict.findings if finding.rule != "forge"]
        self._save(
            verdict=verdict.but(pull_request=url, findings=findings, next=None).plus(),
            settings=self.record.settings.but(**flags),
            given=self.record.given | dict.fromkeys(flags, COMMAND_LINE),
        )

    def record_report(self, result: str) -> None:
        follows = self.record.follows
        self._save(follows=follows and follows.but(reported=result))

    def give_up_following(self, verdict: Verdict) -> None:
        """What has become of its cause is not known, so it claims none and gets no reply."""
        follows = self.record.follows
        self._save(state="discarded", verdict=verdict, follows=follows and follows.but(matters=[], reported=NO_COMMIT))

    def record_undo(self, commit: str | None) -> None:
        self._save(undone=commit)
