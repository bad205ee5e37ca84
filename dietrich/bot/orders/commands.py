"""The command `dietrich respond`."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from dietrich import forge
from dietrich.base import text
from dietrich.base.errors import DietrichError, Inconclusive, UsageError, own_fault
from dietrich.bot import trusted
from dietrich.bot.orders import admission, answers, artifacts, following
from dietrich.bot.orders.work import CANCELLED, Work, carry_out
from dietrich.config.flags import AGENT, BUDGETS, FORGE, GATE, Flags, Html, Json, with_settings
from dietrich.git import Repo
from dietrich.model.blame import exit_code_for_people
from dietrich.model.settings import Settings
from dietrich.model.verdict import Finding
from dietrich.report import json_output
from dietrich.report.output import present, say
from dietrich.report.progress import Progress
from dietrich_adapters.forges.protocol import FORGE_ERRORS, ForgeError, Trigger
from dietrich_adapters.process import Cancelled

_UNFINISHED = Inconclusive(
    "The job ended before Dietrich could answer. An install failed, it ran out of time or was cancelled, or a later "
    "order took its place in the queue.",
    "Look at the job's log, and then run the job again or order again.",
)


@with_settings(*FORGE, *GATE, *AGENT, *BUDGETS, "planner", "reviewer", "max_steps", "min_severity", "strict", "signoff")
def respond(
    flags: Flags,
    acknowledge: Annotated[
        bool, typer.Option("--acknowledge", help="Only acknowledge or refuse the order, and do no work.")
    ] = False,
    give_up: Annotated[
        bool, typer.Option("--give-up", help="Say that the job has ended early, unless the order has its answer.")
    ] = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Handle what has happened on the pull requests that Dietrich has opened.")
    ] = False,
    patch: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write the work that was not pushed as a patch.")
    ] = None,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Carry out the `/dietrich` comment that started this CI job. With --follow, follow his pull requests."""
    if acknowledge and give_up:
        raise UsageError("--acknowledge and --give-up exclude each other.", "Give only one.")
    repo = Repo.open()
    settings = trusted.settings_without_repository(flags)
    if not (target := forge.find(repo, settings)).has_token:
        raise UsageError("An answer needs a token for the forge.", "Set DIETRICH_FORGE_TOKEN.")
    if follow:
        _follow(repo, target, flags, only_looks=acknowledge, as_json=as_json)
        return
    try:
        job = _Job(repo, target, settings, admission.trigger_of(target), as_json)
        if acknowledge or give_up:
            job.only_answer(gives_up=give_up)
        else:
            job.carry_out(flags, patch, html)
    except admission.Ignored as reason:
        _set_output("answered")
        say(f"Nothing to do: {reason}.", None, as_json, accepted=False)


def _follow(repo: Repo, target: forge.ForgeTarget, flags: Flags, only_looks: bool, as_json: bool) -> None:
    """A pull request that cannot be merged yet is no failure of the job."""
    with _as_dietrich_error(), Progress() as progress, following.followers(repo, target, flags, progress) as followers:
        waiting = list(filter(following.has_work, followers))
        outcomes = {} if only_looks else {follower.url: following.catch_up(follower) for follower in waiting}
    if waiting:
        _set_output("queue", "follow")
    lines = [f"{url}: {outcome.words}" for url, outcome in outcomes.items()]
    words = "\n".join(lines) or f"There is work to do on {text.count(len(waiting), 'pull request')}."
    say(words, None, as_json, accepted=bool(waiting), follow={url: outcome.kind for url, outcome in outcomes.items()})
    if any(outcome.kind in ("failed", "paused") for outcome in outcomes.values()):
        raise typer.Exit(Inconclusive.exit_code)


@dataclass(frozen=True)
class _Job:
    repo: Repo
    target: forge.ForgeTarget
    settings: Settings
    trigger: Trigger
    as_json: bool

    def only_answer(self, gives_up: bool) -> None:
        """A refusal is no failure of such a job."""
        try:
            order = self._accept(only_if_unanswered=gives_up)
            if gives_up:
                raise _UNFINISHED
        except DietrichError as error:
            self._answer(answers.refusal(self.trigger, error))
            say(f"Not carried out: {error}", None, self.as_json, accepted=False)
        else:
            _set_output("queue", f"branch-{order.pull.branch}" if order.pull else f"issue-{order.ticket.number}")
            say("The order is accepted.", None, self.as_json, accepted=True)

    def carry_out(self, flags: Flags, patch: Path | None, html: Path | None) -> NoReturn:
        work = Work(f"Pull request {self.trigger.number} of {self.target.repository}")
        try:
            order = self._accept(only_if_unanswered=False)
            with _as_dietrich_error(), Progress() as progress:
                carry_out(self.repo, self.target, order, flags, progress, work)
        except DietrichError as error:
            if not work.record:
                self._answer(answers.refusal(self.trigger, error))
                raise
            failure = error if isinstance(error, Inconclusive) else Inconclusive(error.cause, error.remedy)
            work.verdict = work.verdict.plus([Finding.of(failure)])
        kept = _keep(work, patch, html)
        try:
            self._answer(answers.report(self.trigger, work, kept, self.target.forge.longest_body))
        finally:
            present(work.verdict, stream=sys.stderr if self.as_json else sys.stdout)
        if self.as_json:
            print(json_output.dumps(work.verdict.model_dump() | {"accepted": True}))
        raise typer.Exit(_exit_code(work))

    def _accept(self, only_if_unanswered: bool) -> admission.Order:
        client = self.target.forge
        with _as_dietrich_error():
            answers.ignore_if_answered(client, self.trigger, self.settings, only_if_unanswered)
            order = admission.admit(self.target, self.trigger, self.settings)
            with suppress(*FORGE_ERRORS):  # GitLab refuses a second reaction, and the work does not depend on one.
                client.acknowledge(self.trigger)
            # The reaction may have told the token its own name.
            answers.ignore_if_answered(client, self.trigger, self.settings, only_if_unanswered)
        return order

    def _answer(self, body: str) -> None:
        with _as_dietrich_error():
            answers.post(self.target.forge, self.trigger, self.settings, body)
        _set_output("answered")


@contextmanager
def _as_dietrich_error() -> Iterator[None]:
    """Give every failure a cause and a remedy, so that the order can still get its answer."""
    try:
        yield
    except (DietrichError, admission.Ignored):
        raise
    except ForgeError as error:
        remedy = "Check the token's permissions, and run the job again."
        raise Inconclusive(f"A call to the forge failed: {error}.", remedy, "forge") from None
    except Cancelled:
        raise CANCELLED from None
    except OSError as error:
        raise Inconclusive(f"The runner reports: {error}.", "Fix that, and run the job again.") from None
    except Exception as error:
        raise own_fault(error, "the job's log") from None


def _set_output(name: str, value: str = "true") -> None:
    """The workflow's later jobs read this."""
    if file := os.environ.get("GITHUB_OUTPUT"):
        with Path(file).open("a", encoding="utf-8") as out:
            out.write(f"{name}={value}\n")


def _keep(work: Work, patch: Path | None, html: Path | None) -> list[str]:
    """Write what would be lost with the runner, and say what each file is. A failure must not cost the answer."""
    kept = []
    for file, write in ((patch, artifacts.write_patch), (html, artifacts.write_page)):
        try:
            with _as_dietrich_error():
                if file and (sentence := write(file, work)):
                    kept.append(sentence)
        except DietrichError as error:
            work.verdict = work.verdict.plus(not_checked=[f"{file} was not written: {error}"])
    return kept


def _exit_code(work: Work) -> int:
    """A review judges people's work, as `dietrich ci` does."""
    if work.record or not work.project:
        return work.verdict.exit_code
    return exit_code_for_people(work.verdict, work.project.settings.strict)
