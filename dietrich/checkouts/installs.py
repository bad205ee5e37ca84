"""Brings packages into a checkout and builds its extensions, and does that again only when something has changed."""

from collections.abc import Callable
from contextlib import suppress

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.checkouts.confinement import Confinement
from dietrich.checkouts.origin import Origin
from dietrich.checkouts.slots import Slot
from dietrich.git import Files, diff
from dietrich.git.worktree import remove
from dietrich.model.record import Record
from dietrich_adapters import process
from dietrich_adapters.ecosystems import paths
from dietrich_adapters.ecosystems.packages import Destination, Earlier, Setup, SetupError, only_drops
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.hashing import digest, signature


class Installed(Record):
    """What was last installed and built in a checkout."""

    version: int = 1
    stamp: str = ""
    products: list[str] = []
    """The files that the commands have left in the checkout."""
    failed_installs: list[str] = []
    failed_builds: dict[str, str] = {}
    """The output of each."""

    @classmethod
    def load(cls, slot: Slot) -> "Installed":
        """What failed in an earlier command is tried again, because the cause may have gone."""
        with suppress(OSError, ValueError):
            found = cls.model_validate_json(slot.installed.read_bytes())
            if not found.failed_installs and not found.failed_builds:
                return found
        return cls()

    def save(self, slot: Slot) -> None:
        text.replace_file(slot.installed, self.model_dump_json())


class Plan:
    """What the ecosystems need for one tree in one checkout."""

    def __init__(self, origin: Origin, slot: Slot, tree: str, for_agent: bool, confinement: Confinement | None) -> None:
        self._origin = origin
        self._files = Files(origin.repo, tree)
        self._checkout = slot.checkout
        self._for_agent = for_agent
        caches = slot.caches if for_agent else None
        if caches:
            caches.mkdir(exist_ok=True)
        base = self._earlier(origin.base)
        self._refuse_uninstallable(base)
        destination = Destination(
            user=origin.user,
            path=slot.checkout,
            new=self._files,
            base=base,
            checked_out_at=lambda time: self._earlier(origin.checked_out_at(time)),
            has_setup_command=bool(origin.settings.setup),
            caches=caches,
            cancel=origin.cancel,
        )
        self.setups: list[Setup] = [ecosystem.prepare(destination) for ecosystem in ECOSYSTEMS]
        if confinement and not origin.settings.sandbox_network and not for_agent:
            self.setups += [ecosystem.fetch(destination) for ecosystem in ECOSYSTEMS]
        self.kept = [path for setup in self.setups for path in setup.kept]
        self._folders = [folder for setup in self.setups for folder in setup.folders]
        written = filter(None, (caches, *self._folders))
        self.writable = [folder for folder in written if not folder.is_relative_to(slot.checkout)]
        """The folders outside the checkout that its commands write to."""

    def _earlier(self, tree: str) -> Earlier:
        repo = self._origin.repo
        return Earlier(Files(repo, tree), diff.changed_paths(repo, tree, self._files.tree))

    def _refuse_uninstallable(self, base: Earlier) -> None:
        changed = list(filter(paths.of_kind("uninstallable"), base.changed))
        old = base.files.texts(changed)
        added_to = [path for path, new in self._files.texts(changed).items() if not only_drops(old.get(path, ""), new)]
        if added_to and not self._origin.settings.setup:
            cause = f"The dependencies in {text.some(added_to)} changed, and Dietrich cannot install those."
            raise SetupError(cause, "Have the `setup` setting install them.")

    def stamp(self, products: list[str]) -> str:
        """Return a value that changes with the plan, and with the packages and products in the checkout."""
        recipes = [(setup.recipe, setup.commands, setup.optional_commands, setup.builds) for setup in self.setups]
        sources = {path: self._files.paths[path].id for setup in self.setups for path in setup.sources}
        present = map(signature, [*self._folders, *(self._checkout / path for path in products)])
        return digest(self._origin.packages, self._origin.settings.setup, recipes, sources, *present)

    def fill(self) -> None:
        for folder in self._folders:
            remove(folder)
        for setup in self.setups:
            setup.fill()

    @property
    def has_commands(self) -> bool:
        return any(setup.commands or setup.optional_commands or setup.builds for setup in self.setups)

    def run_commands(self, run: Callable[[str], process.Finished]) -> Installed:
        """Return the commands that failed and may fail."""
        for command in (command for setup in self.setups for command in setup.commands):
            if (finished := run(command)).code and not self._for_agent:  # An agent may be about to fix that.
                cause = f"The changed dependencies could not be installed: `{command}`."
                remedy = "Check the versions, and that their registry can be reached."
                raise Inconclusive(cause, remedy, "upgrade", text.clip(finished.output, 2000))
        installs = [command for setup in self.setups for command in setup.optional_commands if run(command).code]
        builds = {command: run(command) for setup in self.setups for command in setup.builds}
        outputs = {command: text.clip(build.output, 4000) for command, build in builds.items() if build.code}
        return Installed(failed_installs=installs, failed_builds=outputs)
