"""The list of sandboxes. A new one needs its module, one line here, and its name in the setting `sandbox-kind`."""

import sys

from dietrich_adapters.sandboxes.bubblewrap import Bubblewrap
from dietrich_adapters.sandboxes.landlock import Landlock
from dietrich_adapters.sandboxes.protocol import Sandbox
from dietrich_adapters.sandboxes.sandbox_exec import SandboxExec


def candidates(kind: str | None) -> list[Sandbox]:
    """Return the sandboxes of this kind, or else those for this system, best first."""
    on_linux: list[Sandbox] = [Bubblewrap(), Bubblewrap(with_own_proc=False), Landlock()]
    on_macos: list[Sandbox] = [SandboxExec()]
    if kind:
        return [sandbox for sandbox in (*on_linux, *on_macos) if sandbox.name == kind]
    return on_macos if sys.platform == "darwin" else on_linux
