"""bubblewrap gives a command a read-only view of the files, and its own processes, devices and network."""

import shutil
from pathlib import Path

from dietrich_adapters.sandboxes.protocol import TMP, Access, trial

_ALWAYS = "--ro-bind / / --dev /dev --unshare-pid --unshare-ipc --die-with-parent --cap-drop ALL"


class Bubblewrap:
    name = "bubblewrap"
    remedy = "Install bubblewrap and allow it to make user namespaces"
    ends_leftovers = True
    has_own_network = True

    def __init__(self, with_own_proc: bool = True) -> None:
        """A container may forbid a new /proc. A user namespace then closes other processes' variables and memory."""
        found = shutil.which("bwrap")  # The PATH of a checkout could lead to a program of the project's.
        self._program = str(Path(found).absolute()) if found else ""
        self._with_own_proc = with_own_proc

    def fault(self, network: bool) -> str | None:
        if not self._program:
            return "it is not installed"
        return trial(self.wrap(["/bin/sh", "-c", ":"], Access(network=network)))

    def limits(self, network: bool) -> list[str]:
        return [] if self._with_own_proc else ["list your processes"]

    def wrap(self, argv: list[str], access: Access) -> list[str]:
        options = [*_ALWAYS.split(), *(["--proc", "/proc"] if self._with_own_proc else ["--unshare-user"])]
        if not access.network:
            options.append("--unshare-net")
        at_the_end = []
        for path, layer in access.layers():
            name = str(path)
            if layer == "readable":
                options += ["--ro-bind-try", name, name]
            elif layer == "writable":
                options += ["--dev-bind" if name.startswith("/dev/") else "--bind", name, name]
            elif path.is_dir():
                options += ["--tmpfs", name]
                at_the_end += [] if path == TMP else ["--remount-ro", name]  # Some programs ignore TMPDIR.
            else:
                options += ["--dev-bind", "/dev/null", name]  # A tool then reads it as an empty file.
        return [self._program, *options, *at_the_end, "--", *argv]
