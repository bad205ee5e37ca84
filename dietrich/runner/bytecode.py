"""Gives a job the Python bytecode that the suite has compiled on a base, for the files that are still the same.

What a candidate's run compiles is dropped, so that no result rests on a file that an earlier candidate has left.
"""

import marshal
from contextlib import suppress

from dietrich.base import text
from dietrich.base.errors import Inconclusive
from dietrich.checkouts import slots
from dietrich.checkouts.checkout import Checkout
from dietrich.git import Files, diff
from dietrich.runner.cache import Cache
from dietrich.runner.job import Job
from dietrich_adapters.ecosystems.python import bytecode
from dietrich_adapters.hashing import digest

MOST_CHANGED_FILES = 500


class Bytecode:
    """It only saves time, so a job goes on without it after any fault."""

    def __init__(self, cache: Cache, checkout: Checkout, job: Job) -> None:
        self._cache = cache
        self._checkout = checkout
        self._files = Files(cache.origin.repo, job.tree)
        # What confined code has written must never run outside the sandbox.
        self._file = slots.bytecode_folder(cache.origin.repo) / digest(job.command, bool(checkout.confinement))

    def keep(self, since_ns: int) -> None:
        with suppress(OSError):
            if compiled := bytecode.read(self._checkout.path, self._files.paths, since_ns):
                stored = (self._cache.key("bytecode"), self._files.tree, str(self._checkout.path), compiled)
                text.replace_file(self._file, marshal.dumps(stored))

    def restore(self) -> None:
        with suppress(OSError, EOFError, ValueError, Inconclusive):
            key, tree, compiled_in, compiled = marshal.loads(self._file.read_bytes())
            if key != self._cache.key("bytecode"):
                return
            changed = diff.changed_paths(self._files.repo, tree, self._files.tree)
            if len(changed) > MOST_CHANGED_FILES:
                return
            if not any(bytecode.may_affect_compiling(self._checkout.path / path) for path in changed):
                bytecode.write(self._checkout.path, compiled, compiled_in)
