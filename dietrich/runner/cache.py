"""Remembers results, so that the same tree is not tested twice in the same environment."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import dietrich
import dietrich_adapters
from dietrich.checkouts import carry, environment
from dietrich.checkouts.origin import Origin
from dietrich.runner.job import Job
from dietrich_adapters import secrets
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS
from dietrich_adapters.hashing import digest, signature

_SYSTEM_LIBRARIES = Path("/etc/ld.so.cache")  # Linux writes it anew whenever a library is installed.


class Cache:
    def __init__(self, origin: Origin) -> None:
        self.origin = origin

    def key(self, *parts: object) -> str:
        """Return a key for these values together with all else that a result may depend on."""
        origin = self.origin
        settings = origin.settings
        carried = self._signatures(settings.carry)
        commands = (settings.setup, settings.before_test, settings.after_test)
        keys = {name: secrets.model_keys().get(name) for name in settings.pass_env}
        sandbox = origin.confinement and origin.confinement.stamp
        return digest(self._environment, origin.packages, origin.folder, carried, commands, keys, sandbox, parts)

    def key_of(self, job: Job) -> str:
        return self.key(job.tree, job.folder, job.command, job.carry, self._signatures(job.carry), dict(job.variables))

    def _signatures(self, globs: Iterable[str]) -> dict[str, str]:
        root = self.origin.repo.root
        return {name: signature(root / name) for name in carry.files(root, globs)}

    def get(self, key: str) -> str | None:
        return self.origin.store.get(key) if self.origin.settings.cache else None

    def put(self, key: str, record: str | None) -> None:
        self.origin.store.put(key, record)

    @cached_property
    def _environment(self) -> str:
        origin = self.origin
        env = environment.of_user()
        carried = [name for name in carry.files(origin.repo.root, origin.settings.carry) if carry.sets_variables(name)]
        with_variables = [carry.text_of(origin.repo.root / name) for name in carried]
        with_variables += map(os.fsdecode, origin.example_copies.values())
        return digest(
            env,
            environment.stamp_of_named_files(origin, with_variables),
            signature(_SYSTEM_LIBRARIES),
            sorted(secrets.withheld()),
            origin.repo.conversion_stamp(),
            environment.stamp_of_programs(origin),
            [ecosystem.toolchain_stamp(env) for ecosystem in ECOSYSTEMS],
            # Another version of Dietrich may judge differently.
            [signature(Path(package.__path__[0])) for package in (dietrich, dietrich_adapters)],
        )
