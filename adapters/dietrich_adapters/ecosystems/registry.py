"""The list of ecosystems. A new language needs its module and one line here."""

import re

from dietrich_adapters.ecosystems import bats, c, go, jvm, make, node, others, perl, php, python, ruby, rust
from dietrich_adapters.ecosystems.protocol import Ecosystem, Symptom

ECOSYSTEMS: list[Ecosystem] = [
    make.Make(),
    node.Node(),
    python.Python(),
    rust.Rust(),
    go.Go(),
    jvm.Jvm(),
    ruby.Ruby(),
    php.Php(),
    perl.Perl(),
    c.C(),
    bats.Bats(),
    *others.ALL,
]
"""All of them apply to every repository. In one folder, each that finds a test command gets a suite."""

_UNKNOWN = Ecosystem()
_BY_SUFFIX = {suffix: ecosystem for ecosystem in ECOSYSTEMS for suffix in ecosystem.languages}
_BY_PATH = {re.compile(ecosystem.other_sources): ecosystem for ecosystem in ECOSYSTEMS if ecosystem.other_sources}


def of_source(path: str) -> Ecosystem:
    """Return the ecosystem of the file's language, or one that knows nothing."""
    by_path = (ecosystem for pattern, ecosystem in _BY_PATH.items() if pattern.search(path))
    return _BY_SUFFIX.get(path.rpartition(".")[2]) or next(by_path, _UNKNOWN)


def of_runners(runners: list[str]) -> Ecosystem:
    """Return the ecosystem that all these test runners belong to, or one that knows nothing."""
    owners = [ecosystem for ecosystem in ECOSYSTEMS if set(runners) <= set(ecosystem.runners)]
    return owners[0] if runners and owners else _UNKNOWN


def diagnose(output: str, symptom: Symptom) -> list[str]:
    """Return each place where a command's output shows the symptom, in the words of any language's tools."""
    patterns = [ecosystem.symptoms[symptom] for ecosystem in ECOSYSTEMS if symptom in ecosystem.symptoms]
    return [found[found.lastindex or 0] for pattern in patterns for found in re.finditer(pattern, output)]
