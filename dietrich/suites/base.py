"""Holds what is known about the tree before a change: its survey, and how each of its suites fares."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.runner.job import carried_by
from dietrich.runner.runner import Runner
from dietrich.suites import causes, choice, commands
from dietrich.suites.baseline import Baseline, run_baseline, with_cause
from dietrich.suites.subprojects import Subproject
from dietrich.suites.survey import Survey
from dietrich_adapters.ecosystems.protocol import Command


class Base:
    """Each suite's command is chosen once, when it is first needed."""

    def __init__(self, runner: Runner, survey: Survey) -> None:
        self.runner = runner
        self.survey = survey
        self.origin = runner.origin
        self.tree = survey.tree.tree
        self._chosen: dict[Subproject | None, list[Baseline]] = {}
        """The suite of the settings, and the one that is offered for a first test, have no subproject."""

    def baselines(self, changed: Sequence[str] = ()) -> list[Baseline]:
        """Return a baseline for each suite that a change to these paths must pass, the main one first."""
        found = self._with_given_command(changed) if self.origin.settings.test else self._found_by_survey(changed)
        main, *others = sorted(found, key=lambda baseline: baseline.no_tests)
        if main.no_tests and (tests := self.survey.seeming_tests()):
            cause = f"There seem to be tests ({text.some(tests, 3)}), but `{main.command.line}` does not run them."
            main = replace(main, no_tests=False, fault=Inconclusive(cause, causes.NAME_THE_COMMAND, "no-test-command"))
        return [main, *others]

    def further(self, wanted: list[Subproject], earlier: list[Baseline]) -> list[Baseline]:
        """Return the suites for those subprojects that no earlier suite covers."""
        found = list(earlier)
        for part in sorted(wanted, key=choice.outermost_first):
            if not any(map(partial(choice.covers, part), found)):
                own = self._of_subproject(part)
                if not any(other.command.line == own[0].command.line for other in found):
                    found += own
        return found[len(earlier) :]

    def renewed(self, baseline: Baseline) -> Baseline:
        """Run a suite again, because something outside the tree has changed since, such as a service."""
        again = replace(baseline, result=self.runner.run(baseline.job, fresh=True), fault=None, missing_files=[])
        if not again.result.clean:
            again = with_cause(self.runner, again)
        for chosen in self._chosen.values():
            chosen[:] = [again if known.job == baseline.job else known for known in chosen]
        return again

    @property
    def generated(self) -> tuple[str, ...]:
        """Globs for the ignored files that the user's build wrote, and that the suites so far have needed."""
        return carried_by(baseline.job for chosen in self._chosen.values() for baseline in chosen)

    def _with_given_command(self, changed: Sequence[str]) -> list[Baseline]:
        given = self._without_subproject([Command("test", self.origin.settings.test or "", "your settings")])
        if not choice.knows_runners(given.result):  # Nothing shows what it covers, so the user's word counts.
            return [given]
        return [given, *self.further(choice.affected(self.survey, changed), [given])]

    def _found_by_survey(self, changed: Sequence[str]) -> list[Baseline]:
        if found := self.further(choice.wanted(self.survey, changed), []):
            return choice.without_broken_wrappers(found)
        if offered := commands.for_first_tests(self.survey.files):
            return [self._without_subproject(offered)]
        raise Inconclusive("No test command was found.", causes.NAME_THE_COMMAND, "no-test-command")

    def _without_subproject(self, offered: list[Command]) -> Baseline:
        if None not in self._chosen:
            self._chosen[None] = [run_baseline(self.runner, self.tree, offered)]
        return self._chosen[None][0]

    def _of_subproject(self, part: Subproject) -> list[Baseline]:
        if part not in self._chosen:
            first = run_baseline(self.runner, self.tree, part.test_commands, part)
            self._chosen[part] = [first, *choice.other_jobs_of_workflow(self.runner, part, first)]
        return self._chosen[part]

    def hung_on(self, tree: str) -> str | None:
        """Return the command of a suite that was cancelled on this tree, long after it would have ended on the base."""
        baselines = [baseline for chosen in self._chosen.values() for baseline in chosen]
        for job, seconds in self.runner.cancelled:
            for baseline in baselines:
                before = baseline.result
                is_same_suite = job.tree == tree and job.command == baseline.job.command
                has_finished = not (before.timed_out or baseline.fault or baseline.no_tests)
                if is_same_suite and has_finished and seconds > max(3 * before.seconds, before.seconds + 5):
                    return job.command
        return None
