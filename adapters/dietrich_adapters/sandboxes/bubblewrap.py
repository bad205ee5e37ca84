"""bubblewrap gives a command a read-only view of the files, and its own processes, devices and network."""

import shutil
from pathlib import Path

from dietrich_adapters.sandboxes.protocol import Access, trial

_ALWAYS = "--ro-bind / / --dev /dev --proc /proc --unshare-pid --unshare-ipc --die-with-parent --cap-drop ALL"


class Bubblewrap:
    name = "bubblewrap"
    remedy = "Install bubblewrap and allow it to make user namespaces"
    ends_leftovers = True

    def __init__(self) -> None:
        found = shutil.which("bwrap")  # The PATH of a checkout could lead to a program of the project's.
        self._program = str(Path(found).absolute()) if found else ""

    def fault(self, network: bool) -> str | None:
        if not self._program:
            return "it is not installed"
        return trial(self.wrap(["/bin/sh", "-c", ":"], Access(network=network)))

    def limits(self, network: bool) -> list[str]:
        return ["connect to socket files that are not hidden"]

    def wrap(self, argv: list[str], access: Access) -> list[str]:
        options = _ALWAYS.split()
        if not access.network:
            options.append("--unshare-net")
        for path in map(str, access.writable):
            options += ["--dev-bind" if path.startswith("/dev/") else "--bind", path, path]
        for hidden in access.hidden:
            if hidden.is_dir():
                options += ["--tmpfs", str(hidden), "--remount-ro", str(hidden)]
            else:
                options += ["--dev-bind", "/dev/null", str(hidden)]  # A tool then reads it as an empty file.
        return [self._program, *options, "--", *argv]
