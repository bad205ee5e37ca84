"""sandbox-exec is part of macOS. This file has not been run on a Mac."""

import os
from contextlib import suppress
from pathlib import Path

from dietrich_adapters.sandboxes import servers
from dietrich_adapters.sandboxes.protocol import Access, Layer, trial

_PROGRAM = "/usr/bin/sandbox-exec"
# The last rule that matches wins.
_ALWAYS = [
    "(version 1)",
    "(allow default)",
    "(deny file-write*)",
    '(allow file-write* (subpath "/dev"))',
    "(deny signal)",
    "(allow signal (target same-sandbox))",
    '(allow process-exec (with no-sandbox) (literal "/bin/ps"))',  # A setuid program cannot start in a sandbox.
]
_DARWIN_USER_TEMP_DIR = 65537
_RULES: dict[Layer, str] = {
    "private": "deny file-read-data file-write*",
    "readable": "allow file-read-data",
    "writable": "allow file-read-data file-write*",
    "hidden": "deny file-read-data file-write*",
}
_ONLY_LOOPBACK = [
    '(deny network-outbound (remote ip "*:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
]


class SandboxExec:
    name = "sandbox-exec"
    remedy = "On macOS, start Dietrich outside any other sandbox"
    ends_leftovers = False
    has_own_network = False

    def fault(self, network: bool) -> str | None:
        if not Path(_PROGRAM).exists():
            return "only macOS has it"
        return trial(self.wrap(["/bin/sh", "-c", ":"], Access([Path("/dev")], [Path("/private/var/empty")], network)))

    def limits(self, network: bool) -> list[str]:
        limits = ["use the system's services, such as the keychain", "write to your temporary folder"]
        return limits if network else [*limits, "reach the servers of other users on loopback", "accept connections"]

    def wrap(self, argv: list[str], access: Access) -> list[str]:
        """The paths are parameters of the profile, so that they need no quoting."""
        rules = list(_ALWAYS) if access.network else [*_ALWAYS, *_ONLY_LOOPBACK]
        if not access.network:
            for port in sorted(servers.ports().difference(access.ports)):
                rules.append(f'(deny network-outbound (remote ip "localhost:{port}"))')
        options: list[str] = []

        def parameter(path: Path) -> str:
            name = f"PATH_{len(options) // 2}"
            options.extend(["-D", f"{name}={path}"])
            return f'(param "{name}")'

        with suppress(OSError, ValueError):  # Apple's `mktemp` uses this folder, whatever TMPDIR says.
            temporary = Path(os.confstr(_DARWIN_USER_TEMP_DIR) or "").resolve()
            access = access._replace(writable=[temporary, *access.writable])
        rules += [f"({_RULES[layer]} (subpath {parameter(path)}))" for path, layer in access.layers()]
        for path in map(parameter, access.hidden):
            rules.append(f"(deny network-outbound (remote unix-socket (subpath {path})))")
        # Moving the folder above a hidden path would bring that into view.
        parents = sorted({parent for path in access.hidden for parent in path.parents})
        rules += [f"(deny file-write-unlink (literal {parameter(parent)}))" for parent in parents]
        return [_PROGRAM, *options, "-p", "\n".join(rules), *argv]
