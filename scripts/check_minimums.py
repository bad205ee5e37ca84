"""Fails unless this Python has the lowest declared version of each dependency, and Dietrich loads with them."""

import importlib
import pkgutil
import sys
from importlib.metadata import requires, version

from packaging.requirements import Requirement
from packaging.version import Version

from dietrich_adapters.ecosystems.code.syntax import Source
from dietrich_adapters.ecosystems.registry import ECOSYSTEMS


def wrong_versions() -> list[str]:
    wrong = []
    for requirement in map(Requirement, requires("dietrich") or []):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": one}) for one in ("acp", "mcp")):
            installed = version(requirement.name)
            if Version(installed) not in [
                Version(one.version) for one in requirement.specifier if one.operator == ">="
            ]:
                wrong.append(f"{requirement}: the lowest version that installs is {installed}. Declare that one.")
    return wrong


def load_everything() -> None:
    """The demo alone would use neither the forges, nor ACP, nor MCP, nor most of the grammars."""
    for package in ("dietrich", "dietrich_adapters"):
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            importlib.import_module(module.name)
    for ecosystem in ECOSYSTEMS:
        for language in ecosystem.languages.values():
            if language.syntax:
                Source(b"x", language.syntax)


if __name__ == "__main__":
    load_everything()
    sys.exit("\n".join(wrong_versions()) or 0)
