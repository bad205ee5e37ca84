"""Decides which of the base's failures a step may leave as they are. Only what really fails can be set aside."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from dietrich.model.contract import Contract, mentions_test
from dietrich.model.result import Result


@dataclass(frozen=True)
class OldFailures:
    results: list[Result] = field(default_factory=list)
    """The suites and checks that fail on the base."""
    set_aside_by_user: Collection[str] = ()

    @property
    def names(self) -> list[str]:
        return self.named(result.command for result in self.results)

    def named(self, words: Iterable[str]) -> list[str]:
        """Return the failing tests and commands that the words stand for. Each is a test, a file or a command."""
        wanted = {word.strip("` ") for word in words}
        found = []
        for result in self.results:
            is_whole = result.command in wanted
            found += [result.command] if is_whole and not result.failures else []
            for test in result.failures.values():
                if is_whole or wanted & {test.id, test.id.partition("[")[0], test.file} - {""}:
                    found.append(test.id)
        return list(dict.fromkeys(found))

    def for_step(self, contract: Contract, own: Iterable[str], inherited: Iterable[str]) -> list[str]:
        """What the user or an earlier step has set aside holds, unless this step is meant to fix it."""
        purpose = "\n".join([contract.outcome, *contract.verification])
        by_user = [name for name in self.names if name in self.set_aside_by_user and not contract.targets(name)]
        from_earlier = [name for name in self.named(inherited) if not mentions_test(purpose, name)]
        return list(dict.fromkeys([*self.named(own), *by_user, *from_earlier]))
